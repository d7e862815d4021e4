import {
  announce, api, Button, Card, Dialog, Empty, ErrorNotice, html, Loaded, Prose, Skeleton, Status, Table, url,
  useAction, useData, useState,
} from "../../kit.js";
import { Yaml } from "./facts.js";

const isSettling = ({ state, desiredState }) =>
  state === "Starting" || state === (desiredState === "running" ? "Stopped" : "Connected");

function Controls({ session, onChange, onError, onYaml }) {
  const verb = ["Starting", "Connected"].includes(session.state) ? "Stop" : "Resume";
  const act = useAction(async () => {
    onError(null);
    try {
      const { state } = await api.post(url`/sessions/${session.name}/${verb.toLowerCase()}`);
      announce(`${session.name}: ${state}`);
    } catch (error) {
      onError(error);
    }
    await onChange();
  });
  const name = html`<span class="visually-hidden">${` ${session.name}`}</span>`;
  return html`<span class="harness-controls">
    <${Button} size="small" variant="ghost" onClick=${onYaml}>YAML${name}<//>
    <${Button} size="small" icon=${verb === "Stop" ? "stop" : "play"} busy=${act.busy} onClick=${act.run}>
      ${verb}${name}
    <//>
  </span>`;
}

export function State({ session }) {
  const { state, failure } = session;
  const why = failure && html`<${Prose} text=${`${failure.message} ${failure.next}`} />`;
  return html`<${Status} value=${state} />${why && html`<div class="harness-failure small muted">${why}</div>`}`;
}

const NONE = html`<${Empty} icon="chat" title="No sessions" actions=${html`<${Button} href="/agents">See agents<//>`}>
  A session starts when you chat with an agent.
<//>`;

export function Sessions() {
  const result = useData("/sessions", { poll: (sessions) => (sessions?.some(isSettling) ? 500 : 5000) });
  const [error, setError] = useState(null);
  const [shown, setShown] = useState(null);
  const controls = (session) => html`<${Controls} session=${session} onChange=${result.reload} onError=${setError}
    onYaml=${() => setShown(session.name)} />`;
  const agentOf = ({ agent }) =>
    agent ? html`<a class="harness-name" href=${url`/agents/${agent}`}>${agent}</a>` : "None";
  const columns = [
    { key: "name", header: "Session", cell: ({ name }) => html`<span class="harness-name strong">${name}</span>` },
    { key: "state", header: "State", cell: (session) => html`<${State} session=${session} />` },
    { key: "agent", header: "Agent", cell: agentOf },
    { key: "runtime", header: "Runtime", cell: ({ runtime }) => runtime ?? "Default" },
    { key: "repository", header: "Repository", wide: true, hideOnPhone: true },
    { key: "controls", header: "Actions", align: "end", cell: controls },
  ];
  return html`<div class="stack">
    <${ErrorNotice} error=${error} />
    <${Loaded} of=${result} skeleton=${html`<${Skeleton} rows=${4} />`}>
      ${(sessions) => html`<${Card} flush>
        <${Table} label="Sessions" columns=${columns} rows=${sessions} rowKey="name" empty=${NONE} />
      <//>`}
    <//>
    ${shown && html`<${Dialog} title=${shown} wide onClose=${() => setShown(null)}>
      <${Yaml} path=${url`/manifests/HarnessSession/${shown}`} name=${shown} />
    <//>`}
  </div>`;
}
