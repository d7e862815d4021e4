// The address bar as state.
import { withQuery } from "./api.js";
import { createStore } from "./store.js";

const read = () => ({ path: location.pathname, query: Object.fromEntries(new URLSearchParams(location.search)) });

export const address = createStore(read());

export function navigate(href, { replace = false } = {}) {
  const same = new URL(href, location.href).href === location.href;
  history[replace || same ? "replaceState" : "pushState"](null, "", href);
  address.set(read());
}

/** Merges `changes` into the query. An empty value removes its key. */
export function setQuery(changes, { push = false } = {}) {
  navigate(withQuery(location.pathname, { ...read().query, ...changes }), { replace: !push });
}

function parametersOf(pattern, path) {
  const found = new RegExp(`^${pattern.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}/?$`).exec(path);
  if (!found) return null;
  try {
    return Object.fromEntries(Object.entries(found.groups ?? {}).map(([key, part]) => [key, decodeURIComponent(part)]));
  } catch {
    return null; // not valid percent-encoding
  }
}

/** The first of `pages`, a map from patterns such as /runs/{id} to modules, that `path` fits. */
export function match(pages, path) {
  for (const [pattern, module] of Object.entries(pages)) {
    const params = parametersOf(pattern, path);
    if (params) return { module, params };
  }
  return null;
}

function onClick(event) {
  const link = event.target.closest?.("a[href]");
  const modified = event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (!link || modified || event.defaultPrevented) return;
  const href = link.getAttribute("href"); // the property is no string on a link in an SVG
  const own = new URL(href, location.href).origin === location.origin;
  if (!own || href.startsWith("#") || link.hasAttribute("target") || link.hasAttribute("download")) return;
  event.preventDefault();
  navigate(href);
}

export function startRouter(home) {
  if (location.pathname === "/") history.replaceState(null, "", home);
  address.set(read());
  addEventListener("popstate", () => address.set(read()));
  document.addEventListener("click", onClick);
}
