// A unified diff. However large it is, only a bounded number of lines is drawn until more are asked for.
import { formatNumber, plural } from "../lib/format.js";
import { classes, h, html, useMemo, useState } from "../lib/view.js";
import { revealed } from "./hidden.js";
import { Icon } from "./icons.js";

const LINES_AT_ONCE = 300;
const FILES_AT_ONCE = 40;
const LONG_LINE = 2000;
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const NOTED = /^(new file|deleted file|old mode|new mode|rename from|copy from|Binary files|GIT binary patch)/;

function pathOf(text) {
  let path = text.split("\t")[0];
  if (path.startsWith('"')) {
    const bytes = path.slice(1, -1).replaceAll("%", "%25");
    try {
      path = decodeURIComponent(bytes.replace(/\\([23][0-7]{2})/g, (_, n) => `%${parseInt(n, 8).toString(16)}`));
    } catch {
      // Not UTF-8, so it stays as git spells it.
    }
  }
  return path.replace(/^[ab]\//, "");
}

function readHeader(file, line) {
  if (/^(---|\+\+\+) /.test(line)) {
    if (!line.startsWith("/dev/null", 4)) file.path = pathOf(line.slice(4));
  } else if (/^(rename|copy) to /.test(line)) file.path = pathOf(line.replace(/^\w+ to /, ""));
  else if (NOTED.test(line)) {
    file.binary = /binary/i.test(line);
    file.notes.push(file.binary ? "binary" : line.replace(" mode 100644", "").replace("mode 120000", "(symlink)"));
  } else if (line && !file.binary && !/^(index|similarity|dissimilarity) /.test(line)) {
    file.lines.push({ kind: "note", text: line });
  }
}

/** Hunks are counted out, so that a changed line which looks like a header is never taken for one. */
function readChange(file, line, hunk) {
  const kind = line[0] === "+" ? "added" : line[0] === "-" ? "removed" : "same";
  const before = kind === "added" ? "" : hunk.before++;
  const after = kind === "removed" ? "" : hunk.after++;
  file[kind] += 1;
  file.lines.push({ kind, before, after, text: line.slice(1) });
}

function parseDiff(text) {
  const files = [];
  let file, hunk;
  const begin = (path) => files.push((file = { path, notes: [], lines: [], added: 0, removed: 0, same: 0 }));
  for (const line of text.replace(/\n$/, "").split("\n")) {
    const inHunk = hunk && (hunk.before < hunk.beforeEnd || hunk.after < hunk.afterEnd);
    if (inHunk && /^[-+ ]|^$/.test(line)) readChange(file, line, hunk);
    else if (line.startsWith("diff --git ")) {
      begin(pathOf(/ ("?b\/.*)$/.exec(line)?.[1] ?? line.slice(11)));
      hunk = null;
    } else if (HUNK.test(line)) {
      const [before, removed, after, added] = HUNK.exec(line).slice(1).map((number) => Number(number ?? 1));
      hunk = { before, after, beforeEnd: before + removed, afterEnd: after + added };
      if (!file) begin("Changes");
      file.lines.push({ kind: "note", text: line });
    } else if (file || line) {
      if (!file || (hunk && line.startsWith("--- "))) begin("Changes");
      if (line.startsWith("--- ")) hunk = null;
      readHeader(file, line);
    }
  }
  return files;
}

const More = ({ onClick, children }) => h("button", { type: "button", class: "show-more", onClick }, children);

function LongLine({ text }) {
  const [whole, setWhole] = useState(false);
  if (whole) return revealed(text);
  const left = plural(text.length - LONG_LINE, "more character");
  return html`${revealed(text.slice(0, LONG_LINE))}<${More} onClick=${() => setWhole(true)}>Show ${left}<//>`;
}

const TAGS = { added: "ins", removed: "del" };

// Numbers and signs are drawn by the stylesheet, which keeps a line to two elements and out of what is copied.
function drawLine({ kind, before, after, text }) {
  const content = text.length > LONG_LINE ? h(LongLine, { text }) : revealed(text);
  const row = { class: `diff-line diff-${kind}`, "data-before": before, "data-after": after };
  return h("div", row, h(TAGS[kind] ?? "span", null, content));
}

function Piece({ lines, start }) {
  return useMemo(
    () => h("div", null, lines.slice(start, start + LINES_AT_ONCE).map(drawLine)),
    [lines, start],
  );
}

function File({ file, startsOpen }) {
  const [open, setOpen] = useState(startsOpen);
  const [pieces, setPieces] = useState(1);
  const left = file.lines.length - pieces * LINES_AT_ONCE;
  const piece = (_, index) => h(Piece, { lines: file.lines, start: index * LINES_AT_ONCE });
  return html`<details class="diff-file" open=${open} onToggle=${(event) => setOpen(event.currentTarget.open)}>
    <summary>
      <${Icon} name="chevron-right" class="disclosure-arrow" />
      <span class="diff-path">${revealed(file.path)}</span>
      <span class="muted grow">${file.notes.join(", ")}</span>
      ${file.added > 0 && html`<span class="text-success numeric">+${formatNumber(file.added)}</span>`}
      ${file.removed > 0 && html`<span class="text-danger numeric">−${formatNumber(file.removed)}</span>`}
    </summary>
    ${open && file.lines.length > 0 && html`<div class="diff-lines">${Array.from({ length: pieces }, piece)}</div>`}
    ${open && left > 0 &&
    html`<${More} onClick=${() => setPieces(pieces + 1)}>Show more (${plural(left, "line")} left)<//>`}
  </details>`;
}

export function Diff({ text, class: extra }) {
  const files = useMemo(() => parseDiff(text ?? ""), [text]);
  const [shown, setShown] = useState(FILES_AT_ONCE);
  if (!files.length) return html`<p class="muted">No changes.</p>`;
  let drawn = 0;
  const drawFile = (file, index) => {
    const startsOpen = drawn < LINES_AT_ONCE;
    drawn += file.lines.length;
    return h(File, { key: `${index} ${file.path}`, file, startsOpen });
  };
  const left = files.length - shown;
  return html`<div class=${classes("diff", extra)}>
    ${files.slice(0, shown).map(drawFile)}
    ${left > 0 &&
    html`<${More} onClick=${() => setShown(shown + FILES_AT_ONCE)}>Show more (${plural(left, "file")} left)<//>`}
  </div>`;
}
