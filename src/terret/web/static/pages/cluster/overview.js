// /cluster: the runs and the chat sessions of the namespace that the kubeconfig names.
import {
  html, setQuery, url, useData, Card, Command, Empty, Field, Loaded, Page, Select, Skeleton, Table, Tabs, Time,
} from "../../kit.js";
import { State } from "../harnesses/sessions.js";
import { COLUMNS, PHASES, Pager } from "../runs/table.js";

const PAGE_SIZE = 25;
const POLL_MS = 3000;
const SKELETON = html`<div class="runs-skeleton"><${Skeleton} rows=${6} /></div>`;
// Whether a patch was applied is known only where that was done.
const RUN_COLUMNS = COLUMNS.filter(({ key }) => key !== "patch");
const PHASE_OPTIONS = [{ value: "", label: "All phases" }, ...PHASES.map((value) => ({ value, label: value }))];
const SESSION_COLUMNS = [
  { key: "name", header: "Session", cell: ({ name }) => html`<span class="harness-name strong">${name}</span>` },
  { key: "state", header: "State", wide: true, cell: (session) => html`<${State} session=${session} />` },
  { key: "agent", header: "Agent", cell: ({ agent }) => agent ?? "None" },
  { key: "runtime", header: "Runtime", cell: ({ runtime }) => runtime ?? "Default" },
  { key: "turns", header: "Turns", align: "end", hideOnPhone: true },
  { key: "lastActivityTime", header: "Last used", align: "end", cell: lastUsed },
];
const TABS = [
  { id: "runs", label: "Runs", Panel: Runs },
  { id: "sessions", label: "Sessions", Panel: Sessions },
];

export default function Cluster({ query }) {
  const { id, Panel } = TABS.find((tab) => tab.id === query.tab) ?? TABS[0];
  const cluster = useData("/cluster").data;
  const place = cluster ? html`namespace <span class="mono">${cluster.namespace}</span>` : "the namespace";
  return html`
    <${Page} title="Cluster" description=${html`What everyone runs in ${place}. Nothing here changes the cluster.`}>
      <${Tabs} label="Cluster" tabs=${TABS} value=${id}
        onValue=${(tab) => setQuery({ tab, phase: null, cursor: null })}>
        <${Panel} query=${query} />
      <//>
    <//>`;
}

function Runs({ query: { phase, cursor } }) {
  const result = useData("/cluster/runs", { query: { phase, cursor, limit: PAGE_SIZE }, poll: POLL_MS, keep: true });
  const start = html`<${Command} text='terret run --backend kubernetes "Fix the failing test"' />`;
  const none = phase
    ? html`<${Empty} icon="search" title="No run matches">Choose another phase.<//>`
    : html`
      <${Empty} icon="runs" title="No runs yet" actions=${start}>Start one in a terminal, or apply an AgentRun.<//>`;
  const choose = (value) => setQuery({ phase: value || null, cursor: null });
  return html`
    <div class="row">
      <${Field} label="Phase" hideLabel>
        <${Select} options=${PHASE_OPTIONS} value=${phase ?? ""} onValue=${choose} />
      <//>
    </div>
    <${Card} flush>
      <${Loaded} of=${result} skeleton=${SKELETON}>
        ${({ runs }) => html`
          <${Table} label="Runs" columns=${RUN_COLUMNS} rows=${runs} empty=${none}
            href=${(run) => url`/cluster/runs/${run.id}`} />`}
      <//>
    <//>
    <${Pager} cursor=${cursor} next=${result.data?.nextCursor} />`;
}

function Sessions() {
  const result = useData("/cluster/sessions", { poll: POLL_MS });
  const start = html`<${Command} text="terret chat --backend kubernetes" />`;
  const none = html`
    <${Empty} icon="chat" title="No sessions" actions=${start}>Start one in a terminal, or apply a HarnessSession.<//>`;
  return html`
    <${Card} flush>
      <${Loaded} of=${result} skeleton=${SKELETON}>
        ${(sessions) => html`
          <${Table} label="Sessions" columns=${SESSION_COLUMNS} rows=${sessions} rowKey="name" empty=${none} />`}
      <//>
    <//>`;
}

function lastUsed({ lastActivityTime }) {
  return lastActivityTime ? html`<${Time} value=${lastActivityTime} />` : html`<span class="muted">Never</span>`;
}
