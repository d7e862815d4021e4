import {
  html, useData, useEffect, useState, api, url, formatBytes, plural, toast,
  Button, Card, Confirm, ErrorNotice, Skeleton, Time,
} from "../../kit.js";

const POLL_MS = 5000;

function Notes({ memory }) {
  if (!memory.notes.length) {
    const text = memory.enabled ? "No notes yet. Ask it to remember something." : "Off. Turn it on under Edit.";
    return html`<p class="muted">${text}</p>`;
  }
  return html`
    <div class="stack tight">
      <p class="muted small">
        ${memory.enabled
          ? `${formatBytes(memory.bytes)} of ${formatBytes(memory.maxBytes)}, given to every run and chat.`
          : "Off, so the agent is not given these notes."}
      </p>
      <ul class="list agent-notes" tabindex="0" aria-label="Notes">
        ${memory.notes.toReversed().map((note) => html`
          <li key=${note.id}>
            <p class="break">${note.text}</p>
            <span class="muted small"><${Time} value=${note.writtenAt} /></span>
          </li>`)}
      </ul>
    </div>`;
}

export function Memory({ agent }) {
  const path = url`/agents/${agent.name}/memory`;
  const enabled = Boolean(agent.spec.memory?.enabled);
  const { data, error, set, reload } = useData(path, { poll: enabled ? POLL_MS : 0 });
  const [clearing, setClearing] = useState(false);
  useEffect(() => void (data && data.enabled !== enabled && reload()), [enabled]);

  async function clear() {
    set(await api.delete(path));
    toast("The memory is cleared.");
  }

  // A damaged memory cannot be read, and can still be cleared.
  const clearable = enabled || data?.notes.length > 0 || error?.code === "damaged-store";
  const action = clearable && html`<${Button} size="small" onClick=${() => setClearing(true)}>Clear memory<//>`;
  return html`
    <${Card} title="Memory" actions=${action}>
      ${data ? html`<${Notes} memory=${data} />` : !error && html`<${Skeleton} rows=${1} />`}
      <${ErrorNotice} error=${error} />
      ${clearing && html`
        <${Confirm} title=${`Clear the memory of ${agent.name}?`} confirmLabel="Clear" tone="danger"
          onConfirm=${clear} onClose=${() => setClearing(false)}>
          <p>This deletes ${data ? plural(data.notes.length, "note") : "its notes"} for good. A live chat keeps what it
            has already been told.</p>
        <//>`}
    <//>`;
}
