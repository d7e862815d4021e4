// /cluster/runs/ID: the receipt and the patch of a run in the cluster.
import { html, url, useData, Card, Loaded, Page, Skeleton, Status } from "../../kit.js";
import { Patch, WITHOUT_PATCH } from "../run/changes.js";
import { Failure } from "../run/failure.js";
import { Result, Verification, Warnings } from "../run/outcome.js";
import { Provenance } from "../run/provenance.js";
import { isFinished, wasStarted } from "../run/receipt.js";
import { Sent } from "../run/sent.js";
import { Steps } from "../run/steps.js";
import { Summary } from "../run/summary.js";

const BACK = { href: "/cluster", label: "Cluster" };
const POLL_MS = 2000;

export default function ClusterRun({ params }) {
  const poll = (receipt) => (receipt && !isFinished(receipt) ? POLL_MS : 0);
  const run = useData(url`/cluster/runs/${params.id}`, { poll });
  return html`
    <${Page} title=${`Run ${params.id}`} back=${BACK} badge=${run.data && html`<${Status} value=${run.data.phase} />`}>
      <${Loaded} of=${run} skeleton=${html`<${Skeleton} rows=${8} />`}>
        ${(receipt) => html`<${Body} receipt=${receipt} />`}
      <//>
    <//>`;
}

function Body({ receipt }) {
  const finished = isFinished(receipt);
  return html`
    <${Summary} receipt=${receipt} inCluster />
    <div class="run-layout">
      <div class="run-work stack loose">
        <${Failure} receipt=${receipt} />
        <${Warnings} warnings=${receipt.warnings} />
        ${finished
          ? html`<${Result} text=${receipt.result} />`
          : html`<${Card}><p class="muted">Its result and its changes appear here when it has ended.</p><//>`}
        <${Verification} check=${receipt.verification} />
        ${finished && wasStarted(receipt) && html`<${Changes} receipt=${receipt} />`}
        <${Steps} steps=${receipt.steps ?? []} />
      </div>
      <div class="run-proof stack loose">
        <${Provenance} receipt=${receipt} inCluster /><${Sent} receipt=${receipt} />
      </div>
    </div>`;
}

function Changes({ receipt: { id, patch } }) {
  const absent = WITHOUT_PATCH[patch.state];
  const diff = useData(absent ? null : url`/cluster/runs/${id}/diff`);
  return html`
    <${Card} title="Changes" class="run-changes">
      ${absent
        ? html`<p class="muted">${absent}</p>`
        : html`
          <${Loaded} of=${diff} skeleton=${html`<${Skeleton} rows=${4} />`}>
            ${(shown) => html`<${Patch} id=${id} patch=${shown} inCluster />`}
          <//>`}
    <//>`;
}
