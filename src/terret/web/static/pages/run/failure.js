// Why a run failed: the category in plain words, the raw detail, and what to do next.

import { html, Code, Icon, Prose, classes } from "../../kit.js";

const PLAIN_WORDS = {
  "policy-denied": "This run is not permitted",
  "runtime-not-ready": "The selected runtime is not ready to run",
  startup: "The runtime could not start",
  contract: "The runtime started but did not return a valid result",
  integration: "Something that this run depends on was unavailable",
  timeout: "The run ended before the agent finished",
  accounting: "The run's usage could not be accounted for",
  harness: "The harness could not be compiled or delivered",
  model: "The model could not be used",
  budget: "The run reached one of its limits",
  verification: "The work did not pass its check",
};

export function Failure({ receipt }) {
  const { failure, phase, id } = receipt;
  if (!failure) return null;
  const cancelled = phase === "Cancelled";
  const title = cancelled ? "The run was cancelled" : (PLAIN_WORDS[failure.category] ?? "The run failed");
  const next = failure.next.replace("`terret run --continue`", `\`terret run --continue ${id} PROMPT\``);
  return html`
    <section class=${classes("run-failure stack", cancelled && "run-cancelled")} aria-label="Failure">
      <div class="run-failure-head">
        <${Icon} name=${cancelled ? "ban" : "error"} />
        <h2 class="grow">${title}</h2>
        ${!cancelled && html`<code class="nowrap">${failure.category}</code>`}
      </div>
      ${failure.message !== `${title}.` && html`<${Code} text=${failure.message} label="Detail" wrap />`}
      <div class="break"><span class="strong">Next: </span><${Prose} text=${next} /></div>
    </section>`;
}
