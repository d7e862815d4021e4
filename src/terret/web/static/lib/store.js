// A value outside the component tree that components can follow.
import { useLayoutEffect, useReducer } from "./view.js";

export function createStore(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      if (Object.is(value, next)) return;
      value = next;
      for (const listener of [...listeners]) listener(value);
    },
    /** Returns the function that unsubscribes. */
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

export function useStore(store) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  const value = store.get();
  useLayoutEffect(() => {
    if (store.get() !== value) redraw();
    return store.subscribe(redraw);
  }, [store]);
  return value;
}
