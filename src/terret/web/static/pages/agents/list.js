import {
  html, useData, useEffect, useState, api, navigate, url, Button, Card, Empty, Loaded, Page, Skeleton, Status, Table,
} from "../../kit.js";
import { AgentForm } from "./form.js";
import { keepOnly } from "./history.js";

const POLL_MS = 3000;

function chatCell({ chat }) {
  if (chat.capable && chat.state) return html`<${Status} value=${chat.state} />`;
  return html`<span class="muted">${chat.capable ? "Not started" : "Runs only"}</span>`;
}

const orMuted = (value, otherwise) => value ?? html`<span class="muted">${otherwise}</span>`;

const COLUMNS = [
  { key: "name", header: "Agent", primary: true },
  { key: "runtime", header: "Runtime", cell: ({ spec }) => spec.runtimeRef ?? "Built-in" },
  { key: "policy", header: "Policy", cell: ({ spec }) => orMuted(spec.policyRef, "None") },
  { key: "model", header: "Model", wide: true, hideOnPhone: true, cell: ({ spec }) => orMuted(spec.model, "Default") },
  { key: "chat", header: "Chat", cell: chatCell },
];

async function openNew(agent) {
  // If the chat cannot start, its page offers to start it and shows why not.
  await api.post(url`/agents/${agent.name}/chat`).catch(() => {});
  navigate(url`/agents/${agent.name}`);
}

export default function AgentList() {
  const starting = (agents) => (agents.some(({ chat }) => chat.state === "Starting") ? POLL_MS : 0);
  const result = useData("/agents", { poll: starting });
  const [creating, setCreating] = useState(false);
  useEffect(() => {
    if (result.data) keepOnly(result.data.map(({ chat }) => chat.session));
  }, [result.data]);

  const create = () => setCreating(true);
  const empty = html`
    <${Empty} icon="agent" title="No agents yet" actions=${html`<${Button} onClick=${create}>Create your first<//>`}>
      An agent gives a name to a model, a runtime and a policy. You can chat with it, and give it runs.
    <//>`;
  return html`
    <${Page} title="Agents" description="Named defaults for chats and runs."
      actions=${html`<${Button} variant="primary" icon="plus" onClick=${create}>New agent<//>`}>
      <${Loaded} of=${result} skeleton=${html`<${Card}><${Skeleton} rows=${5} /><//>`}>
        ${(agents) => html`
          <${Card} flush>
            <${Table} label="Agents" columns=${COLUMNS} rows=${agents} rowKey="name" empty=${empty}
              href=${({ name }) => url`/agents/${name}`} />
          <//>`}
      <//>
      ${creating && html`<${AgentForm} onSaved=${openNew} onClose=${() => setCreating(false)} />`}
    <//>`;
}
