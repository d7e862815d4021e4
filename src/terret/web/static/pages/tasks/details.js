import {
  html, Button, Code, Dialog, Facts, formatNumber, formatTime, Loaded, Notice, Skeleton, url, useData, withQuery,
} from "../../kit.js";
import { State } from "./states.js";

const RELATIONS = {
  blockers: "Comes after",
  waitsFor: "Comes after the children of",
  parents: "Part of",
  dependents: "Comes before",
  children: "Its parts",
};

export function Details({ id, onOpen, onCentre, onClose }) {
  const result = useData(url`/tasks/${id}`);
  const task = result.data;
  const actions = task && html`
    <${Button} icon="branch" onClick=${() => onCentre(id)}>Show its links<//>
    ${task.ready && html`
      <${Button} variant="primary" icon="play" href=${withQuery("/runs/new", { task: id })}>Run this task<//>`}`;
  return html`
    <${Dialog} title=${task?.title ?? "Task"} onClose=${onClose} actions=${actions} wide>
      <${Loaded} of=${result} skeleton=${html`<${Skeleton} rows=${5} />`}>
        ${(loaded) => html`<${Body} task=${loaded} onOpen=${onOpen} />`}
      <//>
    <//>`;
}

function Body({ task, onOpen }) {
  const until = task.claimExpiresAt ? `, until ${formatTime(task.claimExpiresAt)}` : "";
  const facts = [
    { label: "State", value: html`<${State} state=${task.state} />`, hint: task.closeReason },
    { label: "Id", value: task.id, mono: true },
    { label: "Priority", value: `P${task.priority}` },
    task.claimedBy && { label: "Claimed by", value: task.claimedBy + until },
    task.deferUntil && { label: "Not before", value: formatTime(task.deferUntil) },
    task.createdAt && { label: "Added", value: formatTime(task.createdAt) },
    task.closedAt && { label: "Closed", value: formatTime(task.closedAt) },
  ];
  const texts = [
    ["Description", task.description],
    ["Notes", task.notes],
    ["Decisions", task.decisions.join("\n")],
    ["Files", task.files.join("\n")],
  ];
  return html`
    <div class="stack">
      ${!task.ready && html`<${Notice} tone="info">${whyNot(task)}<//>`}
      <${Facts} items=${facts} />
      ${texts.map(([title, text]) => text && html`<${Part} title=${title}><p class="pre-wrap break">${text}</p><//>`)}
      ${task.doneWhen && html`
        <${Part} title="Done when this passes">
          <${Code} text=${task.doneWhen} label="Completion condition" wrap />
          ${!task.conditionApproved && html`
            <p class="small muted">Not approved on this machine. A run checks it in its sandbox only.</p>`}
        <//>`}
      ${Object.entries(RELATIONS).map(([kind, title]) => task.related[kind].total > 0 && html`
        <${Part} title=${title}><${Related} ...${task.related[kind]} onOpen=${onOpen} /><//>`)}
    </div>`;
}

function whyNot(task) {
  const reasons = [...task.obstacles];
  if (!reasons.length) reasons.push(task.claimedBy ? `${task.claimedBy} has claimed it` : `it is ${task.state}`);
  return `It cannot be run now, as ${reasons.join(", and ")}.`;
}

function Part({ title, children }) {
  return html`<div class="stack tight"><h3 class="tasks-subheading">${title}</h3>${children}</div>`;
}

function Related({ tasks, total, onOpen }) {
  return html`
    <ul class="tasks-related">
      ${tasks.map((task) => html`
        <li key=${task.id}>
          <button type="button" class="tasks-name" onClick=${() => onOpen(task.id)}>${task.title}</button>
          <${State} state=${task.state} />
        </li>`)}
      ${total > tasks.length && html`<li class="muted">${formatNumber(total - tasks.length)} not listed</li>`}
    </ul>`;
}
