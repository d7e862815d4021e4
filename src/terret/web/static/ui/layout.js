// What a page is laid out with.
import { UNKNOWN } from "../lib/format.js";
import { navigate } from "../lib/router.js";
import { classes, html, useLayoutEffect, useRef, useState } from "../lib/view.js";
import { Icon } from "./icons.js";

let firstPath = null;

/** The root of every page. After a navigation its heading takes the focus, unless the page has placed it. */
export function Page({ title, description, back, badge, actions, class: extra, children }) {
  const heading = useRef();
  const name = typeof title === "string" ? title : null;
  useLayoutEffect(() => {
    document.title = name ? `${name} · Terret` : "Terret";
  }, [name]);
  useLayoutEffect(() => {
    firstPath ??= location.pathname;
    if (firstPath === location.pathname) return; // a fresh document starts at the skip link
    firstPath = "";
    if (!document.activeElement?.closest("main")) heading.current.focus({ preventScroll: true });
  }, []);
  return html`<div class=${classes("page", extra)}>
    <div class="page-header">
      ${back && html`<a class="page-back" href=${back.href}><${Icon} name="chevron-left" />${back.label}</a>`}
      <div class="page-title"><h1 ref=${heading} tabindex="-1">${title}</h1>${badge}</div>
      ${description && html`<div class="page-description">${description}</div>`}
      ${actions && html`<div class="page-actions">${actions}</div>`}
    </div>
    ${children}
  </div>`;
}

function Heading({ title, description, actions, level, class: name }) {
  if (!title && !actions) return null;
  return html`<div class=${name}>
    <div class="grow">
      ${title && html`<${`h${level}`}>${title}<//>`}
      ${description && html`<div class="muted small">${description}</div>`}
    </div>
    ${actions && html`<div class="row">${actions}</div>`}
  </div>`;
}

export function Card({ title, description, actions, footer, flush, level = 2, class: extra, children, ...rest }) {
  return html`<section class=${classes("card", extra)} ...${rest}>
    <${Heading} class="card-header" ...${{ title, description, actions, level }} />
    <div class=${flush ? "card-flush" : "card-body"}>${children}</div>
    ${footer && html`<div class="card-footer">${footer}</div>`}
  </section>`;
}

export function Section({ title, description, actions, level = 2, class: extra, children, ...rest }) {
  return html`<section class=${classes("section", extra)} ...${rest}>
    <${Heading} class="section-header" ...${{ title, description, actions, level }} />
    ${children}
  </section>`;
}

const orUnknown = (value) => value ?? html`<span class="muted">${UNKNOWN}</span>`;

export function Facts({ items, class: extra }) {
  const fact = ({ label, value, hint, mono }) =>
    html`<div class="fact">
      <dt>${label}</dt>
      <dd>
        <div class=${mono ? "mono" : undefined}>${orUnknown(value)}</div>
        ${hint && html`<div class="muted small">${hint}</div>`}
      </dd>
    </div>`;
  return html`<dl class=${classes("facts", extra)}>${items.filter(Boolean).map(fact)}</dl>`;
}

export function Stat({ label, value, hint, class: extra }) {
  return html`<div class=${classes("stat", extra)}>
    <div class="muted small">${label}</div>
    <div class="stat-value">${orUnknown(value)}</div>
    ${hint && html`<div class="muted small">${hint}</div>`}
  </div>`;
}

/** Its children are drawn only while it is open. */
export function Disclosure({ summary, open = false, class: extra, children }) {
  const [shown, setShown] = useState(open);
  const onToggle = (event) => setShown(event.currentTarget.open);
  return html`<details class=${classes("disclosure", extra)} open=${shown} onToggle=${onToggle}>
    <summary><${Icon} name="chevron-right" class="disclosure-arrow" />${summary}</summary>
    ${shown && html`<div class="disclosure-body">${children}</div>`}
  </details>`;
}

function followRow(event, href) {
  const plain = !(event.metaKey || event.ctrlKey || event.shiftKey) && getSelection().isCollapsed;
  if (plain && !event.target.closest("a, button, input, select, label, summary, dialog")) navigate(href);
}

const columnClass = (column) =>
  classes(column.align === "end" && "cell-end", column.wide && "cell-wide", column.hideOnPhone && "hide-on-phone");

function Row({ row, columns, primary, href }) {
  const cell = (column) => {
    const content = column.cell ? column.cell(row) : row[column.key];
    const leads = column === primary;
    const label = !leads && typeof column.header === "string" ? column.header : undefined;
    return html`<td class=${classes(columnClass(column), leads && "cell-primary")} data-label=${label || undefined}>
      ${leads && href ? html`<a href=${href}>${content}</a>` : content}
    </td>`;
  };
  const linked = href && { class: "row-link", onClick: (event) => followRow(event, href) };
  return html`<tr ...${linked}>${columns.map(cell)}</tr>`;
}

export function Table({ label, columns: given, rows, rowKey = "id", href, empty, class: extra }) {
  if (!rows.length && empty) return typeof empty === "string" ? html`<p class="table-empty">${empty}</p>` : empty;
  const columns = given.filter(Boolean);
  const primary = columns.find((column) => column.primary) ?? columns[0];
  const keyOf = typeof rowKey === "function" ? rowKey : (row) => row[rowKey];
  const header = (column) =>
    html`<th scope="col" class=${columnClass(column)}>
      ${column.header || html`<span class="visually-hidden">${column.key}</span>`}
    </th>`;
  const line = (row, index) =>
    html`<${Row} key=${keyOf(row, index) ?? index} href=${href?.(row)} ...${{ row, columns, primary }} />`;
  return html`<div class=${classes("table", extra)}>
    <table aria-label=${label}>
      <thead><tr>${columns.map(header)}</tr></thead>
      <tbody>${rows.map(line)}</tbody>
    </table>
  </div>`;
}
