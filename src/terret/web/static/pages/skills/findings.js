// What the review's patterns found, and what a new version changes.
import { Badge, Button, Card, html, Notice, plural, Revealed, useState } from "../../kit.js";
import { Diff } from "../../ui/diff.js";

const KINDS = [
  { key: "grants", fresh: "newGrants", title: "Tool grants", noun: "tool grant", tone: "warning" },
  { key: "risks", fresh: "newRisks", title: "Risky commands", noun: "risky command", tone: "danger" },
  { key: "invisible", fresh: "newInvisible", title: "Hidden text", noun: "hidden passage", tone: "danger" },
  { key: "scripts", fresh: "newScripts", title: "Scripts", noun: "script", tone: "warning" },
  { key: "urls", fresh: "newUrls", title: "URLs", noun: "URL", tone: "neutral" },
];

/** The first of many items, and a button for the next. */
export function useSome(items, step) {
  const [count, setCount] = useState(step);
  const more = items.length > count && html`<div>
    <${Button} size="small" onClick=${() => setCount(count + step)}>Show more (${items.length - count} left)<//>
  </div>`;
  return [items.slice(0, count), more];
}

function Sighting({ found, isNew }) {
  const mark = isNew && html` <${Badge} tone="info">New<//>`;
  if (typeof found === "string") {
    return html`<li><span class="mono small break"><${Revealed} text=${found} /></span>${mark}</li>`;
  }
  return html`<li>
    <div class="row between">
      <span class="break"><${Revealed} text=${found.what} />${mark}</span>
      <span class="mono small muted break"><${Revealed} text=${found.file} />:${found.line}</span>
    </div>
    <div class="mono small break"><${Revealed} text=${found.text} /></div>
  </li>`;
}

/** `fresh` are those of `items` that the locked version lacks. They come first. */
function Group({ title, tone = "neutral", items, fresh = [] }) {
  const known = new Set(fresh.map((found) => JSON.stringify(found)));
  const [shown, more] = useSome([...fresh, ...items.filter((found) => !known.has(JSON.stringify(found)))], 10);
  return items.length > 0 && html`<div class="stack tight">
    <h3 class="row skills-heading">${title} <${Badge} tone=${tone}>${items.length}<//></h3>
    <ul class="skills-findings">
      ${shown.map((found, at) => html`<${Sighting} found=${found} isNew=${at < fresh.length} />`)}
    </ul>
    ${more}
  </div>`;
}

export function Tally({ review }) {
  const found = KINDS.filter(({ key }) => review[key].length);
  const binary = review.files.filter((file) => file.binary).length;
  return html`<span class="row">
    ${found.map(({ key, noun, tone }) => html`<${Badge} tone=${tone}>${plural(review[key].length, noun)}<//>`)}
    ${!found.length && html`<span>No known pattern matched</span>`}
    ${binary > 0 && html`<${Badge} tone="warning">${plural(binary, "binary file")}, not searched<//>`}
  </span>`;
}

/** What the review could not see, and what trust would not cover. */
export function Warnings({ review }) {
  const [shown, more] = useSome(review.warnings, 3);
  return html`${shown.map((warning) => html`<${Notice} tone="warning"><${Revealed} text=${warning} /><//>`)}${more}`;
}

export function Findings({ review }) {
  const absent = KINDS.filter(({ key }) => !review[key].length).map(({ noun }) => `${noun}s`);
  return html`<${Card} title="Findings" description=${review.notice}>
    <div class="stack">
      <${Warnings} review=${review} />
      ${KINDS.map(({ key, fresh, title, tone }) => html`
        <${Group} title=${title} tone=${tone} items=${review[key]} fresh=${review.changes?.[fresh]} />`)}
      ${absent.length > 0 && html`<p class="muted">None found: ${absent.join(", ")}.</p>`}
    </div>
  <//>`;
}

function asPatch({ path, change, diff }) {
  const mode = change === "added" ? "new file mode 100644\n" : "";
  const before = change === "added" ? "/dev/null" : `a/${path}`;
  return `diff --git a/${path} b/${path}\n${mode}--- ${before}\n+++ b/${path}\n${diff}\n`;
}

export function Changes({ review }) {
  const { changes, stage } = review;
  const compared = changes.files.filter((file) => file.diff.startsWith("@@"));
  const others = changes.files
    .filter((file) => !file.diff.startsWith("@@"))
    .map((file) => `${file.path} was ${file.change} ${file.diff}`);
  const added = KINDS.filter(({ fresh }) => changes[fresh].length);
  return html`<${Card} title=${stage === "edited" ? "Local edits" : "What the update changes"}
    description="Compared with the version in the lock.">
    <div class="stack">
      ${added.length > 0 && html`<div class="row">
        ${added.map(({ fresh, noun, tone }) => html`
          <${Badge} tone=${tone}>${plural(changes[fresh].length, `new ${noun}`)}<//>`)}
      </div>`}
      <${Group} title="Changed scripts" tone="warning" items=${changes.changedScripts} />
      <${Group} title="Changed settings" items=${changes.settings} />
      <${Group} title="Files with no diff" items=${others} />
      ${compared.length > 0 && html`<${Diff} text=${compared.map(asPatch).join("")} />`}
    </div>
  <//>`;
}
