import { html, formatNumber, spelledOut } from "../../kit.js";

/** Files that an agent named, each with an optional `reason`. Those beyond `limit` are counted. */
export function Paths({ items, limit = 20 }) {
  return html`
    <ul class="run-lines">
      ${items.slice(0, limit).map(({ path, reason }) => html`
        <li class="break"><span class="mono">${spelledOut(path)}</span>${reason && ` (${reason})`}</li>`)}
      ${items.length > limit && html`<li>and ${formatNumber(items.length - limit)} more</li>`}
    </ul>`;
}
