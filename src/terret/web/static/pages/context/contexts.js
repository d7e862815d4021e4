import {
  html, announce, api, Badge, Button, Card, Code, Command, Dialog, Empty, Field, formatBytes, formatNumber, Input,
  plural, Prose, Segmented, Table, url, useEffect, useState,
} from "../../kit.js";

const GROUPS = [{ value: "contexts", label: "Contexts" }, { value: "collectors", label: "Collectors" }];

/** Compiles the contexts of `order` one after another. That reads the whole repository, so it waits to be asked. */
function useBundles(order) {
  const [state, setState] = useState({ bundles: new Map(), busy: false });
  useEffect(() => {
    if (!order) return undefined;
    const stop = new AbortController();
    (async () => {
      const bundles = new Map();
      for (const name of order.names) {
        setState({ bundles: new Map(bundles), busy: true });
        const options = { query: { query: order.query }, signal: stop.signal };
        bundles.set(name, await api.get(url`/contexts/${name}`, options).catch((error) => ({ error })));
        if (stop.signal.aborted) return;
      }
      setState({ bundles, busy: false });
      announce("The sizes are in the table.");
    })();
    return () => stop.abort();
  }, [order]);
  return state;
}

/** Why this page cannot compile it, if so. */
function obstacle(context, query) {
  if (context.problem) return "Unavailable";
  if (context.runsCommand) return "Runs a command";
  const lacks = ([input, need]) => need === "required" && !(input === "query" && query.trim());
  const missing = Object.entries(context.inputs).find(lacks);
  return missing && `Needs a ${missing[0]}`;
}

export function Contexts({ contexts }) {
  const [group, setGroup] = useState("contexts");
  const [query, setTyped] = useState("");
  const [order, setOrder] = useState(null);
  const [opened, setOpened] = useState(null);
  const { bundles, busy } = useBundles(order);
  const rows = contexts.filter((context) => (context.source === "collector") === (group === "collectors"));
  const measure = (event) => {
    event.preventDefault();
    setOrder({ query, names: rows.filter((context) => !obstacle(context, query)).map((context) => context.name) });
  };
  const size = (row) => html`
    <${Size} bundle=${bundles.get(row.name)} otherwise=${obstacle(row, query) ?? "Not measured"}
      onOpen=${setOpened} />`;
  const columns = [
    { key: "name", header: "Name", cell: (row) => html`<${About} context=${row} />` },
    { key: "budget", header: "Budget, tokens", align: "end", cell: (row) => formatNumber(row.limits?.maxTokens) },
    { key: "size", header: "Size now", align: "end", cell: size },
  ];
  return html`
    <${Card} title="Named contexts" flush
      description="An agent asks for these by name. Measuring runs no command and is not counted as a use."
      actions=${html`<${Segmented} label="Kind" options=${GROUPS} value=${group} onValue=${setGroup} />`}>
      <form class="toolbar context-form" onSubmit=${measure}>
        <${Field} label="Query" hideLabel class="grow">
          <${Input} placeholder="Query (optional)" maxlength="1000"
            value=${query} onValue=${setTyped} />
        <//>
        <${Button} type="submit" variant="primary" busy=${busy}>Measure sizes<//>
      </form>
      <${Table} label="Named contexts" columns=${columns} rows=${rows} rowKey="name" />
    <//>
    ${opened && html`
      <${Dialog} title=${opened.name} onClose=${() => setOpened(null)} wide>
        <${Code} text=${opened.text} label=${`Text of ${opened.name}`} wrap />
      <//>`}`;
}

function About({ context }) {
  return html`
    <div class="context-about">
      <span class="row">
        <span class="strong">${context.name}</span>${context.source === "project" && html`<${Badge}>Project<//>`}
      </span>
      <span class="small muted">${context.description}</span>
      ${context.problem && html`<span class="small text-warning"><${Prose} text=${context.problem} /></span>`}
    </div>`;
}

function Size({ bundle, otherwise, onOpen }) {
  if (!bundle) return html`<span class="muted">${otherwise}</span>`;
  if (bundle.error) {
    const text = `${bundle.error.message} ${bundle.error.next ?? ""}`;
    return html`<span class="context-about small text-warning"><${Prose} text=${text} /></span>`;
  }
  return html`
    <${Button} size="small" icon="eye" onClick=${() => onOpen(bundle)}>
      <span class="visually-hidden">${`Read ${bundle.name}: `}</span>${plural(bundle.estimatedTokens, "token")}
    <//>`;
}

function Runs({ runs }) {
  if (!runs.length) return html`<span class="muted">None</span>`;
  return html`
    <div class="context-about small">
      ${runs.map(({ count, model, outcome }) => html`
        <span>${plural(count, "run")} with ${model ?? "an unknown model"}: ${outcome ?? "unknown"}</span>`)}
    </div>`;
}

const USE_COLUMNS = [
  { key: "name", header: "Context", cell: (row) => html`<span class="nowrap">${row.name}</span>` },
  { key: "runs", header: "Runs that used it", cell: (row) => html`<${Runs} runs=${row.runs} />` },
  { key: "uses", header: "Uses", align: "end", cell: (row) => formatNumber(row.uses) },
  { key: "bytes", header: "Size in all", align: "end", cell: (row) => formatBytes(row.bytes) },
  { key: "tokens", header: "Tokens in all", align: "end", cell: (row) => formatNumber(row.estimatedTokens) },
];

export function Uses({ usage }) {
  const command = html`<${Command} text="terret context repo-orientation" />`;
  return html`
    <${Card} title="Uses" description="How often each context was given to a run or asked for by name." flush>
      ${usage.length ? html`<${Table} label="Uses" columns=${USE_COLUMNS} rows=${usage} rowKey="name" />` : html`
        <${Empty} icon="context" title="No context has been used here yet" actions=${command}>
          Start a run, or ask for one in a terminal.
        <//>`}
    <//>`;
}
