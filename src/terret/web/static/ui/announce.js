// Messages that come and go: to screen readers only, or as a toast.
import { createStore, useStore } from "../lib/store.js";
import { html } from "../lib/view.js";
import { Icon } from "./icons.js";

const SHOWN_MS = 6000;
const KEPT = 3;
const spoken = createStore([]);
const toasts = createStore([]);
let count = 0;

function post(store, message) {
  const entry = { ...message, key: (count += 1) };
  store.set([...store.get(), entry].slice(-KEPT));
  setTimeout(() => store.set(store.get().filter((each) => each !== entry)), SHOWN_MS);
}

export const announce = (text) => post(spoken, { text });

export const toast = (text, { tone = "success" } = {}) => post(toasts, { text, tone });

const ICONS = { success: "success", warning: "warning", danger: "error" };

/** Mounted once and for good, as a live region is only heard if it exists before its text. */
export function LiveRegions() {
  const shown = ({ key, text, tone }) =>
    html`<div key=${key} class="toast tone-${tone}"><${Icon} name=${ICONS[tone] ?? "info"} />${text}</div>`;
  return html`
    <div id="announcer" class="visually-hidden" aria-live="polite">
      ${useStore(spoken).map(({ key, text }) => html`<p key=${key}>${text}</p>`)}
    </div>
    <div class="toasts" aria-live="polite">${useStore(toasts).map(shown)}</div>
  `;
}
