// Markdown from a model or a skill. Tokens become nodes directly, so no HTML is ever parsed and nothing is fetched.
import { classes, h, html, useMemo } from "../lib/view.js";
import { Lexer } from "../vendor/marked.js";
import { revealed } from "./hidden.js";
import { Code } from "./text.js";

const MAX_CHARACTERS = 100_000;
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", "#39": "'", nbsp: "\u00a0" };
const decoded = (text) => text.replace(/&(amp|lt|gt|quot|apos|#39|nbsp);/g, (_, name) => ENTITIES[name]);

function link(href, content) {
  if (!/^https?:\/\//i.test(href)) return content;
  return html`<a href=${href} title=${href} target="_blank" rel="noopener noreferrer">${content}</a>`;
}

function table({ header, rows, align }) {
  const cells = (tag, row) =>
    row.map((cell, index) => h(tag, { class: align[index] && `align-${align[index]}` }, nodes(cell.tokens)));
  return html`<div class="markdown-table" tabindex="0" role="group" aria-label="Table">
    <table>
      <thead><tr>${cells("th", header)}</tr></thead>
      <tbody>${rows.map((row) => h("tr", null, cells("td", row)))}</tbody>
    </table>
  </div>`;
}

const wrapped = (tag) => (token) => h(tag, null, nodes(token.tokens));

const DRAW = {
  space: () => null,
  def: (token) => html`<p class="muted">${revealed(token.raw)}</p>`,
  paragraph: wrapped("p"),
  blockquote: wrapped("blockquote"),
  strong: wrapped("strong"),
  em: wrapped("em"),
  del: wrapped("del"),
  list_item: wrapped("li"),
  // Not <h1> to <h6>: the outline of the page is not the author's to change.
  heading: (token) => h("p", { class: `markdown-heading depth-${token.depth}` }, nodes(token.tokens)),
  list: (token) => h(token.ordered ? "ol" : "ul", token.ordered ? { start: token.start } : null, nodes(token.items)),
  checkbox: (token) => h("span", { class: "mono" }, token.checked ? "[x] " : "[ ] "),
  code: (token) => h(Code, { text: token.text }),
  codespan: (token) => h("code", null, revealed(token.text)),
  hr: () => h("hr"),
  br: () => h("br"),
  escape: (token) => token.text,
  text: (token) => (token.tokens ? nodes(token.tokens) : revealed(decoded(token.text))),
  html: (token) => h(token.block ? "p" : "span", { class: "pre-wrap" }, revealed(token.raw)),
  link: (token) => link(token.href, token.tokens.length ? nodes(token.tokens) : token.href),
  image: ({ text, href }) => h("span", { class: "muted" }, revealed(`[Image: ${text || "no description"}, ${href}]`)),
  table,
};

const nodes = (tokens) => tokens.map((token) => (DRAW[token.type] ? DRAW[token.type](token) : token.raw));

function draw(text) {
  try {
    if (text.length <= MAX_CHARACTERS) return nodes(Lexer.lex(text, { gfm: true }));
  } catch {
    // Nested too deeply to follow.
  }
  return h(Code, { text, wrap: true, label: "Text" });
}

export function Markdown({ text, class: extra }) {
  const content = useMemo(() => draw(text ?? ""), [text]);
  return html`<div class=${classes("markdown", extra)}>${content}</div>`;
}
