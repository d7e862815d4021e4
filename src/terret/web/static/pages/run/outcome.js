// What the agent said, what the check found, and what Terret warned of.

import { html, plural, Badge, Card, Code, Disclosure, Notice, Prose } from "../../kit.js";
import { Markdown } from "../../ui/markdown.js";
import { Paths } from "./paths.js";
import { Voucher } from "./voucher.js";

export function Result({ text }) {
  if (!text) return null;
  return html`
    <${Card} title="Result" actions=${html`<${Voucher} kind="said" />`}><${Markdown} text=${text} /><//>`;
}

export function Warnings({ warnings }) {
  if (!warnings.length) return null;
  return html`
    <${Notice} tone="warning" title=${plural(warnings.length, "warning")}>
      <ul class="run-lines">${warnings.map((text) => html`<li class="break"><${Prose} text=${text} /></li>`)}</ul>
    <//>`;
}

export function Verification({ check }) {
  if (!check) return null;
  const ending = check.exitCode == null ? "Failed" : `Failed with exit code ${check.exitCode}`;
  const badge = check.passed
    ? html`<${Badge} tone="success" icon="check">Passed<//>`
    : html`<${Badge} tone="danger" icon="x">${ending}<//>`;
  return html`
    <${Card} title="Check" actions=${badge}>
      <div class="stack tight">
        <p class="break">Terret ran <code>${check.command}</code> on a fresh copy with the patch.</p>
        ${check.changedChecks.length > 0 && html`
          <${Notice} tone="warning" title="The patch changes tests or build files, which can decide the check">
            <${Paths} items=${check.changedChecks.map((path) => ({ path }))} />
          <//>`}
        ${check.tail && html`
          <${Disclosure} summary="The end of its output" open=${!check.passed}>
            <${Code} text=${check.tail} label="Output of the check" />
          <//>`}
      </div>
    <//>`;
}
