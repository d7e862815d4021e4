// One session as the page knows it. Turns are keyed by id, so hearing of one twice changes nothing.

import { announce, api, openStream, url } from "../../kit.js";
import { History, KEPT_TURNS } from "./history.js";

const REDRAW_MS = 50;
const RETRY_MS = 2000;
const RESEND_WITHIN_MS = 10 * 60 * 1000;
const ANNOUNCED_CHARACTERS = 400;
const ANNOUNCED_ENDS = {
  failed: "The turn failed.",
  cancelled: "The turn was cancelled.",
  interrupted: "The turn was cut off.",
  unsent: "The message was not sent.",
};
const TOO_OLD = { message: "The connection was lost while this was being sent.", next: "Send it again if need be." };

export const isOpen = (turn) => turn.endedAt === null;

const byTime = (a, b) => (a < b ? -1 : Number(a > b));

/** A turn that was cut off takes the last time that was heard before it, so it can tie with the turn before. */
function byEnd(a, b) {
  if (isOpen(a) || isOpen(b)) return isOpen(a) - isOpen(b);
  return byTime(a.endedAt, b.endedAt) || byTime(a.since, b.since);
}

/** Of a very long turn the server may know only the answer, which completes what this page saw of it. */
function partsOf(turn, known) {
  const parts = turn.parts ?? known?.parts ?? [];
  if (!turn.result) return parts;
  const answer = { type: "text", text: turn.result };
  const last = parts.findLastIndex((part) => part.type === "text");
  if (last < 0) return [...parts, answer];
  if (turn.parts) return parts;
  const seen = parts[last].text.trim();
  if (seen.includes(turn.result)) return parts;
  return turn.result.startsWith(seen) ? parts.with(last, answer) : [...parts, answer];
}

function announceEnd(turn) {
  if (turn.state === "succeeded") announce(`The agent replied: ${turn.result.slice(0, ANNOUNCED_CHARACTERS)}`);
  else announce([ANNOUNCED_ENDS[turn.state], turn.failure?.message].filter(Boolean).join(" "));
}

export class Conversation {
  session = null;
  /** The stream's state, and its error if it has failed. */
  link = "connecting";
  error = null;
  synced = false;
  #history;
  #cursor;
  #onChange = null;
  #closeStream;
  #sending = null;
  #redraw = 0;
  #retry = 0;

  constructor(name) {
    this.name = name;
    this.#history = new History(name);
    this.#cursor = this.#history.mark("cursor");
    this.turns = this.#history.turns().sort(byEnd);
  }

  get storageFull() {
    return !this.#history.complete;
  }

  /** Follows the session until the returned function is called. */
  follow(onChange) {
    const saveOpen = () => this.turns.filter(isOpen).forEach((turn) => this.#history.save(turn, []));
    this.#onChange = onChange;
    this.#connect();
    addEventListener("pagehide", saveOpen);
    return () => {
      saveOpen();
      removeEventListener("pagehide", saveOpen);
      this.#onChange = null;
      this.#closeStream();
      clearTimeout(this.#redraw);
      clearTimeout(this.#retry);
    };
  }

  send(prompt, id = crypto.randomUUID()) {
    const turn = { id, origin: "user", prompt, state: "sending", parts: [], result: "", failure: null, endedAt: null };
    this.#put({ ...turn, sentAt: Date.now() });
    this.#sending = this.#deliver(id);
  }

  async cancel(turn) {
    await this.#sending; // a cancel that overtook its message would find no turn
    await api.post(url`/sessions/${this.name}/turns/${turn.id}/cancel`);
  }

  /** Forgets the ended turns on this device. The agent still remembers them. */
  clear() {
    const ended = this.turns.filter((turn) => !isOpen(turn));
    ended.forEach((turn) => this.#history.drop(turn));
    if (ended.length) this.#history.setMark("clearedAt", ended.at(-1).endedAt);
    this.turns = this.turns.filter(isOpen);
    this.#changed();
  }

  #connect() {
    this.#closeStream = openStream(url`/sessions/${this.name}/events`, {
      after: this.#cursor || undefined,
      onEvent: (event) => this.#receive(event),
      onState: (state, error) => {
        if (state === "ended" && this.#onChange) return this.#connect(); // another session has taken its name
        [this.link, this.error] = [state, error];
        return this.#changed();
      },
    });
  }

  #receive({ id, name, data }) {
    if (name === "session") this.#describe(data);
    else if (name === "turn") this.#put(data);
    else if (name === "synced") this.#settle(data.open);
    else if (name === "part" || name === "text") this.#extend(data);
    if (id && id !== this.#cursor) this.#history.setMark("cursor", (this.#cursor = id));
  }

  #describe(session) {
    const known = this.session?.uid ?? this.#history.mark("uid");
    if (known && known !== session.uid) {
      this.#history.erase();
      this.turns = [];
    }
    this.#history.setMark("uid", session.uid);
    this.session = session;
    this.#changed();
  }

  #find(id) {
    return this.turns.find((turn) => turn.id === id);
  }

  #put(told) {
    const known = this.#find(told.id);
    if (!known && !isOpen(told) && told.endedAt <= this.#history.mark("clearedAt")) return;
    const turn = { ...told, parts: partsOf(told, known), since: known?.since ?? this.#cursor };
    if (told.parts === null) turn.failure ??= known?.state === told.state ? known.failure : null;
    const turns = (known ? this.turns.map((one) => (one === known ? turn : one)) : [...this.turns, turn]).sort(byEnd);
    this.#history.save(turn, turns.slice(0, turns.indexOf(turn)));
    turns.splice(0, Math.max(0, turns.length - KEPT_TURNS)).forEach((old) => this.#history.drop(old));
    this.turns = turns;
    if (known && isOpen(known) && !isOpen(turn)) announceEnd(turn);
    else if (turn.state === "running" && known?.state !== "running") announce("The agent is responding.");
    this.#changed();
  }

  #extend({ turn: id, index, part, text }) {
    this.turns = this.turns.map((turn) => {
      if (turn.id !== id || !isOpen(turn)) return turn;
      const parts = [...turn.parts];
      parts[index] = part ?? { type: "text", text: parts[index].text + text };
      return { ...turn, parts };
    });
    this.#redraw ||= setTimeout(() => this.#changed(), REDRAW_MS);
  }

  /** What is open here and not on the server either never arrived, or was cut off with the controller. */
  #settle(open) {
    this.synced = true;
    for (const turn of this.turns.filter((one) => isOpen(one) && !open.includes(one.id))) {
      if (turn.state === "sending") this.#deliver(turn.id);
      else this.#end(turn, "interrupted", null);
    }
    this.#changed();
  }

  #end(turn, state, failure) {
    this.#put({ ...turn, state, failure, endedAt: turn.since ?? "" });
  }

  /** The server takes an id once, so this may be repeated. The stream tells of a turn that was taken. */
  async #deliver(id) {
    const waiting = () => (this.#onChange && this.#find(id)?.state === "sending" ? this.#find(id) : null);
    if (!waiting()) return;
    if (Date.now() - waiting().sentAt > RESEND_WITHIN_MS) return this.#end(waiting(), "unsent", TOO_OLD);
    try {
      const turn = await api.post(url`/sessions/${this.name}/turns`, { id, text: waiting().prompt });
      if (!isOpen(turn) && waiting()) this.#put(turn);
    } catch (error) {
      if (!waiting()) return;
      if (error.status === 0 || error.code === "no-controller") {
        clearTimeout(this.#retry);
        this.#retry = setTimeout(() => this.#deliver(id), RETRY_MS);
      } else {
        this.#end(waiting(), "unsent", { message: error.message, next: error.next });
      }
    }
  }

  #changed() {
    clearTimeout(this.#redraw);
    this.#redraw = 0;
    this.#onChange?.();
  }
}
