import {
  api, Checkbox, Confirm, Facts, Field, html, Input, Notice, Prose, reveal, Select, useState,
} from "../../kit.js";
import { Tally, Warnings } from "./findings.js";
import { pathOf, sourceOf } from "./states.js";

const LEVELS = [
  { value: "reviewed", label: "I have read it" },
  { value: "publisher", label: "I trust its publisher" },
  { value: "own", label: "It is my own" },
];
const REPLACEABLE = ["local-edits", "name-taken"];

function Conflict({ conflict, force, setForce }) {
  return html`<${Notice} tone="warning"><${Prose} text=${reveal(conflict.message)} /><//>
    ${REPLACEABLE.includes(conflict.code)
      ? html`<${Checkbox} label="Save a copy of that folder, and replace it" checked=${force} onValue=${setForce} />`
      : html`<${Prose} text=${conflict.next} />`}`;
}

function Claims({ claims, onValue }) {
  return html`<div class="columns">
    <${Field} label="Why you trust it">
      <${Select} options=${LEVELS} value=${claims.level} onValue=${(level) => onValue({ ...claims, level })} />
    <//>
    <${Field} label="Note for the lock" optional>
      <${Input} value=${claims.note} onValue=${(note) => onValue({ ...claims, note })} />
    <//>
  </div>`;
}

/** `review` is what the page showed when this opened, and its digest is what gets trusted. `latest` is there now. */
export function TrustDialog({ review, latest, onTrusted, onRefused, onClose }) {
  // What the lock claims of a version that it names already is another's word, and stays as it is.
  const [claims, setClaims] = useState(review.stage === "locked" ? null : { level: "reviewed", note: "" });
  const [force, setForce] = useState(false);
  const stale = latest?.digest !== review.digest;
  const conflict = !stale && latest.conflict;
  const trust = async () => {
    const body = { digest: review.digest, edits: review.stage === "edited", force, ...claims };
    try {
      await onTrusted(await api.post(pathOf(review, "trust"), body));
    } catch (error) {
      await onRefused();
      throw error;
    }
  };
  const facts = [
    { label: "Source", value: sourceOf(review) },
    review.definition && { label: "Definition", value: reveal(JSON.stringify(review.definition)), mono: true },
    { label: "Digest", value: html`<span class="break">${review.digest}</span>`, mono: true },
    { label: "Findings", value: html`<${Tally} review=${review} />` },
  ];
  const meaning = review.definition
    ? "Agents on this machine may then use this server, with your rights."
    : "Agents on this machine may then use exactly these files. Any change to them needs a new review.";
  return html`<${Confirm} title=${`Trust ${review.name}?`} confirmLabel="Trust" wide onConfirm=${trust}
    onClose=${onClose} disabled=${stale || (Boolean(conflict) && !force)}>
    <div class="stack">
      <p>${meaning}</p>
      <${Facts} items=${facts} />
      <${Warnings} review=${review} />
      ${stale && html`<${Notice} tone="warning">This version is gone. Cancel, and read the one on the page.<//>`}
      ${conflict && html`<${Conflict} conflict=${conflict} force=${force} setForce=${setForce} />`}
      ${claims && html`<${Claims} claims=${claims} onValue=${setClaims} />`}
    </div>
  <//>`;
}
