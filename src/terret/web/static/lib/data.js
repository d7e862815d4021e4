// Hooks that read from the API, and that act on it.
import { api, connection, withQuery } from "./api.js";
import { useCallback, useLayoutEffect, useRef, useState } from "./view.js";

/** Keeps one address loaded until `stop`: again after each poll, and when the server or the tab comes back. */
function watch(address, nextPollMs, onResult) {
  let request, timer, data, due, stopped;
  const schedule = () => {
    const ms = nextPollMs(data);
    if (ms) timer = setTimeout(() => (document.hidden ? (due = true) : load()), ms);
  };
  const cancel = () => {
    clearTimeout(timer);
    request?.abort();
    due = false;
  };
  async function load() {
    cancel();
    if (stopped) return;
    const { signal } = (request = new AbortController());
    const result = await api.get(address, { signal }).then(
      (loaded) => ({ data: loaded, error: null }),
      // What was shown stays while the server is away, as the page says so already.
      (error) => (error.code === "offline" && data !== undefined ? { data, error: null } : { data, error }),
    );
    if (signal.aborted) return;
    data = result.data;
    onResult(result);
    schedule();
  }
  const onVisible = () => due && !document.hidden && load();
  const unsubscribe = connection.subscribe((state) => state === "online" && load());
  document.addEventListener("visibilitychange", onVisible);
  load();
  return {
    load,
    set(next) {
      if (stopped) return;
      cancel(); // an answer that is under way is older than this
      data = typeof next === "function" ? next(data) : next;
      onResult({ data, error: null });
      schedule();
    },
    stop() {
      stopped = true;
      cancel();
      unsubscribe();
      document.removeEventListener("visibilitychange", onVisible);
    },
  };
}

/**
 * Loads `path`, unless it is null. `poll` is in milliseconds, or a function from the data to them.
 * With `keep`, the last data stays while another address loads.
 */
export function useData(path, { query, poll, keep = false } = {}) {
  const address = path ? withQuery(path, query) : null;
  const [result, setResult] = useState({ address: null, error: null });
  const watcher = useRef();
  const latestPoll = useRef();
  latestPoll.current = poll;
  // A layout effect, so that the request leaves before the first paint and not after it.
  useLayoutEffect(() => {
    if (!address) return undefined;
    const nextPollMs = (data) => {
      const every = latestPoll.current;
      return typeof every === "function" ? data !== undefined && every(data) : every;
    };
    watcher.current = watch(address, nextPollMs, (loaded) => setResult({ address, ...loaded }));
    return watcher.current.stop;
  }, [address]);
  const current = result.address === address;
  return {
    data: (current || keep ? result.data : null) ?? null,
    error: current ? result.error : null,
    loading: Boolean(address) && !current,
    reload: useCallback(async () => watcher.current?.load(), []),
    set: useCallback((data) => watcher.current?.set(data), []),
  };
}

/** `run` resolves to what `action` returns, or to undefined if it threw or is under way already. */
export function useAction(action) {
  const [state, setState] = useState({ busy: false, error: null });
  const latest = useRef({ busy: false }).current;
  latest.action = action;
  const run = useCallback(async (...values) => {
    if (latest.busy) return undefined;
    latest.busy = true;
    setState({ busy: true, error: null });
    let error = null;
    try {
      return await latest.action(...values);
    } catch (thrown) {
      error = thrown;
      return undefined;
    } finally {
      latest.busy = false;
      setState({ busy: false, error });
    }
  }, []);
  return { ...state, run, clear: useCallback(() => setState((old) => ({ ...old, error: null })), []) };
}
