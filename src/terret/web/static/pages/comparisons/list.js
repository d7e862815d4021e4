import {
  html, Button, Card, Command, Empty, formatNumber, Loaded, Notice, Page, Prose, sentence, Skeleton, Table, Time, url,
  useData,
} from "../../kit.js";
import { axisText, intervalText, Outcome, signed } from "./outcome.js";
import { offsetOf, Pager } from "../../ui/pager.js";
import { SmallInterval } from "./plots.js";

const PAGE_SIZE = 25;
const POLL_MS = 15_000;

const ifRead = (cell) => (row) => row.verdict && cell(row.verdict);
const COLUMNS = [
  { key: "name", header: "Comparison", cell: (row) => html`<span class="compare-name">${row.name}</span>` },
  { key: "status", header: "Verdict", cell: (row) => html`<${Reason} row=${row} />` },
  { key: "axis", header: "What differs", cell: ifRead((verdict) => sentence(axisText(verdict.axis))) },
  { key: "effect", header: "Effect, 90% interval", cell: ifRead((verdict) => html`<${Effect} ...${verdict} />`) },
  {
    key: "pairs",
    header: "Pairs",
    align: "end",
    cell: ifRead((verdict) => `${formatNumber(verdict.pairs)} of ${formatNumber(verdict.plannedPairs)}`),
  },
  { key: "updatedAt", header: "Updated", hideOnPhone: true, cell: (row) => html`<${Time} value=${row.updatedAt} />` },
];

export default function Comparisons({ query }) {
  const offset = offsetOf(query.page, PAGE_SIZE);
  const result = useData("/comparisons", { query: { offset, limit: PAGE_SIZE }, keep: true, poll: POLL_MS });
  return html`
    <${Page} title="Comparisons" description="Whether a change to the harness helped, by more than chance.">
      <${Loaded} of=${result} skeleton=${html`<${Card}><${Skeleton} rows=${5} /><//>`}>
        ${(data) => html`<${Found} ...${data} offset=${offset} />`}
      <//>
    <//>`;
}

function Found({ folder, total, truncated, comparisons, offset }) {
  const footer = html`
    <div class="row between grow">
      <span class="small muted break">Read from <code>${folder}</code></span>
      <${Pager} noun="comparison" offset=${offset} size=${PAGE_SIZE} total=${total} />
    </div>`;
  return html`
    ${truncated && html`
      <${Notice} tone="warning" title="There are too many folders to search them all">
        <${Prose} text="Start the studio with a narrower \`--evidence DIR\`." />
      <//>`}
    ${comparisons.length === 0 ? html`<${Card}><${Nothing} folder=${folder} total=${total} /><//>` : html`
      <${Card} flush footer=${footer}>
        <${Table} label="Comparisons" columns=${COLUMNS} rows=${comparisons}
          href=${(row) => url`/comparisons/${row.id}`} />
      <//>`}`;
}

function Nothing({ folder, total }) {
  if (total) {
    const first = html`<${Button} href="/comparisons">Go to the first page<//>`;
    return html`<${Empty} icon="compare" title="The list ends before this page" actions=${first} />`;
  }
  return html`
    <${Empty} icon="compare" title="No comparisons yet"
      actions=${html`<${Command} text="terret compare suite.yaml" />`}>
      There is no verdict in <code class="break">${folder}</code>. Run a comparison, or start the studio
      with <code>--evidence DIR</code> to read another folder.
    <//>`;
}

function Reason({ row }) {
  return html`
    <div class="compare-reason">
      <${Outcome} comparison=${row} />
      <span class="small muted">${row.problem?.message ?? row.verdict.reason}</span>
    </div>`;
}

function Effect({ effect, interval }) {
  if (effect === null || !interval) return html`<span class="muted">Not measured</span>`;
  return html`
    <div class="compare-figure numeric">
      <span class="nowrap">
        <strong>${signed(effect)}</strong> <span class="muted">(${intervalText(interval)})</span>
      </span>
      <${SmallInterval} effect=${effect} interval=${interval} />
    </div>`;
}
