import { api, Checkbox, Confirm, Facts, Field, html, Input, Notice, Prose, Select, useState } from "../../kit.js";
import { Tally } from "./findings.js";
import { reveal } from "./hidden.js";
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

/** `review` must be the one that the page showed when this opened: its digest is what gets trusted. */
export function TrustDialog({ review, onTrusted, onStale, onClose }) {
  const claims = review.stage === "locked" ? review.trust : { level: "reviewed", note: "" };
  const [level, setLevel] = useState(claims.level);
  const [note, setNote] = useState(claims.note);
  const [force, setForce] = useState(false);
  const trust = async () => {
    const body = { digest: review.digest, edits: review.stage === "edited", force, level, note };
    try {
      await onTrusted(await api.post(pathOf(review, "trust"), body));
    } catch (error) {
      onStale();
      throw error;
    }
  };
  const facts = [
    { label: "Source", value: sourceOf(review) },
    review.definition && { label: "Definition", value: reveal(JSON.stringify(review.definition)), mono: true },
    { label: "Digest", value: html`<span class="break">${review.digest}</span>`, mono: true },
    { label: "Findings", value: html`<${Tally} review=${review} />` },
  ];
  return html`<${Confirm} title=${`Trust ${review.name}?`} confirmLabel="Trust" wide onConfirm=${trust}
    onClose=${onClose} disabled=${Boolean(review.conflict) && !force}>
    <div class="stack">
      <p>Agents on this machine may then use exactly this version. Any change to it needs a new review.</p>
      <${Facts} items=${facts} />
      ${review.conflict && html`<${Conflict} conflict=${review.conflict} force=${force} setForce=${setForce} />`}
      <div class="columns">
        <${Field} label="Why you trust it"><${Select} options=${LEVELS} value=${level} onValue=${setLevel} /><//>
        <${Field} label="Note for the lock" optional><${Input} value=${note} onValue=${setNote} /><//>
      </div>
    </div>
  <//>`;
}
