// The guarded browser: cards without an answer, grants, and what agents did.
import {
  api, Badge, Button, ErrorNotice, html, Loaded, Page, reveal, Revealed, Section, sentence, Status, Table, Time, toast,
  url, useAction, useData, useState,
} from "../../kit.js";
import { ApprovalCard, Exact, keepFocus, kindName, useCards } from "./card.js";

const POLL_MS = 5000;
const FIRST_ROWS = 50;
const MOST_ROWS = 1000;
const LOOKS = { refused: "blocked", started: "pending" };

export default function Browser() {
  const cards = useCards();
  const grants = useData("/grants", { poll: POLL_MS });
  const answered = () => Promise.all([cards.reload(), grants.reload()]);
  return html`<${Page} title="Browser" description="What agents may do in the guarded browser, and what they did.">
    <${Section} title="Approvals">
      <${Loaded} of=${cards}>
        ${(data) =>
          data.cards.length
            ? data.cards.map((card) => html`<${ApprovalCard} key=${card.id} card=${card} onAnswered=${answered} />`)
            : html`<p class="muted">No agent is asking for anything.</p>`}
      <//>
    <//>
    <${Grants} grants=${grants} />
    <${Activity} />
  <//>`;
}

const name = (text) => html`<span class="nowrap">${reveal(text)}</span>`;
const reachOf = ({ kind, origin, subject }) => [origin ?? (kind === "act" && "Any origin"), subject].filter(Boolean);

function Revoke({ grant, onRevoked }) {
  const revoking = useAction(async () => {
    await api.delete(url`/grants/${grant.id}`);
    toast("Revoked");
    await onRevoked();
    keepFocus();
  });
  const label = `Revoke ${reveal(reachOf(grant).join(" "))}`;
  return html`<${Button} size="small" label=${label} busy=${revoking.busy} onClick=${revoking.run}>Revoke<//>
    <${ErrorNotice} error=${revoking.error} />`;
}

function Grants({ grants }) {
  const reach = (grant) => reachOf(grant).map((text) => html`<div><${Exact} text=${text} /></div>`);
  const columns = [
    { key: "origin", header: "Covers", wide: true, cell: reach },
    { key: "kind", header: "Allows", cell: ({ kind }) => name(kindName(kind)) },
    { key: "task", header: "For", cell: ({ task }) => name(task ?? "Every agent") },
    { key: "expiresAt", header: "Expires", cell: (grant) => html`<${Time} value=${grant.expiresAt} />` },
    { key: "Actions", align: "end", cell: (grant) => html`<${Revoke} grant=${grant} onRevoked=${grants.reload} />` },
  ];
  const empty = html`<p class="muted">None. Allow a card, or run <code>terret grant add ORIGIN</code>.</p>`;
  return html`<${Section} title="Grants">
    <${Loaded} of=${grants}>
      ${(data) => html`<${Table} label="Grants" columns=${columns} rows=${data.grants} empty=${empty} />`}
    <//>
  <//>`;
}

const action = (row) => html`<div class="row">
    <strong><${Exact} text=${row.tool} /></strong><${Exact} text=${row.origin ?? ""} />
    ${row.irreversible && !["refused", "denied"].includes(row.outcome) && html`<${Badge}>Irreversible<//>`}
  </div>
  ${row.detail && html`<div class="muted small break"><${Revealed} text=${row.detail} /></div>`}`;

const outcome = (row) => html`<${Status} value=${LOOKS[row.outcome] ?? row.outcome} label=${sentence(row.outcome)} />`;

function Activity() {
  const [limit, setLimit] = useState(FIRST_ROWS);
  const ledger = useData("/ledger", { query: { limit }, poll: POLL_MS, keep: true });
  const columns = [
    { key: "tool", header: "Action", wide: true, cell: action },
    { key: "outcome", header: "Outcome", cell: outcome },
    { key: "holder", header: "By", cell: (row) => name(row.holder) },
    { key: "at", header: "When", cell: (row) => html`<${Time} value=${row.at} />` },
  ];
  const empty = html`<p class="muted">Nothing yet. Give an agent the browser in <a href="/runs/new">New run</a>.</p>`;
  const older = html`<div class="row">
    ${limit < MOST_ROWS
      ? html`<${Button} onClick=${() => setLimit(Math.min(limit * 4, MOST_ROWS))}>Show older<//>`
      : html`<p class="muted">For older ones, run <code>terret browser ledger</code>.</p>`}
  </div>`;
  return html`<${Section} title="Activity" description="The newest first. Typed text and cookie values are not kept.">
    <${Loaded} of=${ledger}>
      ${(data) => html`<${Table} label="Activity" columns=${columns} rows=${data.rows} empty=${empty} />
        ${data.more && older}`}
    <//>
  <//>`;
}
