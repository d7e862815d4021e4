// The task, and the run's figures at a glance.

import {
  html, url, formatCost, formatDuration, formatNumber, Card, Code, Disclosure, Time,
} from "../../kit.js";
import { isFinished, secondsTaken, wasStarted } from "./receipt.js";

const MAX_SHOWN = 240;

export function Summary({ receipt, inCluster }) {
  const prompt = receipt.prompt.trim();
  const opening = [...prompt.slice(0, 2 * MAX_SHOWN).split("\n", 1)[0]].slice(0, MAX_SHOWN).join("");
  return html`
    <${Card} class="run-summary">
      <div class="stack">
        ${prompt && html`<p class="run-task break">${opening}${opening !== prompt && " …"}</p>`}
        ${opening !== prompt && html`
          <${Disclosure} summary="The whole task"><${Code} text=${prompt} label="Task" wrap /><//>`}
        <dl class="run-figures">
          ${figures(receipt, inCluster).map(([label, value]) => value && html`
            <div key=${label}><dt>${label}</dt><dd class="break">${value}</dd></div>`)}
        </dl>
      </div>
    <//>`;
}

function figures(receipt, inCluster) {
  const { resolved, usage, verification, continues } = receipt;
  const finished = isFinished(receipt);
  const spent = finished && wasStarted(receipt);
  const known = usage.inputTokens != null && usage.outputTokens != null;
  const about = usage.state === "metered" ? "" : "about ";
  const tokens = `${about}${formatNumber(usage.inputTokens)} in, ${formatNumber(usage.outputTokens)} out`;
  // The pages that these lead to show this machine's agents, runs and tasks.
  const link = (text, href, style) => text && (inCluster ? text : html`<a class=${style} href=${href}>${text}</a>`);
  return [
    ["Started", html`<${Time} value=${receipt.startedAt} />`],
    ["Agent", link(resolved.agent, url`/agents/${resolved.agent}`)],
    ["Continues", link(continues, url`/runs/${continues}`, "mono")],
    ["Task", link(receipt.task, url`/tasks?task=${receipt.task}`, "mono")],
    ["Repository", html`<span title=${receipt.repository}>${receipt.repository.split("/").pop()}</span>`],
    ["Duration", finished && formatDuration(secondsTaken(receipt))],
    ["Tokens", spent && (known ? tokens : "Unknown")],
    ["Cost", spent && (usage.costUsd == null ? "Unknown" : about + formatCost(usage.costUsd))],
    ["Check", spent && (verification ? (verification.passed ? "Passed" : "Failed") : "None ran")],
  ];
}
