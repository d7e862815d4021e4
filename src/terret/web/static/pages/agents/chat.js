import {
  html, useEffect, useLayoutEffect, useMemo, useReducer, useRef, useState, useAction, api, url, withQuery,
  formatCompact, formatCost, Button, Confirm, Empty, ErrorNotice, ErrorState, Notice, Prose, Skeleton, Status,
} from "../../kit.js";
import { Changes } from "../run/changes.js";
import { Composer } from "./composer.js";
import { Conversation, isOpen } from "./conversation.js";
import { KEPT_TURNS } from "./history.js";
import { Log } from "./log.js";

const CLOSED = {
  Starting: "The session is starting",
  Stopped: "Resume the chat to send a message",
  Failed: "The session could not start",
};
/** While the stream is down, the last state that it told may no longer be true. */
const UNLINKED = { reconnecting: "Reconnecting", failed: "Unavailable" };

export const newRunAddress = (name) => withQuery("/runs/new", { agent: name });

/** The same box in every state, so that nothing around it moves. */
export function ChatFrame({ status, actions, children }) {
  return html`
    <section class="chat" aria-labelledby="chat-title">
      <header class="chat-header">
        <h2 id="chat-title">Chat</h2>
        <span class="chat-state" role="status">${status && html`<${Status} value=${status} />`}</span>
        <div class="chat-actions">${actions}</div>
      </header>
      ${children}
    </section>`;
}

/** `onSession` is called when the Agent's session was made, or is found to be gone. */
export function Chat({ agent, onSession }) {
  const wantsFocus = useRef(false);
  const start = useAction(async () => {
    await api.post(url`/agents/${agent.name}/chat`);
    wantsFocus.current = true;
    await onSession();
  });
  const { capable, reason, session } = agent.chat;
  if (capable && session) {
    return html`<${LiveChat} key=${session} agent=${agent} wantsFocus=${wantsFocus} onSession=${onSession} />`;
  }
  const action = capable
    ? html`<${Button} variant="primary" icon="chat" busy=${start.busy} onClick=${start.run}>Start chat<//>`
    : html`<${Button} variant="primary" icon="play" href=${newRunAddress(agent.name)}>New run<//>`;
  return html`
    <${ChatFrame}>
      <div class="chat-blank">
        <${Empty} icon="chat" title=${capable ? `Talk with ${agent.name}` : "This agent cannot chat"} actions=${action}>
          ${capable
            ? "It works in a sandbox, on a copy of the repository. Your files change only when you apply its work."
            : `${reason} Give it a task as a run, or choose another runtime below.`}
        <//>
        <${ErrorNotice} error=${start.error} />
      </div>
    <//>`;
}

function useConversation(name, attempt) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  const conversation = useMemo(() => new Conversation(name), [name, attempt]);
  useLayoutEffect(() => conversation.follow(redraw), [conversation]);
  return conversation;
}

function LiveChat({ agent, wantsFocus, onSession }) {
  const name = agent.chat.session;
  const [attempt, setAttempt] = useState(0);
  const [reviewing, setReviewing] = useState(false);
  const [clearing, setClearing] = useState(false);
  const conversation = useConversation(name, attempt);
  const input = useRef(null);
  const { session, turns, link } = conversation;
  const state = session?.state ?? agent.chat.state;
  const live = state === "Connected" || state === "Starting";
  const open = turns.find(isOpen);
  const closed = link === "failed" ? "The session cannot be reached" : CLOSED[state];

  const toggle = useAction(async () => {
    wantsFocus.current = !live;
    await api.post(url`/sessions/${name}/${live ? "stop" : "resume"}`);
  });
  const cancel = useAction(() => conversation.cancel(open));
  // A session that starts again, as after a change to its Agent, disables the box that is being typed in.
  const typing = useRef(false);
  if (closed && input.current && document.activeElement === input.current) typing.current = true;
  useEffect(() => {
    const dropped = typing.current && document.activeElement === document.body;
    if (!closed && (wantsFocus.current || dropped)) input.current.focus();
    if (!closed) wantsFocus.current = typing.current = false;
  }, [closed]);

  const retry = () => Promise.resolve(onSession()).then(() => setAttempt(attempt + 1));
  const actions = html`
    <${Button} size="small" variant="ghost" icon="trash" label="Clear history on this device"
      onClick=${() => setClearing(true)} />
    <${Button} size="small" icon="diff" aria-expanded=${reviewing} onClick=${() => setReviewing(!reviewing)}>Changes<//>
    <${Button} size="small" icon=${live ? "stop" : "play"} busy=${toggle.busy} onClick=${toggle.run}>
      ${live ? "Stop session" : "Resume chat"}
    <//>`;
  return html`
    <${ChatFrame} status=${UNLINKED[link] ?? state} actions=${actions}>
      <${Log} turns=${turns} onResend=${(turn) => conversation.send(turn.prompt, turn.id)}>
        ${link === "failed"
          ? html`<${ErrorState} error=${conversation.error} onRetry=${retry} />`
          : html`<${Situation} conversation=${conversation} state=${state} />`}
        <${ErrorNotice} error=${toggle.error ?? cancel.error} />
      <//>
      <${Composer} agent=${agent.name} closed=${closed} inputRef=${input} onCancel=${open && cancel.run}
        onSend=${(text) => conversation.send(text)} />
      <p class="chat-footer muted small">
        <span class="truncate">${summary(conversation)}</span>
        ${session && html`<span class="truncate" title=${session.repository}>On a copy of ${folderOf(session)}</span>`}
      </p>
    <//>
    ${reviewing && html`<${Review} name=${name} version=${turns.findLast((turn) => !isOpen(turn))?.id} />`}
    ${clearing && html`
      <${Confirm} title="Clear this chat's history?" confirmLabel="Clear history" tone="danger"
        onConfirm=${async () => conversation.clear()} onClose=${() => setClearing(false)}>
        <p>This browser keeps the latest ${KEPT_TURNS} turns, and will forget them. The agent still remembers the
          conversation, and its changes stay.</p>
      <//>`}`;
}

function Review({ name, version }) {
  const box = useRef(null);
  useEffect(() => void box.current.scrollIntoView({ block: "nearest" }), []);
  return html`<div ref=${box}><${Changes} key=${version} id=${name} /></div>`;
}

function Situation({ conversation: { session, turns, synced }, state }) {
  if (state === "Failed" && session?.failure) {
    return html`
      <${Notice} tone="danger" title="The session could not start">
        <${Prose} text=${`${session.failure.message} ${session.failure.next}`} />
      <//>`;
  }
  if (turns.length) return null;
  if (!synced) return html`<${Skeleton} rows=${3} />`;
  const [title, text] = {
    Starting: ["Starting the session", "The agent is getting a sandbox and its own copy of the repository."],
    Stopped: ["The session is stopped", "Its conversation and changes are kept. Resume the chat to go on."],
  }[state] ?? ["No messages yet", "Ask about the code, or describe a change. You review its work before applying it."];
  return html`<div class="chat-blank"><${Empty} icon="chat" title=${title}>${text}<//></div>`;
}

const folderOf = ({ repository }) => repository.split("/").at(-1);

function summary({ session, storageFull }) {
  if (storageFull) return "This browser's storage is full, so it keeps fewer turns.";
  if (!session?.runtime) return "";
  const { state, inputTokens, outputTokens, costUsd } = session.usage;
  const counted = state === "metered" && inputTokens !== null && outputTokens !== null;
  const gap = state === "unmetered-exception" ? "Unmetered" : "Usage unavailable";
  const usage = counted ? `${formatCompact(inputTokens + outputTokens)} tokens` : gap;
  const cost = counted && costUsd !== null && formatCost(costUsd);
  return [usage, cost, `${session.runtime} on ${session.model}`].filter(Boolean).join(" · ");
}
