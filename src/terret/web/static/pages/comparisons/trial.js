import {
  html, Badge, Code, Dialog, Facts, formatCost, formatDuration, formatNumber, Loaded, Notice, Skeleton, Tabs, url,
  useData, useState,
} from "../../kit.js";
import { Diff } from "../../ui/diff.js";
import { decimal } from "./outcome.js";

const TABS = [{ id: "grade", label: "Grade" }, { id: "patch", label: "Patch" }, { id: "receipt", label: "Receipt" }];

export function Trial({ id, trial, onClose }) {
  const [tab, setTab] = useState("grade");
  const result = useData(url`/comparisons/${id}/trials/${trial.pair}/${trial.variant}`);
  return html`
    <${Dialog} title=${`Pair ${trial.pair}, ${trial.variant}`} onClose=${onClose} wide>
      <${Tabs} label="Trial" tabs=${TABS} value=${tab} onValue=${setTab}>
        ${tab === "grade" ? html`<${Grade} trial=${trial} />` : html`
          <${Loaded} of=${result} skeleton=${html`<${Skeleton} rows=${5} />`}>
            ${(files) => html`
              <div class="stack">
                ${files.problems.map((problem) => html`<${Notice} tone="warning">${problem}<//>`)}
                <${tab === "patch" ? Patch : Receipt} ...${files} />
                <p class="small muted break">The trial's files are in <code>${files.folder}</code>.</p>
              </div>`}
          <//>`}
      <//>
    <//>`;
}

function Grade({ trial }) {
  const facts = [
    { label: "Task", value: trial.task },
    { label: "Score", value: trial.score === null ? "Not graded" : `${decimal(trial.score)} of 100` },
    { label: "Cost", value: formatCost(trial.costUsd) },
    { label: "Tokens", value: formatNumber(trial.tokens) },
    { label: "Time", value: formatDuration(trial.seconds) },
  ];
  return html`
    <div class="stack">
      ${trial.error && html`
        <${Notice} tone="danger" title="An infrastructure error, so the pair is left out">
          <span class="pre-wrap break">${trial.error}</span>
        <//>`}
      ${trial.note && html`<${Notice} tone="warning"><span class="pre-wrap break">${trial.note}</span><//>`}
      <${Facts} items=${facts} />
      ${trial.checks.map((check) => html`
        <div class="stack tight">
          <div class="row">
            <${Badge} tone=${check.passed ? "success" : "danger"} icon=${check.passed ? "check" : "x"}>
              ${check.passed ? "Passed" : "Failed"}
            <//>
            <span class="break">${check.id}</span>
          </div>
          ${check.detail && html`<${Code} text=${check.detail} label=${`Output of ${check.id}`} wrap />`}
        </div>`)}
    </div>`;
}

function Patch({ patch, patchTruncated }) {
  if (patch === null) return null;
  return html`
    ${patchTruncated && html`<${Notice} tone="warning">The patch is large, and only its start is shown.<//>`}
    ${patch ? html`<${Diff} text=${patch} />` : html`<p>The agent changed no file.</p>`}`;
}

function Receipt({ receipt }) {
  return receipt && html`<${Code} text=${JSON.stringify(receipt, null, 2)} label="Receipt" wrap />`;
}
