// The list of runs. Filters and the page are in the address, so a refresh and the Back button keep them.
import {
  html, useData, setQuery, url, Button, Card, Command, Empty, Field, Loaded, Page, Search, Select, Skeleton, Table,
} from "../../kit.js";
import { COLUMNS, isGoing, Pager, PHASES } from "./table.js";

const PAGE_SIZE = 25;
const NO_FILTERS = { q: null, phase: null, agent: null, runtime: null, cursor: null };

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
      <${Search} label="Search runs" placeholder="Search task or id" maxlength="200" value=${query.q ?? ""}
        onValue=${(q) => setQuery({ q: q || null, cursor: null })} />
      ${filter("phase", "Phase", "All phases", PHASES)}
      ${filter("agent", "Agent", "All agents", choices?.agents)}
      ${filter("runtime", "Runtime", "All runtimes", choices?.runtimes)}
    </div>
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
