// /runs/ID: what a run did, and what can be proved of it.

import {
  html, url, useData, useState, withQuery, Button, Empty, ErrorState, Page, Skeleton, Status,
} from "../../kit.js";
import { RunProgress } from "../runs/progress.js";
import { ChangesCard } from "./changes.js";
import { Failure } from "./failure.js";
import { Result, Verification, Warnings } from "./outcome.js";
import { Provenance } from "./provenance.js";
import { isFinished, wasStarted } from "./receipt.js";
import { Sent } from "./sent.js";
import { Steps } from "./steps.js";
import { Summary } from "./summary.js";

const BACK = { href: "/runs", label: "Runs" };
// The event stream says when to read again. This is for the usage, and for a stream that has failed.
const POLL_MS = 2000;

export default function RunDetail({ params }) {
  const run = useData(url`/runs/${params.id}`, { poll: (receipt) => (receipt && !isFinished(receipt) ? POLL_MS : 0) });
  const receipt = run.data;
  // A chat session goes by its name, while its receipt has the id of its latest start.
  const session = receipt && !receipt.id.startsWith(params.id) ? params.id : null;
  const actions = receipt && !session && isFinished(receipt) && nextRun(receipt);
  return html`
    <${Page} title=${`Run ${params.id}`} back=${BACK} actions=${actions}
      badge=${receipt && html`<${Status} value=${receipt.phase} />`}>
      ${receipt ? html`<${Body} run=${run} session=${session} />` : html`<${Absent} run=${run} />`}
    <//>`;
}

/** A run that never started cannot be continued, but its task need not be typed again. */
function nextRun(receipt) {
  const { id, task, continues, resolved, patch } = receipt;
  const link = (label, icon, query) =>
    html`<${Button} href=${withQuery("/runs/new", query)} icon=${icon}>${label}<//>`;
  if (wasStarted(receipt)) return patch.state !== "discarded" && link("Continue", "arrow-right", { continue: id });
  const query = { agent: resolved.agent, task, continue: continues, retry: task && !continues ? null : id };
  return link("Edit and retry", "refresh", query);
}

function Absent({ run }) {
  if (!run.error) return html`<${Skeleton} rows=${8} />`;
  if (run.error.status !== 404) return html`<${ErrorState} error=${run.error} onRetry=${run.reload} />`;
  return html`
    <${Empty} icon="search" title=${run.error.message} actions=${html`<${Button} href="/runs">See all runs<//>`}>
      Old runs are removed after a time. Check the address, or find the run in the list.
    <//>`;
}

function Body({ run, session }) {
  const receipt = run.data;
  const finished = isFinished(receipt);
  // Progress that was watched stays on top: moving it would lose the reader's place and the focus.
  const [watched] = useState(!finished);
  const name = session ?? receipt.id;
  const hasPatch = finished && !["none", "discarded"].includes(receipt.patch.state);
  const diff = useData(hasPatch ? url`/runs/${name}/diff` : null);
  // The cards wait for the diff, which would otherwise push them down as it arrives.
  const waiting = hasPatch && !watched && !diff.data && !diff.error;

  const progress = html`
    <div key="progress" class="run-progress">
      <${RunProgress} key=${receipt.id} id=${receipt.id} finished=${finished} onChange=${run.reload} />
    </div>`;
  const work = html`
    <div key="work" class="run-work stack loose">
      <${Failure} receipt=${receipt} />
      <${Warnings} warnings=${receipt.warnings} />
      ${finished && html`<${Result} text=${receipt.result} />`}
      <${Verification} check=${receipt.verification} />
      ${finished && wasStarted(receipt) && html`
        <${ChangesCard} id=${name} diff=${diff} state=${receipt.patch.state} onChange=${run.set}
          canDiscard=${!session} unfinished=${!session && receipt.phase !== "Succeeded"} task=${receipt.task} />`}
      <${Steps} steps=${receipt.steps ?? []} />
    </div>`;
  // Nearly every answer changes as the runtime starts.
  const starting = receipt.phase === "Running" && !wasStarted(receipt) && !receipt.steps?.length;
  const proof = html`
    <div key="proof" class="run-proof stack loose">
      ${starting
        ? html`<${Skeleton} rows=${8} />`
        : html`<${Provenance} receipt=${receipt} /><${Sent} receipt=${receipt} />`}
    </div>`;
  return html`
    <${Summary} receipt=${receipt} />
    ${waiting
      ? html`<${Skeleton} rows=${8} />`
      : html`
        <div class=${watched ? "run-layout run-watched" : "run-layout"}>
          ${watched ? [progress, work, proof] : [work, proof, progress]}
        </div>`}`;
}
