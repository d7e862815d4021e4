// New Run. The task can be typed at once: nothing in the form waits for the server.
import {
  html, useEffect, useId, useLayoutEffect, useRef, useState, useAction, useData, api, navigate, setQuery, url,
  Button, Card, Checkbox, Disclosure, ErrorNotice, Field, Input, Notice, Page, Select, Textarea,
} from "../../kit.js";
import { Outcome, RuntimeList, runtimeOptions, usePreview, useRuntimes } from "./preview.js";

const BLANK = { agent: "", runtime: "", model: "", verify: "", timeout: "", maxCost: "", maxTokens: "" };
const NUMBERS = ["timeout", "maxCost", "maxTokens"];
const VERBATIM = { autocapitalize: "off", spellcheck: false };

export default function NewRun({ query }) {
  const [fields, setFields] = useState({ ...BLANK, agent: query.agent ?? "" });
  const [browser, setBrowser] = useState(false);
  const choices = { ...filled({ ...fields, task: query.task, continue: query.continue }), ...(browser && { browser }) };
  const preview = usePreview(choices);
  const runtimes = useRuntimes(preview);
  const draft = useData(query.retry ? url`/runs/${query.retry}` : null).data?.prompt;
  const bind = (name) => ({ value: fields[name], onValue: (value) => setFields((old) => ({ ...old, [name]: value })) });
  return html`
    <${Page}
      title="New run"
      description="The agent works on a copy, in a sandbox. Your files change only when you apply its patch."
      back=${{ href: "/runs", label: "Runs" }}
    >
      <div class="split">
        <${Card}><${Form} ...${{ bind, choices, setBrowser, preview, runtimes, draft }} /><//>
        <${RuntimeList} runtimes=${runtimes} />
      </div>
    <//>
  `;
}

/** What is left empty is not sent, so the server's defaults fill it. */
function filled(fields) {
  const given = Object.entries(fields).filter(([, value]) => value?.trim());
  const typed = ([name, value]) => [name, NUMBERS.includes(name) ? Number(value) : value.trim()];
  return Object.fromEntries(given.map(typed));
}

function Form({ bind, choices, setBrowser, preview, runtimes, draft }) {
  const outcomeId = useId();
  const composer = useRef();
  const [missing, setMissing] = useState(false);
  const start = useStart(choices, preview);
  const blocked = !preview.stale && (preview.data ? !preview.data.eligible : preview.error.status >= 400);
  const submit = (event) => {
    event.preventDefault();
    const prompt = composer.current.value;
    if (!prompt.trim() && !choices.task) {
      setMissing(true);
      composer.current.focus();
    } else if (!blocked) start.run(prompt);
  };
  const shortcut = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      event.currentTarget.requestSubmit();
    }
  };
  return html`
    <form class="stack" aria-label="New run" onSubmit=${submit} onKeyDown=${shortcut}>
      <${Origin} choices=${choices} />
      <${Composer} inputRef=${composer} draft=${draft} optional=${Boolean(choices.task)} missing=${missing}
        onEdit=${setMissing} />
      <${Selectors} bind=${bind} continues=${Boolean(choices.continue)} runtimes=${runtimes} />
      <${Checkbox} label="Give it a browser" checked=${Boolean(choices.browser)} onValue=${setBrowser}
        hint="Before it acts on a site, a card here asks you." />
      <${Outcome} id=${outcomeId} preview=${preview} />
      <${Limits} bind=${bind} />
      <${ErrorNotice} error=${start.error} />
      <div class="row end">
        <span class="muted small runs-shortcut">Ctrl+Enter</span>
        <${Button} type="submit" variant="primary" icon="play" busy=${start.busy} disabled=${blocked}
          aria-describedby=${outcomeId}>Start run<//>
      </div>
    </form>
  `;
}

/** The form keeps one request id, so pressing Start again after a lost answer finds the run that the first began. */
function useStart(choices, preview) {
  const [requestId] = useState(() => crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const here = useRef(true);
  useEffect(() => () => (here.current = false), []);
  return useAction(async (prompt) => {
    if (preview.stale && !(await api.post("/runs/preview", choices)).eligible) return;
    const { id } = await api.post("/runs", { ...choices, prompt, requestId });
    if (here.current) navigate(url`/runs/${id}`);
  });
}

/** It shows `draft` until something is typed. */
function Composer({ inputRef, draft = "", optional, missing, onEdit }) {
  const [text, setText] = useState(null);
  useLayoutEffect(() => inputRef.current.focus({ preventScroll: true }), []);
  const edit = (value) => {
    setText(value);
    onEdit(false);
  };
  return html`
    <${Field} label="Task" optional=${optional} error=${missing ? "Say what the agent should do." : null}>
      <${Textarea} inputRef=${inputRef} rows="7" value=${text ?? draft} onValue=${edit}
        placeholder=${optional ? "Anything to add to the task" : "Fix the failing test, and say what was wrong"} />
    <//>
  `;
}

function Origin({ choices: { task, continue: earlier } }) {
  const drop = (name, label) => html`
    <${Button} size="small" variant="ghost" icon="x" label=${label} onClick=${() => setQuery({ [name]: null })} />
  `;
  return html`
    ${task &&
    html`<${Notice} tone="info" actions=${drop("task", "Do not use this task")}>
      This run claims task <a href=${url`/tasks?task=${task}`}>${task}</a>, which closes when the patch is applied.
    <//>`}
    ${earlier &&
    html`<${Notice} tone="info" actions=${drop("continue", "Start afresh")}>
      This run continues <a href=${url`/runs/${earlier}`}>${earlier}</a>, and keeps each choice that you leave as it is.
    <//>`}
  `;
}

function Selectors({ bind, continues, runtimes }) {
  const agent = bind("agent");
  const names = new Set([...(useData("/run-choices").data?.agents ?? []), agent.value].filter(Boolean));
  const agents = [
    { value: "", label: continues ? "As before" : "No agent" },
    ...[...names].map((name) => ({ value: name, label: name })),
  ];
  return html`
    <div class="runs-fields">
      <${Field} label="Agent"><${Select} options=${agents} ...${agent} /><//>
      <${Field} label="Runtime"><${Select} options=${runtimeOptions(runtimes)} ...${bind("runtime")} /><//>
      <${Field} label="Model">
        <${Input} placeholder="Default, or provider:name" ...${VERBATIM} ...${bind("model")} />
      <//>
    </div>
  `;
}

function Limits({ bind }) {
  const limit = (name, label, least, step) => html`
    <${Field} label=${label}>
      <${Input} type="number" min=${least} step=${step} placeholder="Default" ...${bind(name)} />
    <//>
  `;
  return html`
    <${Disclosure} summary="Check and limits">
      <div class="stack">
        <${Field} label="Verify command" hint="It must pass afterwards. Left empty, the configured one runs.">
          <${Input} mono placeholder="make test" ...${VERBATIM} ...${bind("verify")} />
        <//>
        <div class="runs-fields">
          ${limit("timeout", "Timeout (seconds)", "1", "any")}
          ${limit("maxCost", "Cost limit (USD)", "0.0001", "any")}
          ${limit("maxTokens", "Token limit", "1", "1")}
        </div>
      </div>
    <//>
  `;
}
