// A chat's latest turns on this device. Storage may be full, damaged or forbidden, and the chat must work regardless.

export const KEPT_TURNS = 200;

const PREFIX = "terret.chat.v1/";

function attempt(action, otherwise = null) {
  try {
    return action();
  } catch {
    return otherwise;
  }
}

const keysUnder = (prefix) => attempt(() => Object.keys(localStorage).filter((key) => key.startsWith(prefix)), []);
const read = (key) => attempt(() => JSON.parse(localStorage.getItem(key)));
const remove = (key) => attempt(() => localStorage.removeItem(key));

function write(key, value) {
  return attempt(() => {
    localStorage.setItem(key, JSON.stringify(value));
    return true;
  }, false);
}

function isTurn(turn) {
  const texts = [turn?.id, turn?.prompt, turn?.state, turn?.result];
  return texts.every((text) => typeof text === "string") && Array.isArray(turn.parts) && turn.parts.every(Boolean);
}

/** Removes what is kept of sessions that no longer exist. */
export function keepOnly(sessions) {
  for (const key of keysUnder(PREFIX)) if (!sessions.includes(key.split("/")[1])) remove(key);
}

/** Each turn has a key of its own, so that saving one is cheap and two tabs do not overwrite each other. */
export class History {
  /** False once a turn did not fit. The next visit then asks the server for all that it still knows. */
  complete = true;

  constructor(session) {
    this.prefix = `${PREFIX}${session}/`;
  }

  /** One of `uid`, `cursor` and `clearedAt`, or "". */
  mark(name) {
    const value = read(this.prefix + name);
    return typeof value === "string" ? value : "";
  }

  setMark(name, value) {
    if (name !== "cursor" || this.complete) write(this.prefix + name, value);
  }

  turns() {
    return keysUnder(`${this.prefix}turn/`).map(read).filter(isTurn);
  }

  /** Where there is no room, those of `older` give way, oldest first. */
  save(turn, older) {
    const key = this.#key(turn);
    for (let next = 0; !write(key, turn); next += 1) {
      this.complete = false;
      remove(`${this.prefix}cursor`);
      while (next < older.length && read(this.#key(older[next])) === null) next += 1;
      if (next >= older.length) return;
      this.drop(older[next]);
    }
  }

  drop(turn) {
    remove(this.#key(turn));
  }

  erase() {
    keysUnder(this.prefix).forEach(remove);
    this.complete = true;
  }

  #key(turn) {
    return `${this.prefix}turn/${turn.id}`;
  }
}
