import { html, Button, formatNumber, plural, setQuery } from "../kit.js";

const LAST_PAGE = 1_000_000;

/** Where the address's `page` starts. Anything but a page's number counts as the first. */
export function offsetOf(page, size) {
  return (Math.min(Math.max(Number.parseInt(page, 10) || 1, 1), LAST_PAGE) - 1) * size;
}

/** Turns the address's `page`. It goes round at either end, so that no button is disabled under the focus. */
export function Pager({ noun, offset, size, total }) {
  if (total <= size) return null;
  const pages = Math.ceil(total / size);
  const turn = (by) => setQuery({ page: ((offset / size + by + pages) % pages) + 1 });
  const range = `${formatNumber(offset + 1)} to ${formatNumber(Math.min(offset + size, total))}`;
  return html`
    <div class="row">
      <span class="small muted numeric" role="status">${range} of ${plural(total, noun)}</span>
      <${Button} size="small" icon="chevron-left" label="Previous page" onClick=${() => turn(-1)} />
      <${Button} size="small" icon="chevron-right" label="Next page" onClick=${() => turn(1)} />
    </div>`;
}
