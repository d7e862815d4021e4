// An approval card: what an agent's browser needs, and the owner's answer.
import {
  api, Badge, Button, Code, Confirm, ErrorNotice, Facts, Field, html, Icon, Revealed, Select, toast, url,
  useAction, useData, useId, useState,
} from "../../kit.js";

const POLL_MS = 2000;
const KINDS = {
  act: ["Act on a site", "An agent may then open, click and type on this origin. Its actions cannot be undone."],
  enrol: ["Use a site's tools", "An agent may then read and call the tools that this origin offers."],
  script: ["Run a script", "Exactly this source may then run, and fetch from the hosts that it lists."],
  cookie: ["Read a cookie", "The model may then see this cookie's value, which may be enough to sign in as you."],
};
const DURATIONS = [
  { value: "600", label: "10 minutes" },
  { value: "3600", label: "1 hour" },
  { value: "86400", label: "1 day" },
  { value: "604800", label: "7 days" },
];

export const kindName = (kind) => KINDS[kind]?.[0] ?? kind;

/** While a page asks for them, a run waits for its card. */
export const useCards = (active = true) =>
  useData(active ? "/cards" : null, { query: { attend: true }, poll: POLL_MS });

export const Exact = ({ text }) => html`<span class="mono break"><${Revealed} text=${text} /></span>`;

/** After its button has gone, the focus would fall to the document's start. */
export function keepFocus() {
  setTimeout(() => {
    if (document.activeElement === document.body) document.querySelector("h1")?.focus({ preventScroll: true });
  });
}

/** Its children come before the source, so that focusing one never scrolls the origin or the hosts out of view. */
function Need({ card, children }) {
  const subject = card.kind === "cookie" ? "Cookie" : "Digest";
  const facts = [
    card.origin && { label: "Origin", value: html`<strong><${Exact} text=${card.origin} /></strong>` },
    card.subject && { label: subject, value: html`<${Exact} text=${card.subject} />` },
    { label: "Asked by", value: html`<${Exact} text=${card.holder} />` },
    { label: "To", value: html`<span class="break"><${Revealed} text=${card.summary} /></span>` },
  ];
  const label = card.kind === "script" ? "The script's hosts and source" : "Details";
  return html`<${Facts} items=${facts} />${children}
    ${card.detail && html`<${Code} wrap copy=${false} label=${label} text=${card.detail} />`}`;
}

function AllowDialog({ card, onAnswered, onClose }) {
  const waits = card.state === "waiting";
  const [scope, setScope] = useState(waits ? "holder" : "all");
  const [seconds, setSeconds] = useState("3600");
  const scopes = [
    { value: "holder", label: "Only the one that asked", disabled: !waits },
    { value: "all", label: "Every agent" },
  ];
  const allow = async () => {
    await api.post(url`/cards/${card.id}/allow`, { onlyHolder: scope === "holder", seconds: Number(seconds) });
    toast("Allowed");
    await onAnswered();
  };
  const title = `${kindName(card.kind)}?`;
  return html`<${Confirm} title=${title} confirmLabel="Allow" wide onConfirm=${allow} onClose=${onClose}>
    <div class="stack">
      <p>${KINDS[card.kind]?.[1]}</p>
      <${Need} card=${card}>
        <div class="columns">
          <${Field} label="For whom"><${Select} options=${scopes} value=${scope} onValue=${setScope} /><//>
          <${Field} label="For how long"><${Select} options=${DURATIONS} value=${seconds} onValue=${setSeconds} /><//>
        </div>
      <//>
    </div>
  <//>`;
}

/** Allow opens a dialog, since a card can appear under a click that was meant for the page. Key it by the card's id. */
export function ApprovalCard({ card, onAnswered, children }) {
  const id = useId();
  const [asking, setAsking] = useState(false);
  const denying = useAction(async () => {
    await api.post(url`/cards/${card.id}/deny`);
    toast("Denied");
    await onAnswered();
    keepFocus();
  });
  return html`<div class="approval" role="group" aria-labelledby=${id}>
    <div class="row">
      <${Icon} name="shield" />
      <strong id=${id} class="approval-title">Approval needed: ${kindName(card.kind).toLowerCase()}</strong>
      ${card.state === "missed" && html`<${Badge}>Its agent has ended<//>`}
      ${children}
      <div class="row">
        <${Button} size="small" busy=${denying.busy} onClick=${denying.run}>Deny<//>
        <${Button} size="small" variant="primary" onClick=${() => setAsking(true)}>Allow…<//>
      </div>
    </div>
    <${Need} card=${card} />
    <${ErrorNotice} error=${denying.error} />
    ${asking && html`<${AllowDialog} card=${card} onAnswered=${onAnswered} onClose=${() => setAsking(false)} />`}
  </div>`;
}
