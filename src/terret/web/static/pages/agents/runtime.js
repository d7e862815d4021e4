import {
  html, useAction, useData, useEffect, useId, useState, api, url, classes, reveal, sentence, shortDigest, toast,
  withQuery, Badge, Button, Card, ErrorNotice, ErrorState, Icon, Notice, Prose, Skeleton,
} from "../../kit.js";
import { claimsOf, contractOf } from "../harnesses/facts.js";

const BUILTIN = "builtin";

const titleOf = (name) => (name === BUILTIN ? "Built-in" : name);
const inventoryAddress = (name) => withQuery("/harnesses", { runtime: name });

function Warning({ children }) {
  return html`<p class="runtime-warning"><${Icon} name="warning" /><span>${children}</span></p>`;
}

function Details({ id, runtime, verdict }) {
  const facts = [
    ["Digest", runtime.digest ? html`<code title=${runtime.digest}>${shortDigest(runtime.digest)}</code>` : "None yet"],
    ["Contract", contractOf(runtime)],
    ["Owner", reveal(runtime.owner)],
    ["Conformance", sentence(runtime.conformance)],
    ["Adapter-claimed", claimsOf(runtime)],
  ];
  const { denied, accounting } = (runtime.ready && verdict) || {};
  const remedy = runtime.approvable
    ? html`<a href=${inventoryAddress(runtime.name)}>Review it under Harnesses</a>`
    : html`<${Prose} text=${runtime.next} />`;
  return html`
    <div id=${id} class="runtime-details">
      <dl>${facts.map(([term, value]) => html`<div><dt>${term}</dt><dd>${value}</dd></div>`)}</dl>
      ${!runtime.ready && html`<p><${Prose} text=${runtime.problem} /> ${remedy}</p>`}
      ${denied && html`
        <${Warning}><strong>Policy will deny it. </strong><${Prose} text=${`${denied.message} ${denied.next}`} /><//>`}
      ${accounting && html`<${Warning}><strong>Accounting. </strong>${accounting}<//>`}
    </div>`;
}

function Option({ runtime, verdict, chosen, stored, onChoose }) {
  const id = useId();
  return html`
    <div class=${classes("runtime-option", chosen && "chosen", !runtime.ready && "unavailable")}>
      <div class="row">
        <input type="radio" name="runtime" id=${id} checked=${chosen} disabled=${!runtime.ready}
          aria-describedby=${`${id}-state ${id}-details`} onChange=${() => onChoose(runtime.name)} />
        <label for=${id} class="strong break">${titleOf(runtime.name)}</label>
        <span id=${`${id}-state`} class="row">
          ${runtime.ready
            ? html`<${Badge} tone="success" icon="check">Ready<//>`
            : html`<${Badge} icon="ban">Unavailable: ${sentence(runtime.state).toLowerCase()}<//>`}
          ${stored && html`<${Badge} tone="accent">Current default<//>`}
        </span>
      </div>
      <${Details} id=${`${id}-details`} runtime=${runtime} verdict=${verdict} />
    </div>`;
}

function Options({ runtimes, verdicts, stored, chosen, onChoose }) {
  const rank = (runtime) => Number(!runtime.ready);
  const option = (runtime) => html`
    <${Option} key=${runtime.name} runtime=${runtime} verdict=${verdicts.find(({ name }) => name === runtime.name)}
      chosen=${runtime.name === chosen} stored=${runtime.name === stored} onChoose=${onChoose} />`;
  const listed = (runtime) => runtime.state !== "not-installed" || runtime.name === stored;
  const absent = runtimes.filter((runtime) => !listed(runtime));
  return html`
    ${!runtimes.some(({ name }) => name === stored) && html`
      <${Notice} tone="warning" title=${`Its runtime, ${stored}, does not exist`}>Choose another one.<//>`}
    <div class="runtime-options" role="radiogroup" aria-label="Default runtime">
      ${runtimes.filter(listed).sort((a, b) => rank(a) - rank(b)).map(option)}
    </div>
    ${absent.length > 0 && html`
      <p class="runtime-absent small">
        <span class="muted">Not installed, so unavailable:</span>
        ${absent.map(({ name }) => html`<a href=${inventoryAddress(name)}>${name}</a>`)}
      </p>`}`;
}

export function RuntimeCard({ agent, onSaved }) {
  const runtimes = useData("/runtimes");
  const verdicts = useData(url`/agents/${agent.name}/runtimes`);
  const [choice, setChoice] = useState(null);
  const chosen = choice ?? agent.runtime;
  const judged = JSON.stringify([agent.spec.policyRef, agent.spec.model, agent.spec.systemPrompt]);
  useEffect(() => void (verdicts.data && verdicts.reload()), [judged]);

  const save = useAction(async () => {
    const spec = { runtimeRef: chosen === BUILTIN ? null : chosen };
    const saved = await api.patch(url`/agents/${agent.name}`, { spec });
    onSaved(saved);
    setChoice(null);
    saved.warnings.forEach((warning) => toast(warning, { tone: "warning" }));
    toast(`${agent.name} will use ${chosen === BUILTIN ? "the built-in runtime" : chosen} for future runs.`);
  });
  const failed = [runtimes, verdicts].find(({ data, error }) => error && !data);
  const loaded = runtimes.data && verdicts.data;
  const missing = failed ? html`<${ErrorState} error=${failed.error} onRetry=${failed.reload} />` : null;
  const content = loaded && html`
    <div class="stack">
      <${Options} runtimes=${runtimes.data} verdicts=${verdicts.data} stored=${agent.runtime}
        chosen=${chosen} onChoose=${setChoice} />
      <${ErrorNotice} error=${save.error} />
      <div class="row between">
        <p class="muted small runtime-effect">
          This affects future runs only; past runs keep their recorded provenance.
          The chat moves after its current turn.
        </p>
        <${Button} variant=${chosen === agent.runtime ? "secondary" : "primary"} busy=${save.busy} onClick=${save.run}>
          Save runtime
        <//>
      </div>
    </div>`;
  return html`
    <${Card} id="runtime" title="Runtime"
      description="What this agent normally uses. Adapter-claimed capabilities are not enforced.">
      ${content || missing || html`<${Skeleton} rows=${4} />`}
    <//>`;
}
