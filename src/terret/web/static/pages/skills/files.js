// The files of the version under review. Their text is never rendered as Markdown, which would hide comments.
import {
  Badge, Button, Card, Code, Disclosure, formatBytes, html, Loaded, reveal, Revealed, Skeleton, url, useData, useState,
} from "../../kit.js";
import { useSome } from "./findings.js";
import { shelfOf } from "./states.js";

const ENTRY_FILE = "SKILL.md";

function FileText({ review, path, offset = 0 }) {
  const edits = review.stage === "edited" ? "true" : null;
  const query = { ...shelfOf(review), edits, digest: review.digest, path, offset };
  const piece = useData(url`/skills/${review.name}/file`, { query });
  const [goesOn, setGoesOn] = useState(false);
  const rest = (next) => (goesOn
    ? html`<${FileText} review=${review} path=${path} offset=${next} />`
    : html`<div><${Button} size="small" onClick=${() => setGoesOn(true)}>Show more of this file<//></div>`);
  return html`<${Loaded} of=${piece} skeleton=${html`<${Skeleton} />`}>
    ${({ text, nextOffset }) => html`<div class="stack tight">
      ${text ? html`<pre class="skills-text"><${Revealed} text=${text} /></pre>` : html`<p class="muted">Empty.</p>`}
      ${nextOffset && rest(nextOffset)}
    </div>`}
  <//>`;
}

function File({ review, file }) {
  const summary = html`<span class="row">
    <span class="mono break"><${Revealed} text=${file.path} /></span>
    <span class="small muted">${formatBytes(file.size)}</span>
    ${review.scripts.includes(file.path) && html`<${Badge} tone="warning">Script<//>`}
    ${file.binary && html`<${Badge} tone="warning">Binary, not searched<//>`}
  </span>`;
  return html`<${Disclosure} summary=${summary} open=${file.path === ENTRY_FILE}>
    ${file.binary
      ? html`<p class="muted break">It is not text. Inspect it in ${reveal(review.folder ?? "its source")}.</p>`
      : html`<${FileText} review=${review} path=${file.path} />`}
  <//>`;
}

export function Files({ review }) {
  const entryFirst = review.files.toSorted((a, b) => (b.path === ENTRY_FILE) - (a.path === ENTRY_FILE));
  const [shown, more] = useSome(entryFirst, 50);
  return html`<${Card} title="Files" description="As plain text, with hidden characters spelled out.">
    <div class="stack tight">
      ${shown.map((file) => html`<${File} key=${file.path} review=${review} file=${file} />`)} ${more}
    </div>
  <//>`;
}

export function Definition({ review }) {
  return html`<${Card} title="Definition">
    <${Code} label="Definition" text=${JSON.stringify(review.definition, null, 2)} wrap />
  <//>`;
}
