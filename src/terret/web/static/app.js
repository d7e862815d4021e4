// Starts the studio, and shows the page that the address names.
import { adoptToken, connection, reachable } from "./lib/api.js";
import { address, match, startRouter } from "./lib/router.js";
import { createStore, useStore } from "./lib/store.js";
import { html, render, useErrorBoundary } from "./lib/view.js";
import { LiveRegions } from "./ui/announce.js";
import { Broken, Frame, Gate, NotFound } from "./ui/frame.js";

const root = document.getElementById("app");
const pages = JSON.parse(root.dataset.pages);
const loaded = new Map();
/** The address whose module has loaded. The page before it stays until then. */
const shown = createStore(null);

async function load(module) {
  if (!loaded.has(module)) loaded.set(module, (await import(`./${module}`)).default);
}

/** A browser never repeats an import that failed, and a server that was upgraded has its files elsewhere. */
async function reloadWhenReachable(place) {
  await reachable();
  if (address.get() === place) location.reload();
}

async function show(place) {
  const { module, params } = match(pages, place.path) ?? {};
  if (module && !loaded.has(module)) await load(module).catch((error) => console.error(error));
  if (address.get() !== place) return;
  if (module && !loaded.has(module) && shown.get()) reloadWhenReachable(place);
  const same = shown.get()?.path === place.path;
  if (shown.get() && !same) scrollTo(0, 0);
  const View = module ? (loaded.get(module) ?? Broken) : NotFound;
  shown.set({ ...place, View, params: same ? shown.get().params : params });
}

function loadAhead(event) {
  const href = event.target.closest?.("a[href^='/']")?.getAttribute("href");
  const module = href && match(pages, href.split(/[?#]/)[0])?.module;
  // A browser remembers an import that failed, so none is risked while the server is away.
  if (module && connection.get() === "online") load(module).catch(() => {});
}

function CurrentPage({ View, params, query }) {
  const [error] = useErrorBoundary((thrown) => console.error(thrown));
  return error ? html`<${Broken} error=${error} />` : html`<${View} params=${params} query=${query} />`;
}

function App() {
  const place = useStore(shown);
  const state = useStore(connection);
  if (state === "locked") return html`<${Gate} />`;
  if (!place) return null;
  return html`
    <${Frame} path=${place.path} offline=${state === "offline"}><${CurrentPage} key=${place.path} ...${place} /><//>
    <${LiveRegions} />
  `;
}

adoptToken();
startRouter("/runs");
address.subscribe(show);
show(address.get());
document.addEventListener("pointerover", loadAhead);
document.addEventListener("focusin", loadAhead);
render(html`<${App} />`, root);
