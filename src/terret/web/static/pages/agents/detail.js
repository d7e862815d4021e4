import { html, useData, useState, url, Button, Card, ErrorState, Facts, Page, Skeleton } from "../../kit.js";
import { Chat, ChatFrame, newRunAddress } from "./chat.js";
import { AgentForm } from "./form.js";
import { Memory } from "./memory.js";
import { RuntimeCard } from "./runtime.js";

const BACK = { href: "/agents", label: "Agents" };

function Settings({ spec }) {
  const instructions = spec.systemPrompt && html`<span class="agent-instructions">${spec.systemPrompt}</span>`;
  const items = [
    spec.displayName && { label: "Known as", value: spec.displayName },
    { label: "Runtime", value: html`<a href="#runtime">${spec.runtimeRef ?? "Built-in"}</a>` },
    { label: "Model", value: spec.model ?? "Your default", mono: Boolean(spec.model) },
    { label: "Policy", value: spec.policyRef ?? "None" },
    instructions && { label: "Instructions", value: instructions },
  ];
  return html`<${Card} title="Settings"><${Facts} items=${items} /><//>`;
}

function Content({ agent, result }) {
  return html`
    <div class="split">
      <div class="stack agent-main"><${Chat} agent=${agent} onSession=${result.reload} /></div>
      <div class="stack"><${Settings} spec=${agent.spec} /><${Memory} agent=${agent} /></div>
    </div>
    <${RuntimeCard} agent=${agent} onSaved=${result.set} />`;
}

function Loading() {
  return html`
    <div class="split">
      <div class="stack agent-main"><${ChatFrame}><div class="chat-log"><${Skeleton} rows=${3} /></div><//></div>
      <div class="stack"><${Card} title="Settings"><${Skeleton} rows=${3} /><//></div>
    </div>`;
}

export default function AgentDetail({ params: { name } }) {
  const result = useData(url`/agents/${name}`);
  const [editing, setEditing] = useState(false);
  const agent = result.data;
  const saved = (stored) => {
    result.set(stored);
    setEditing(false);
  };
  const actions = (agent || !result.error) && html`
    <${Button} icon="edit" disabled=${!agent} onClick=${() => setEditing(true)}>Edit<//>
    <${Button} icon="play" href=${newRunAddress(name)}>New run<//>`;
  const missing = result.error ? html`<${ErrorState} error=${result.error} onRetry=${result.reload} />` : null;
  return html`
    <${Page} title=${name} back=${BACK} actions=${actions}>
      ${agent ? html`<${Content} agent=${agent} result=${result} />` : missing ?? html`<${Loading} />`}
      ${editing && html`<${AgentForm} agent=${agent} onSaved=${saved} onClose=${() => setEditing(false)} />`}
    <//>`;
}
