// The seven questions that a receipt answers, each labelled with who vouches for the answer.

import { html, formatCost, formatNumber, plural, Badge, Card, Digest, Icon } from "../../kit.js";
import { isFinished, wasStarted } from "./receipt.js";
import { Voucher } from "./voucher.js";

const BOUNDARIES = {
  network: ["Network", "only the gateway and allowed hosts"],
  credentials: ["Credentials", "no provider key in the sandbox"],
  workspace: ["Workspace", "a copy, not your files"],
  "read-only": ["Read-only", "the copy could not be written"],
};
const CLAIMS = {
  toolFilter: "That it offered only the permitted tools",
  persona: "That it passed on the system prompt",
};
const CONFORMANCE = {
  conformant: "Passed the conformance checks",
  "non-conformant": "Failed the conformance checks",
  pending: "Conformance not checked yet",
};
const MAX_HOSTS = 10;

export function Provenance({ receipt, inCluster }) {
  return html`<${Card} title="Provenance" flush><${Questions} receipt=${receipt} inCluster=${inCluster} /><//>`;
}

/** `receipt` may be one step of a workflow, which has the same keys. */
export function Questions({ receipt, inCluster }) {
  const rows = [
    ["What was requested?", requested],
    ["What resolved?", resolved],
    ["What executed?", executed],
    ["Who supports it?", support],
    ["What is guaranteed?", guaranteed],
    ["What is only claimed?", claimed],
    ["Was usage accounted for?", accounted],
  ];
  return html`
    <dl class="run-questions">
      ${rows.map(([question, answer]) => {
        const [label, body] = answer(receipt, inCluster);
        return html`
          <div key=${question}>
            <dt><span>${question}</span>${typeof label === "string" ? html`<${Voucher} kind=${label} />` : label}</dt>
            <dd class="break">${body}</dd>
          </div>`;
      })}
    </dl>`;
}

const note = (text) => text && html`<p class="muted small">${text}</p>`;
const nothing = (receipt, text) => html`<p class="muted">${isFinished(receipt) ? text : "Not known yet."}</p>`;
const differs = html`<p>It differs between the steps. Each has its own provenance.</p>`;
const hasSteps = (receipt) => receipt.steps?.length > 0 && wasStarted(receipt);

function requested({ requested: { source, runtime }, resolved: { agent, revision } }) {
  const usual = agent ? "the agent default" : "the configured default";
  const inherited = revision ? `the harness's choice or ${usual}` : usual;
  const how = source === "override" ? "an override for this run" : inherited;
  const named = html`<p><span class="strong">${runtime}</span>, as ${how}</p>`;
  return ["requested", source === "none" ? html`<p>No runtime, which means the built-in one</p>` : named];
}

/** The steps of a workflow can each have their own, and one scripted step says nothing of the others. */
function models(receipt) {
  const parts = hasSteps(receipt) ? receipt.steps : [receipt];
  const names = parts.map(({ resolved: { model, scripted } }) => (scripted ? "scripted answers" : model));
  return [...new Set(names)].join(", ");
}

function resolved(receipt) {
  const { runtime, contract, policy, persona, revision, sourceLocks, mcpServers } = receipt.resolved;
  const unresolved = hasSteps(receipt) ? differs : nothing(receipt, "No runtime was admitted.");
  const facts = [
    ["Model", models(receipt)],
    ["Policy", policy],
    ["Persona", persona],
    ["MCP servers", mcpServers?.join(", ")],
    ["Harness", revision && html`<${Digest} value=${revision} />`],
    ...sourceLocks.map((lock) => [`Lock of ${lock.skill}`, html`<${Digest} value=${lock.digest} />`]),
  ];
  return ["resolved", html`
    ${runtime ? html`<p><span class="strong">${runtime}</span>, on contract ${contract}</p>` : unresolved}
    ${facts.map(([label, value]) => value && html`<div><span class="muted">${label}:</span> ${value}</div>`)}`];
}

function executed(receipt, inCluster) {
  const { digest } = receipt.recorded;
  const absent = hasSteps(receipt) ? differs : nothing(receipt, "Nothing was started.");
  const what = inCluster ? "The pod's image" : "Runtime files";
  return ["recorded", digest ? html`<div>${what} <${Digest} value=${digest} /></div>` : absent];
}

function support(receipt) {
  const { owner, conformance } = receipt.support;
  const isShared = ({ support: own }) => own.owner === owner && own.conformance === conformance;
  if (hasSteps(receipt) && !receipt.steps.filter(wasStarted).every(isShared)) return ["recorded", differs];
  if (!owner && !conformance) return ["recorded", nothing(receipt, "No owner was recorded.")];
  return ["recorded", html`
    <p>${owner ?? "No owner was recorded."}</p>
    <p class=${conformance === "non-conformant" ? "small text-danger" : "small muted"}>
      ${CONFORMANCE[conformance] ?? conformance ?? "Conformance unknown"}
    </p>`];
}

function guaranteed(receipt) {
  const { enforced, egress } = receipt;
  if (!wasStarted(receipt)) return [null, nothing(receipt, "No sandbox was started.")];
  if (!enforced.length) {
    return [
      html`<${Badge} tone="danger" icon="warning">No sandbox<//>`,
      html`<p>Nothing. The agent had your rights, and could reach your files and the network.</p>`,
    ];
  }
  return ["enforced", html`
    <ul class="run-boundaries">
      ${enforced.map((name) => {
        const [title, meaning] = BOUNDARIES[name] ?? [name];
        const gloss = meaning && html`<span class="muted">: ${meaning}</span>`;
        return html`<li><${Icon} name="check" /><span>${title}${gloss}</span></li>`;
      })}
    </ul>
    ${!enforced.includes("credentials") && html`
      <p class="small text-warning">Credentials were not kept out: the agent held your login.</p>`}
    ${egress && hosts(egress)}`];
}

function hosts({ allowed, reached, refused, omitted }) {
  const line = (label, names) => {
    const rest = names.length > MAX_HOSTS ? ` and ${formatNumber(names.length - MAX_HOSTS)} more` : "";
    return names.length > 0 && note(`${label}: ${names.slice(0, MAX_HOSTS).join(", ")}${rest}`);
  };
  return [
    line("Allowed", allowed),
    line("Reached", reached.map((each) => each.host)),
    line("Refused", refused.map((each) => `${each.host} (${each.reason})`)),
    omitted > 0 && note(`${formatNumber(omitted)} more were left out of the receipt.`),
  ];
}

function claimed(receipt) {
  if (!wasStarted(receipt)) return ["claimed", nothing(receipt, "Nothing, as no runtime was started.")];
  const claims = receipt.claimed.map((name) => CLAIMS[name] ?? name);
  if (receipt.usage.state === "unmetered-exception" && !receipt.observed.models.length) {
    claims.push("Which model it used");
  }
  if (!claims.length) return ["claimed", html`<p class="muted">This run relies on no claim.</p>`];
  return ["claimed", html`
    <ul class="run-claims">${claims.map((claim) => html`<li>${claim}</li>`)}</ul>
    ${note("Not verified: nothing outside the runtime checks this.")}`];
}

function accounted(receipt, inCluster) {
  const { state, reason, inputTokens, outputTokens, cachedTokens, costUsd } = receipt.usage;
  const known = inputTokens != null && outputTokens != null;
  const cached = cachedTokens ? ` (${formatNumber(cachedTokens)} cached)` : "";
  const cost = costUsd == null ? "no known price" : formatCost(costUsd);
  const figures = known && `${plural(inputTokens, "token")} in${cached}, ${formatNumber(outputTokens)} out, ${cost}`;
  if (state === "metered") {
    const lacking = inCluster ? "proven network isolation" : "a sandbox";
    const open = `Without ${lacking}, other calls could bypass the gateway.`;
    return ["observed", html`
      <p class="strong">Metered${!isFinished(receipt) && " so far"}</p>
      ${note(figures)}
      ${!receipt.enforced.includes("network") && note(open)}`];
  }
  if (state === "unmetered-exception") {
    return [html`<${Badge} tone="warning" icon="warning">Not metered<//>`, html`
      <p class="strong">Unmetered exception</p>
      <p>The policy allows it, for this reason: <q>${reason}</q></p>`];
  }
  if (!isFinished(receipt)) return [null, nothing(receipt)];
  if (!wasStarted(receipt)) return [null, html`<p class="strong">Unavailable</p>${note("No agent was started.")}`];
  return [html`<${Badge} tone="warning" icon="warning">Not metered<//>`, html`
    <p class="strong">Unavailable</p>
    ${note("The gateway did not get the provider's figures for all of this run.")}
    ${note(figures && `Estimated: ${figures}`)}`];
}
