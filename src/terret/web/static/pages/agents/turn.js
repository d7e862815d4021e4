import { html, useMemo, sentence, Button, Icon, Notice, Prose, ToolCall } from "../../kit.js";
import { Markdown } from "../../ui/markdown.js";
import { isOpen } from "./conversation.js";

const PROGRESS = { sending: "Sending", queued: "Waiting for its turn", running: "Responding" };
const ENDINGS = {
  cancelled: "Cancelled. Its changes so far are kept.",
  interrupted: "Cut off when the controller ended. Its changes so far are kept.",
};

function toolState(part, turn) {
  if (part.status === "completed") return "done";
  if (part.status === "failed") return "failed";
  return isOpen(turn) ? "running" : "unknown"; // nobody heard how it ended
}

function Part({ part, turn }) {
  const state = part.type === "tool" && toolState(part, turn);
  return useMemo(() => {
    if (part.type === "text") return html`<${Markdown} text=${part.text} />`;
    if (state) return html`<${ToolCall} name=${sentence(part.kind)} input=${part.title} state=${state} />`;
    return html`<${Notice} tone=${part.type === "notice" ? "neutral" : "warning"}><${Prose} text=${part.text} /><//>`;
  }, [part, state]);
}

function Ending({ turn, onResend }) {
  if (isOpen(turn)) {
    return html`<p class="chat-progress"><${Icon} name="spinner" /> ${PROGRESS[turn.state]}</p>`;
  }
  if (turn.state === "failed" || turn.state === "unsent") {
    const unsent = turn.state === "unsent";
    const again = unsent && html`<${Button} size="small" onClick=${() => onResend(turn)}>Send again<//>`;
    return html`
      <${Notice} tone="danger" title=${unsent ? "Not sent" : "The turn failed"} actions=${again}>
        <${Prose} text=${turn.failure ? `${turn.failure.message} ${turn.failure.next}` : "Send another message."} />
      <//>`;
  }
  if (ENDINGS[turn.state]) return html`<p class="chat-progress"><${Icon} name="ban" /> ${ENDINGS[turn.state]}</p>`;
  return turn.parts.length ? null : html`<p class="chat-progress">It finished without a reply.</p>`;
}

function Prompt({ turn }) {
  if (turn.origin === "jobs") {
    return html`<p class="chat-progress"><${Icon} name="terminal" /> A background job ended.</p>`;
  }
  return html`<p class="chat-prompt"><span class="visually-hidden">You: </span>${turn.prompt}</p>`;
}

/** Drawn again only when the turn itself changes. */
export function Turn({ turn, onResend }) {
  return useMemo(
    () => html`
      <li class="turn" data-state=${turn.state}>
        <${Prompt} turn=${turn} />
        <div class="chat-reply">
          <span class="chat-avatar"><${Icon} name="agent" label="Agent" /></span>
          <div class="chat-parts">
            ${turn.parts.map((part) => html`<${Part} part=${part} turn=${turn} />`)}
            <${Ending} turn=${turn} onResend=${onResend} />
          </div>
        </div>
      </li>`,
    [turn],
  );
}
