// A patch, with Apply and Discard.

import {
  api, html, url, formatBytes, formatNumber, plural, toast, useAction, useData, useState,
  Badge, Button, Card, ErrorNotice, Loaded, Notice, Skeleton,
} from "../../kit.js";
import { Diff } from "../../ui/diff.js";
import { ApplyDialog, DiscardDialog } from "./dialogs.js";
import { Paths } from "./paths.js";

const STATES = {
  pending: ["Not applied", "neutral"],
  applied: ["Applied", "success", "check"],
  superseded: ["Applied with a later run", "success", "check"],
  discarded: ["Discarded", "neutral", "trash"],
};
export const WITHOUT_PATCH = { none: "No file changed.", discarded: "The patch was deleted. The receipt stays." };

/** What a chat session has changed and not yet applied. `id` is its name. */
export function Changes({ id }) {
  const diff = useData(url`/runs/${id}/diff`);
  const state = diff.data?.changedFiles.length === 0 && !diff.data.changedTasks.length ? "none" : "pending";
  return html`<${ChangesCard} id=${id} diff=${diff} state=${state} onChange=${diff.reload} />`;
}

/** `diff` is a `useData` of the run's diff. `onChange` gets the receipt after an apply or a discard. */
export function ChangesCard({ id, diff, state, onChange, canDiscard, unfinished, task }) {
  // The dialog keeps the patch that it opened with, so that a reload cannot change what is being approved.
  const [asking, ask] = useState(null);
  const act = async (verb, body, done) => {
    try {
      onChange(await api.post(url`/runs/${id}/${verb}`, body));
      toast(done, { tone: "success" });
    } catch (error) {
      if (["stale-digest", "unconfirmed"].includes(error.code)) diff.reload();
      throw error;
    }
  };
  const apply = (body) => act("apply", body, "The changes are applied. Nothing is staged.");
  const discard = () => act("discard", {}, "The changes are discarded.");
  const [label, tone, icon] = STATES[state] ?? [];
  const actions = state === "pending"
    ? html`
      ${canDiscard && html`<${Button} onClick=${() => ask({ discard: true })}>Discard<//>`}
      <${Button} variant="primary" disabled=${!diff.data} onClick=${() => ask({ patch: diff.data })}>Apply<//>`
    : label && html`<${Badge} tone=${tone} icon=${icon}>${label}<//>`;
  return html`
    <${Card} title="Changes" actions=${actions} class="run-changes">
      ${state in WITHOUT_PATCH
        ? html`<p class="muted">${WITHOUT_PATCH[state]}</p>`
        : html`
          <${Loaded} of=${diff} skeleton=${html`<${Skeleton} rows=${4} />`}>
            ${(patch) => html`<${Patch} id=${id} patch=${patch} pending=${state === "pending"} task=${task} />`}
          <//>`}
    <//>
    ${asking?.patch && html`
      <${ApplyDialog} patch=${asking.patch} unfinished=${unfinished} onApply=${apply} onClose=${() => ask(null)} />`}
    ${asking?.discard && html`<${DiscardDialog} onDiscard=${discard} onClose=${() => ask(null)} />`}`;
}

export function Patch({ id, patch, pending, task, inCluster }) {
  const address = (inCluster ? "/cluster" : "") + url`/runs/${id}/patch`;
  const download = useAction(() => api.download(address, `${id}.patch`));
  const large = patch.omitted.filter((each) => each.reason === "large").map(({ path }) => ({ path }));
  return html`
    <div class="stack">
      <div class="row between">
        <p>
          ${plural(patch.changedFiles.length, "file")}${pending && ", not applied"}${" "}
          <span class="numeric text-success">+${formatNumber(patch.added)}</span>${" "}
          <span class="numeric text-danger">−${formatNumber(patch.removed)}</span>
        </p>
        ${patch.bytes > 0 && html`
          <${Button} variant="ghost" size="small" icon="download" busy=${download.busy} onClick=${() => download.run()}>
            Download (${formatBytes(patch.bytes)})
          <//>`}
      </div>
      <${ErrorNotice} error=${download.error} />
      ${pending && task && html`<p class="muted">Applying settles task <span class="mono">${task}</span>.</p>`}
      ${patch.changedTasks.length > 0 && html`
        <p class="muted break">It also adds or edits these tasks: ${patch.changedTasks.join(", ")}</p>`}
      ${(pending || inCluster) && patch.sensitive.length > 0 && html`
        <${Notice} tone="warning" title="These changes can run code, or alter what is trusted">
          <${Paths} items=${patch.sensitive} />
        <//>`}
      ${large.length > 0 && html`
        <${Notice} tone="info" title="Too large to show here. Download the patch to read these">
          <${Paths} items=${large} />
        <//>`}
      ${patch.diff && html`<${Diff} text=${patch.diff} />`}
    </div>`;
}
