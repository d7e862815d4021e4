// Starts the studio, and shows the page that the address names.
import { adoptToken, connection } from "./lib/api.js";
import { address, match, startRouter } from "./lib/router.js";
import { createStore, useStore } from "./lib/store.js";
import { html, render, useErrorBoundary } from "./lib/view.js";
import { LiveRegions } from "./ui/announce.js";
import { Broken, Frame, Gate, NotFound } from "./ui/frame.js";

const root = document.getElementById("app");
const pages = JSON.parse(root.dataset.pages);
/** The address whose module has run. The page before it stays until then. */
const shown = createStore(null);

async function viewOf(module) {
  try {
    return module ? (await import(`./${module}`)).default : NotFound;
  } catch (error) {
    console.error(error);
    return () => html`<${Broken} error=${error} />`;
  }
}

async function show(place) {
  const { module, params } = match(pages, place.path) ?? {};
  const View = await viewOf(module);
  if (address.get() !== place) return;
  const same = shown.get()?.path === place.path;
  if (shown.get() && !same) scrollTo(0, 0);
  shown.set({ ...place, View, params: same ? shown.get().params : params });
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
root.replaceChildren(); // the line that stays if this script is blocked
render(html`<${App} />`, root);
