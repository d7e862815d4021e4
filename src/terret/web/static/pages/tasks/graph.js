import {
  html, Button, Card, Command, Empty, Field, formatNumber, Loaded, Notice, Page, plural, Prose, Search, Segmented,
  Select, sentence, setQuery, Skeleton, Table, useData,
} from "../../kit.js";
import { offsetOf, Pager } from "../../ui/pager.js";
import { Details } from "./details.js";
import { Drawing } from "./drawing.js";
import { linksInWords, State, STATES } from "./states.js";

const PAGE_SIZE = 50;
const POLL_MS = 5000;
const VIEWS = [{ value: "graph", label: "Graph" }, { value: "list", label: "List" }];

const open = (task) => setQuery({ task });
const centre = (around) => setQuery({ around, task: null, state: null, q: null, page: null }, { push: true });
const showAll = () => setQuery({ state: "all", q: null, around: null, page: null });

export default function Tasks({ query }) {
  const { state, q, around } = query;
  const offset = offsetOf(query.page, PAGE_SIZE);
  const filters = { state, q, around, offset, limit: PAGE_SIZE };
  const result = useData("/tasks", { query: filters, keep: true, poll: POLL_MS });
  return html`
    <${Page} title="Tasks" description="What is to do, what it waits for, and what an agent can start now.">
      <${Filters} query=${query} counts=${result.data?.counts} />
      ${around && html`
        <${Notice} tone="info" actions=${html`<${Button} size="small" onClick=${() => centre(null)}>Show all<//>`}>
          Showing what leads to and follows from <code>${around}</code>, nearest first.
        <//>`}
      <${Loaded} of=${result} skeleton=${html`<${Card}><${Skeleton} rows=${8} /><//>`}>
        ${(data) => html`<${Found} data=${data} query=${query} offset=${offset} />`}
      <//>
      ${query.task && html`
        <${Details} key=${query.task} id=${query.task} onOpen=${open} onCentre=${centre}
          onClose=${() => open(null)} />`}
    <//>`;
}

function Filters({ query, counts }) {
  const counted = (state) => sentence(state) + (counts ? ` (${formatNumber(counts[state])})` : "");
  const options = [
    { value: "", label: "All but closed" },
    ...Object.keys(STATES).map((state) => ({ value: state, label: counted(state) })),
    { value: "all", label: "All" },
  ];
  return html`
    <div class="toolbar">
      <${Search} label="Search tasks" placeholder="Search tasks" class="grow" value=${query.q ?? ""}
        onValue=${(q) => setQuery({ q: q || null, page: null })} />
      <${Field} label="State" hideLabel class="tasks-filter">
        <${Select} options=${options} value=${query.state ?? ""}
          onValue=${(state) => setQuery({ state: state || null, page: null })} />
      <//>
      <${Segmented} label="View" options=${VIEWS} value=${query.view === "list" ? "list" : "graph"}
        onValue=${(view) => setQuery({ view: view === "list" ? view : null })} />
    </div>`;
}

function Found({ data, query, offset }) {
  const { tasks, edges, counts } = data;
  const listed = query.view === "list";
  const pager = html`<${Pager} noun="task" size=${PAGE_SIZE} offset=${offset} total=${data.total} />`;
  const tally = Object.keys(STATES)
    .filter((state) => counts[state] || state === "ready")
    .map((state) => `${formatNumber(counts[state])}\u00a0${state}`);
  return html`
    ${data.warnings.map((warning) => html`<${Notice} tone="warning"><${Prose} text=${warning} /><//>`)}
    ${tasks.length === 0 ? html`<${Card}><${Nothing} counts=${counts} /><//>` : html`
      <${Card} title=${plural(data.total, "task")} description=${`In the project: ${tally.join(", ")}.`}
        actions=${pager} flush=${listed}>
        ${listed
          ? html`<${List} tasks=${tasks} edges=${edges} />`
          : html`<${Drawing} tasks=${tasks} edges=${edges} centre=${query.around} onOpen=${open} />`}
      <//>`}`;
}

function Nothing({ counts }) {
  if (Object.values(counts).some(Boolean)) {
    const done = Object.entries(counts).every(([state, count]) => state === "closed" || !count);
    return html`
      <${Empty} icon="search" title=${done ? "Every task is closed" : "No task matches"}
        actions=${html`<${Button} onClick=${showAll}>Show every task<//>`}>
        ${done ? "Add another with terret task add." : "Try other words or another state."}
      <//>`;
  }
  return html`
    <${Empty} icon="tasks" title="No tasks yet" actions=${html`<${Command} text='terret task add "Write the API"' />`}>
      Add one in a terminal, or let an agent plan the work. It appears here by itself.
    <//>`;
}

function List({ tasks, edges }) {
  const name = (task) => html`
    <button type="button" class="tasks-name" aria-haspopup="dialog" onClick=${() => open(task.id)}>
      ${task.title}
    </button>`;
  const links = (task) => {
    const elsewhere = task.linksElsewhere ? ` Linked to ${formatNumber(task.linksElsewhere)} not shown.` : "";
    const text = (linksInWords(task, tasks, edges) + elsewhere).trim();
    return text ? html`<span class="muted break tasks-links">${text}</span>` : null;
  };
  const columns = [
    { key: "title", header: "Task", cell: name },
    { key: "state", header: "State", cell: (task) => html`<${State} state=${task.state} />` },
    { key: "priority", header: "Priority", cell: (task) => `P${task.priority}` },
    { key: "links", header: "Depends on", cell: links },
  ];
  return html`<${Table} class="tasks-list" label="Tasks" columns=${columns} rows=${tasks} />`;
}
