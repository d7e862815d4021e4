// A run's events, folded into what is shown. It stays the same size however long the run is.

const MAX_ENTRIES = 150;
const MAX_TEXT_CHARACTERS = 6000;
const TOOL_STATES = { completed: "done", failed: "failed" };
const NOTES = ["step", "refusal", "notice"];

export class Timeline {
  /** Each is `{key, kind, text}`, and a tool has `id`, `name`, `state` and `seconds` too. Replaced, never changed. */
  entries = [];
  dropped = 0;
  usage = null;
  /** What the run is doing, in a few words. */
  activity = "Preparing a copy of the repository";
  /** The data of the `finished` event, once it came. */
  ending = null;

  add({ id: key, name, data }) {
    if (name === "text") this.#addText(key, data.text);
    else if (name === "tool") this.#updateTool(key, data);
    else if (name === "usage") this.usage = data;
    else if (name === "finished") this.#finish(data);
    else if (NOTES.includes(name)) {
      this.#push({ key, kind: name, text: data.text });
      if (name === "step") this.activity = data.text;
    }
  }

  #push(entry) {
    this.entries.push(entry);
    if (this.entries.length > MAX_ENTRIES) {
      this.entries.shift();
      this.dropped += 1;
    }
  }

  #addText(key, piece) {
    if (this.entries.at(-1)?.kind !== "text") {
      if (!piece.trim()) return;
      this.#push({ key, kind: "text", text: "" });
    }
    const last = this.entries.pop();
    const text = last.text + piece;
    const cut = text.length > MAX_TEXT_CHARACTERS;
    this.entries.push({ ...last, text: cut ? `…${text.slice(1 - MAX_TEXT_CHARACTERS)}` : text });
    this.activity = "The agent is writing";
  }

  #updateTool(key, { id, title, kind, status, at }) {
    // Only a running call can be meant: each step of a workflow may use the same ids again.
    const place = this.entries.findLastIndex((entry) => entry.id === id && entry.state === "running");
    const known = this.entries[place] ?? { key, kind: "tool", id, began: at };
    const state = TOOL_STATES[status] ?? "running";
    const timed = state !== "running" && place >= 0;
    const seconds = timed ? (Date.parse(at) - Date.parse(known.began)) / 1000 : undefined;
    const entry = { ...known, name: kind, text: title, state, seconds };
    if (place >= 0) this.entries[place] = entry;
    else this.#push(entry);
    this.activity = state === "running" ? `Running ${title.slice(0, 120) || "a tool"}` : "Waiting for the model";
  }

  #finish(ending) {
    this.ending = ending;
    this.usage = ending.usage;
    this.activity = `The run has ended: ${ending.phase}`;
    this.entries = this.entries.map((entry) => (entry.state === "running" ? { ...entry, state: "unknown" } : entry));
  }
}
