// The task, and the run's figures at a glance.

import {
  html, url, formatCost, formatDuration, formatNumber, Card, Code, Disclosure, Time,
} from "../../kit.js";
import { isFinished, secondsTaken, wasStarted } from "./receipt.js";

const MAX_SHOWN = 240;

export function Summary({ receipt }) {
  const prompt = receipt.prompt.trim();
  const opening = [...prompt.slice(0, 2 * MAX_SHOWN).split("\n", 1)[0]].slice(0, MAX_SHOWN).join("");
  return html`
    <${Card} class="run-summary">
      <div class="stack">
        ${prompt && html`<p class="run-task break">${opening}${opening !== prompt && " …"}</p>`}
        ${opening !== prompt && html`
          <${Disclosure} summary="The whole task"><${Code} text=${prompt} label="Task" wrap /><//>`}
        <dl class="run-figures">
          ${figures(receipt).map(([label, value]) => value && html`
            <div key=${label}><dt>${label}</dt><dd class="break">${value}</dd></div>`)}
        </dl>
      </div>
    <//>`;
}

function figures(receipt) {
  const { resolved, usage, verification, continues } = receipt;
  const finished = isFinished(receipt);
  const spent = finished && wasStarted(receipt);
  const known = usage.inputTokens != null && usage.outputTokens != null;
  const about = usage.state === "metered" ? "" : "about ";
  const tokens = `${about}${formatNumber(usage.inputTokens)} in, ${formatNumber(usage.outputTokens)} out`;
  return [
    ["Started", html`<${Time} value=${receipt.startedAt} />`],
    ["Agent", resolved.agent && html`<a href=${url`/agents/${resolved.agent}`}>${resolved.agent}</a>`],
    ["Continues", continues && html`<a class="mono" href=${url`/runs/${continues}`}>${continues}</a>`],
    ["Task", receipt.task && html`<a class="mono" href=${url`/tasks?task=${receipt.task}`}>${receipt.task}</a>`],
    ["Repository", html`<span title=${receipt.repository}>${receipt.repository.split("/").pop()}</span>`],
    ["Duration", finished && formatDuration(secondsTaken(receipt))],
    ["Tokens", spent && (known ? tokens : "Unknown")],
    ["Cost", spent && (usage.costUsd == null ? "Unknown" : about + formatCost(usage.costUsd))],
    ["Check", spent && (verification ? (verification.passed ? "Passed" : "Failed") : "None ran")],
  ];
}
