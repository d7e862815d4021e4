// The turns of a workflow, each with its typed result and its own provenance.

import { html, formatDuration, plural, spelledOut, Badge, Card, Disclosure, Status } from "../../kit.js";
import { Paths } from "./paths.js";
import { Questions } from "./provenance.js";
import { secondsTaken } from "./receipt.js";
import { SentParts } from "./sent.js";

export function Steps({ steps }) {
  if (!steps.length) return null;
  return html`
    <${Card} title="Workflow steps" flush>
      <ol class="run-steps">${steps.map((step, at) => html`<${Step} key=${at} step=${step} number=${at + 1} />`)}</ol>
    <//>`;
}

/** A reviewer of code names a file and a line, and one of a document a section. */
function Findings({ findings }) {
  return html`
    <ul class="run-lines" aria-label="Findings">
      ${findings.map(({ severity, file, line, section, message, fix }) => html`
        <li class="break">
          <span class=${severity === "suggestion" ? "strong" : "strong text-danger"}>${severity}</span>${" "}
          <span class="mono">${spelledOut(file ? `${file}:${line}` : section ?? "")}</span>: ${message}
          ${fix && html`<p class="muted">Fix: ${fix}</p>`}
        </li>`)}
    </ul>`;
}

function Step({ step, number }) {
  const { result, changedFiles } = step;
  const facts = [
    step.resolved.runtime,
    step.enforced.includes("read-only") && "read-only",
    step.finishedAt && formatDuration(secondsTaken(step)),
    result && `its own confidence ${result.confidence}`,
    result?.needsMoreContext && "needs more context",
  ];
  const evidence = (result?.evidence ?? []).map(({ file, line, reason }) => ({ path: `${file}:${line}`, reason }));
  return html`
    <li class="run-block">
      <div class="run-block-head">
        <h3>${number}. ${step.role}</h3>
        ${result
          ? html`<${Badge} class="run-claim">Said: ${result.status}<//>`
          : html`<${Status} value=${step.phase} />`}
      </div>
      <p class="muted small">${facts.filter(Boolean).join(" · ")}</p>
      ${result && html`<p class="break pre-wrap">${result.summary}</p>`}
      ${step.failure && html`<p class="break text-danger">${step.failure.message}</p>`}
      ${evidence.length > 0 && html`<${Paths} items=${evidence} />`}
      ${result?.findings?.length > 0 && html`<${Findings} findings=${result.findings} />`}
      ${changedFiles.length > 0 && html`
        <${Disclosure} summary=${`${plural(changedFiles.length, "file")} changed`}>
          <${Paths} items=${changedFiles.map((path) => ({ path }))} />
        <//>`}
      <${Disclosure} summary=${`Provenance of step ${number}`}>
        <div class="run-inset"><${Questions} receipt=${step} /><${SentParts} receipt=${step} level="h4" /></div>
      <//>
    </li>`;
}
