// Server-sent events, read with fetch because EventSource cannot send the token.
import { ApiError, connection, send } from "./api.js";
import { useLayoutEffect, useRef, useState } from "./view.js";

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5000;
// The server sends a heartbeat every ten seconds, so a longer silence is a connection that died unnoticed.
const SILENCE_MS = 35_000;
const SLICE_MS = 12;

function parse(frame) {
  const event = { id: null, name: "message", data: undefined };
  for (const line of frame.split("\n")) {
    if (line.startsWith("id: ")) event.id = line.slice(4);
    else if (line.startsWith("event: ")) event.name = line.slice(7);
    else if (line.startsWith("data: ")) event.data = JSON.parse(line.slice(6));
  }
  return event;
}

/** Yields whole events only: one that a dropped connection cut short is sent again. */
async function* eventsOf(response, onBytes) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    onBytes();
    const frames = (rest + chunk.value).split("\n\n");
    rest = frames.pop();
    let began = performance.now();
    for (const frame of frames) {
      const event = parse(frame);
      if (event.data !== undefined) yield event;
      if (performance.now() - began < SLICE_MS) continue;
      await new Promise((resolve) => setTimeout(resolve)); // a long replay must not freeze the page
      began = performance.now();
    }
  }
}

const isCount = (id) => /^\d+$/.test(id ?? "");
const isRepeat = (id, last) => isCount(id) && isCount(last) && Number(id) <= Number(last);
const isFinal = (error) => error instanceof ApiError && error.status >= 400 && error.status < 500;

/** Resolves after `ms`, or sooner if the server or the tab is back or the stream is closed. */
function pause(ms, signal) {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      unsubscribe();
      signal.removeEventListener("abort", finish);
      document.removeEventListener("visibilitychange", finish);
      resolve();
    };
    const timer = setTimeout(finish, ms);
    const unsubscribe = connection.subscribe((state) => state === "online" && finish());
    signal.addEventListener("abort", finish);
    document.addEventListener("visibilitychange", finish);
  });
}

class Stream {
  closer = new AbortController();
  retryMs = FIRST_RETRY_MS;

  constructor(path, { onEvent, onState, after }) {
    Object.assign(this, { path, onEvent, onState, last: after === undefined || after === null ? null : `${after}` });
  }

  report(state, error = null) {
    if (!this.closer.signal.aborted) this.onState?.(state, error);
  }

  async follow() {
    this.report("connecting");
    while (!this.closer.signal.aborted) {
      try {
        if (!document.hidden && (await this.readOnce())) return;
      } catch (error) {
        if (isFinal(error)) return this.report("failed", error);
      }
      if (this.closer.signal.aborted) return;
      if (!document.hidden) this.report("reconnecting");
      await pause(this.retryMs, this.closer.signal);
      this.retryMs = Math.min(this.retryMs * 2, LAST_RETRY_MS);
    }
  }

  /** Reads one connection, and resolves to whether the stream is over. */
  async readOnce() {
    const attempt = new AbortController();
    const abort = () => attempt.abort();
    let watchdog;
    const stillAlive = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(abort, SILENCE_MS);
    };
    this.closer.signal.addEventListener("abort", abort);
    // A browser opens six connections to a server, so six tabs with a stream each would stall the rest.
    document.addEventListener("visibilitychange", abort, { signal: attempt.signal });
    stillAlive();
    try {
      const headers = this.last === null ? {} : { "Last-Event-ID": this.last };
      const response = await send("GET", this.path, { headers, signal: attempt.signal });
      this.report("open");
      for await (const event of eventsOf(response, stillAlive)) {
        if (this.closer.signal.aborted || this.take(event)) return true;
      }
      return false;
    } finally {
      clearTimeout(watchdog);
      this.closer.signal.removeEventListener("abort", abort);
      abort();
    }
  }

  /** Returns whether the event was the last. */
  take(event) {
    if (event.name === "end" || event.name === "failure") {
      if (event.name === "end") this.report("ended");
      else this.report("failed", new ApiError(200, event.data.error));
      return true;
    }
    if (isRepeat(event.id, this.last)) return false;
    this.last = event.id ?? this.last;
    if (event.id !== null) this.retryMs = FIRST_RETRY_MS;
    try {
      this.onEvent(event);
    } catch (error) {
      reportError(error); // a page's bug, which reconnecting would hide
    }
    return false;
  }
}

/** Follows a stream until it ends, resuming after the last id whenever it drops. Returns the function to close it. */
export function openStream(path, options) {
  const stream = new Stream(path, options);
  stream.follow();
  return () => stream.closer.abort();
}

/** `openStream` for as long as the component shows `path`. */
export function useStream(path, onEvent) {
  const [status, setStatus] = useState({ path: null });
  const latest = useRef();
  latest.current = onEvent;
  useLayoutEffect(() => {
    if (!path) return undefined;
    const onState = (state, error) => setStatus({ path, state, error });
    return openStream(path, { onState, onEvent: (event) => latest.current(event) });
  }, [path]);
  if (path && status.path === path) return { state: status.state, error: status.error };
  return { state: path ? "connecting" : "idle", error: null };
}
