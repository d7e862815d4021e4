import {
  html, useAction, useData, useId, useState, api, url, toast,
  Button, Checkbox, Dialog, ErrorNotice, Field, Input, Select, Textarea,
} from "../../kit.js";

function policyOptions(policies, current) {
  const names = new Set(["default", ...(policies ?? []).map((policy) => policy.name), current].filter(Boolean));
  const none = { value: "", label: "None: only the built-in runtime" };
  return [...[...names].map((name) => ({ value: name, label: name })), none];
}

function specOf({ model, policyRef, systemPrompt, remembers }, before) {
  return {
    model: model.trim() || null,
    policyRef: policyRef || null,
    systemPrompt: systemPrompt.trim() || null,
    memory: remembers || before.memory ? { ...before.memory, enabled: remembers } : null,
  };
}

/** Makes an Agent, or changes `agent`. `onSaved` is given the stored one. */
export function AgentForm({ agent, onSaved, onClose }) {
  const before = agent?.spec ?? { policyRef: "default" };
  const id = useId();
  const policies = useData("/policies").data;
  const [values, setValues] = useState({
    name: "",
    model: before.model ?? "",
    policyRef: before.policyRef ?? "",
    systemPrompt: before.systemPrompt ?? "",
    remembers: Boolean(before.memory?.enabled),
  });
  const set = (key) => (value) => setValues((now) => ({ ...now, [key]: value }));
  const save = useAction(async () => {
    const spec = specOf(values, before);
    const saved = await (agent
      ? api.patch(url`/agents/${agent.name}`, { spec })
      : api.post("/agents", { name: values.name.trim(), spec }));
    saved.warnings.forEach((warning) => toast(warning, { tone: "warning" }));
    await onSaved(saved);
  });
  const submit = (event) => {
    event.preventDefault();
    save.run();
  };

  const actions = html`
    <${Button} onClick=${onClose}>Cancel<//>
    <${Button} type="submit" form=${id} variant="primary" busy=${save.busy}>${agent ? "Save" : "Create agent"}<//>`;
  return html`
    <${Dialog} title=${agent ? `Edit ${agent.name}` : "New agent"} onClose=${onClose} actions=${actions}>
      <form id=${id} class="stack" onSubmit=${submit}>
        ${!agent && html`
          <${Field} label="Name" hint="Lower-case letters, digits, hyphens and dots.">
            <${Input} value=${values.name} onValue=${set("name")} required autofocus autocapitalize="none" />
          <//>`}
        <${Field} label="Model" optional hint="PROVIDER:NAME. Left empty, it uses your default model.">
          <${Input} mono value=${values.model} onValue=${set("model")} autocapitalize="none" />
        <//>
        <${Field} label="Policy" hint="Decides which runtimes, models, tools and hosts it may use.">
          <${Select} options=${policyOptions(policies, before.policyRef)} value=${values.policyRef}
            onValue=${set("policyRef")} />
        <//>
        <${Field} label="Instructions" optional>
          <${Textarea} rows="3" value=${values.systemPrompt} onValue=${set("systemPrompt")} />
        <//>
        <${Checkbox} label="Keep notes between runs and chats" checked=${values.remembers}
          onValue=${set("remembers")} />
        <${ErrorNotice} error=${save.error} />
      </form>
    <//>`;
}
