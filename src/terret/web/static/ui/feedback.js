// How things stand: badges, notices, and the loading, empty and error states.
import { sentence } from "../lib/format.js";
import { classes, html } from "../lib/view.js";
import { Button } from "./controls.js";
import { Icon } from "./icons.js";
import { Prose } from "./text.js";

export function Badge({ tone = "neutral", icon, class: extra, children, ...rest }) {
  return html`<span class=${classes("badge", `tone-${tone}`, extra)} ...${rest}>
    ${icon && html`<${Icon} name=${icon} />`}${children}
  </span>`;
}

const STATES = [
  ["success", "success", "succeeded ready connected done passed applied approved trusted metered completed"],
  ["danger", "error", "failed error rejected denied"],
  ["info", "spinner", "running starting connecting reconnecting responding stopping"],
  ["neutral", "clock", "pending queued waiting"],
  ["neutral", "ban", "cancelled skipped discarded"],
  ["neutral", "stop", "stopped"],
  ["warning", "warning", "blocked held unavailable unready not-ready interrupted"],
].flatMap(([tone, icon, names]) => names.split(" ").map((name) => [name, { tone, icon }]));
const LOOKS = new Map(STATES);

export function Status({ value, label, ...rest }) {
  const look = LOOKS.get(value?.toLowerCase()) ?? { icon: "circle" };
  return html`<${Badge} ...${look} ...${rest}>${label ?? sentence(value)}<//>`;
}

const NOTICE_ICONS = { success: "success", warning: "warning", danger: "error" };

export function Notice({ tone = "info", icon, title, actions, live, class: extra, children, ...rest }) {
  const role = live ? (tone === "danger" ? "alert" : "status") : undefined;
  return html`<div class=${classes("notice", `tone-${tone}`, extra)} role=${role} ...${rest}>
    <${Icon} name=${icon ?? NOTICE_ICONS[tone] ?? "info"} />
    <div class="notice-text">
      ${title && html`<div class="strong">${title}</div>`}${children && html`<div>${children}</div>`}
    </div>
    ${actions && html`<div class="row">${actions}</div>`}
  </div>`;
}

export function ErrorNotice({ error, ...rest }) {
  if (!error) return null;
  return html`<${Notice} tone="danger" live title=${html`<${Prose} text=${error.message} />`} ...${rest}>
    ${error.next && html`<${Prose} text=${error.next} />`}
  <//>`;
}

export function Skeleton({ rows = 3, class: extra }) {
  return html`<div class=${classes("skeleton", extra)} role="status" aria-busy="true" aria-label="Loading">
    ${Array.from({ length: rows }, () => html`<div class="skeleton-row" />`)}
  </div>`;
}

export function Empty({ icon = "circle", title, actions, class: extra, children, ...rest }) {
  return html`<div class=${classes("empty", extra)} ...${rest}>
    <span class="empty-icon"><${Icon} name=${icon} /></span>
    <div class="empty-title">${title}</div>
    ${children && html`<div class="empty-text">${children}</div>`}
    ${actions && html`<div class="row">${actions}</div>`}
  </div>`;
}

export function ErrorState({ error, onRetry, class: extra }) {
  const missing = error.status === 404;
  return html`<${Empty}
    class=${classes(!missing && "empty-error", extra)}
    role="alert"
    icon=${missing ? "search" : error.code === "offline" ? "offline" : "warning"}
    title=${html`<${Prose} text=${error.message} />`}
    actions=${onRetry && html`<${Button} icon="refresh" onClick=${() => onRetry()}>Retry<//>`}
  >
    ${error.next && html`<${Prose} text=${error.next} />`}
  <//>`;
}

// A component of its own, so that the function may use hooks and the skeleton's nodes are never reused for content.
const Content = ({ draw, data }) => draw(data);

/** Draws a result of `useData`. Its child is a function of the data. */
export function Loaded({ of: { data, error, reload }, skeleton, children }) {
  if (data === null || data === undefined) {
    return error ? html`<${ErrorState} error=${error} onRetry=${reload} />` : (skeleton ?? html`<${Skeleton} />`);
  }
  const retry = error && html`<${Button} size="small" onClick=${() => reload()}>Retry<//>`;
  const draw = [children].flat().find((child) => typeof child === "function");
  return html`<${ErrorNotice} error=${error} actions=${retry} /><${Content} draw=${draw} data=${data} />`;
}

export function Meter({ value, max, label, tone = "accent", class: extra }) {
  const known = Number.isFinite(value) && max > 0;
  const meaning = known
    ? { role: "meter", "aria-valuemin": 0, "aria-valuemax": Math.max(max, value), "aria-valuenow": value }
    : { role: "img" };
  return html`<div class=${classes("meter", `tone-${tone}`, extra)} aria-label=${label} ...${meaning}>
    ${known && html`<div style=${{ width: `${Math.min(100, (100 * value) / max)}%` }} />`}
  </div>`;
}
