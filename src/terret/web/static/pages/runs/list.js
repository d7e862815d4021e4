// The list of runs. Filters and the page are in the address, so a refresh and the Back button keep them.
import {
  html, useEffect, useRef, useState, useData, setQuery, url, formatCompact, formatDuration, sentence,
  Button, Card, Command, Empty, Field, Input, Loaded, Page, Select, Skeleton, Status, Table, Time,
} from "../../kit.js";
import { secondsTaken } from "../run/receipt.js";

const PAGE_SIZE = 25;
const TYPING_MS = 200;
export const PHASES = ["Running", "Pending", "Succeeded", "Failed", "Cancelled", "Skipped"];
const PATCHES = { pending: "To review", applied: "Applied", superseded: "Applied later", discarded: "Discarded" };
const NO_FILTERS = { q: null, phase: null, agent: null, runtime: null, cursor: null };

const isGoing = (run) => run.finishedAt === null;
const firstLine = (run) => run.prompt.trim().split("\n")[0] || run.id;
const nothing = (meaning) => html`<span class="muted">${meaning}</span>`;

export const COLUMNS = [
  { key: "prompt", header: "Task", primary: true, wide: true, cell: firstLine },
  { key: "phase", header: "Phase", cell: phaseCell },
  { key: "agent", header: "Agent or runtime", cell: agentCell },
  { key: "patch", header: "Changes", cell: (run) => PATCHES[run.patchState] ?? nothing(isGoing(run) ? "" : "None") },
  { key: "tokens", header: "Tokens", align: "end", hideOnPhone: true, cell: tokensCell },
  { key: "took", header: "Took", align: "end", hideOnPhone: true, cell: durationCell },
  { key: "startedAt", header: "Started", align: "end", cell: (run) => html`<${Time} value=${run.startedAt} />` },
];

export default function RunList({ query }) {
  const { q, phase, agent, runtime, cursor } = query;
  const result = useData("/runs", {
    query: { q, phase, agent, runtime, cursor, limit: PAGE_SIZE },
    poll: (page) => (page?.runs.some(isGoing) ? 1500 : 5000),
    keep: true,
  });
  const narrowed = Boolean(q || phase || agent || runtime || cursor);
  return html`
    <${Page}
      title="Runs"
      description="Bounded tasks, each done on a copy of the repository and kept with its receipt."
      actions=${html`<${Button} variant="primary" icon="plus" href="/runs/new">New run<//>`}
    >
      <${Filters} query=${query} />
      <${Card} flush>
        <${Loaded} of=${result} skeleton=${html`<div class="runs-skeleton"><${Skeleton} rows=${8} /></div>`}>
          ${({ runs }) =>
            runs.length
              ? html`<${Table} label="Runs" columns=${COLUMNS} rows=${runs} href=${(run) => url`/runs/${run.id}`} />`
              : html`<${NoRuns} narrowed=${narrowed} />`}
        <//>
      <//>
      <${Pager} cursor=${cursor} next=${result.data?.nextCursor} />
    <//>
  `;
}

function Filters({ query }) {
  const choices = useData("/run-choices").data;
  const filter = (name, label, any, values = []) => {
    const known = !query[name] || values.includes(query[name]) ? values : [...values, query[name]];
    const options = [{ value: "", label: any }, ...known.map((value) => ({ value, label: value }))];
    const choose = (value) => setQuery({ [name]: value || null, cursor: null });
    return html`
      <${Field} label=${label} hideLabel>
        <${Select} options=${options} value=${query[name] ?? ""} onValue=${choose} />
      <//>
    `;
  };
  return html`
    <div class="runs-filters" role="search">
      <${Search} value=${query.q ?? ""} />
      ${filter("phase", "Phase", "All phases", PHASES)}
      ${filter("agent", "Agent", "All agents", choices?.agents)}
      ${filter("runtime", "Runtime", "All runtimes", choices?.runtimes)}
    </div>
  `;
}

function Search({ value }) {
  const [typed, setTyped] = useState(null);
  useEffect(() => {
    if (typed === null) return undefined;
    if (typed === value) return setTyped(null);
    const timer = setTimeout(() => setQuery({ q: typed || null, cursor: null }), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, value]);
  return html`
    <${Field} label="Search runs" hideLabel>
      <${Input} type="search" placeholder="Search task or id" maxlength="200"
        value=${typed ?? value} onValue=${setTyped} />
    <//>
  `;
}

/** A cursor only leads to older runs, so the way back is remembered. After a refresh it leads to the newest. */
export function Pager({ cursor, next }) {
  const cameFrom = useRef(new Map()).current;
  if (!cursor && !next) return null;
  const go = (to) => {
    setQuery({ cursor: to ?? null }, { push: true });
    document.querySelector("main h1")?.focus();
    scrollTo(0, 0);
  };
  const older = () => {
    if (next !== cursor) cameFrom.set(next, cursor);
    go(next);
  };
  return html`
    <nav class="row end" aria-label="Pages of runs">
      <${Button} icon="chevron-left" disabled=${!cursor} onClick=${() => go(cameFrom.get(cursor))}>Newer<//>
      <${Button} icon="chevron-right" disabled=${!next} onClick=${older}>Older<//>
    </nav>
  `;
}

function NoRuns({ narrowed }) {
  if (narrowed) {
    const clear = html`<${Button} onClick=${() => setQuery(NO_FILTERS)}>Clear filters<//>`;
    return html`<${Empty} icon="search" title="No run matches" actions=${clear}>Try other words, or fewer filters.<//>`;
  }
  return html`
    <${Empty} icon="runs" title="No runs yet" actions=${html`<${Command} text='terret run "Fix the failing test"' />`}>
      Choose New run, or start one in a terminal. Both appear here.
    <//>
  `;
}

function phaseCell({ phase, failure }) {
  const why = phase === "Failed" && failure && html`<span class="muted small">${sentence(failure.category)}</span>`;
  return html`<span class="runs-pair"><${Status} value=${phase} />${why}</span>`;
}

function agentCell({ agent, runtime }) {
  if (!agent) return runtime ?? nothing("None");
  return html`
    <span class="runs-pair">
      ${agent}${runtime && html`<span class="muted small">on ${runtime}</span>`}
    </span>
  `;
}

function tokensCell({ usage }) {
  if (usage.state === "unmetered-exception") return nothing("Unmetered");
  if (usage.inputTokens === null || usage.outputTokens === null) return nothing("Unknown");
  const tokens = formatCompact(usage.inputTokens + usage.outputTokens);
  return usage.state === "metered" ? tokens : nothing(`about ${tokens}`);
}

function durationCell(run) {
  return isGoing(run) ? "" : formatDuration(secondsTaken(run));
}
