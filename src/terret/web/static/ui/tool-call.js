// One call of an agent's tool: a line that opens to its input.
import { UNKNOWN, formatDuration } from "../lib/format.js";
import { classes, html, useState } from "../lib/view.js";
import { reveal } from "./hidden.js";
import { Icon } from "./icons.js";
import { Code } from "./text.js";

const TOOL_STATES = { running: ["spinner", "Running"], done: ["check", "Done"], failed: ["error", "Failed"] };

/** The argument that best says what a call does. */
function gist(input) {
  let values = input ?? "";
  try {
    if (typeof values === "string" && values.startsWith("{")) values = JSON.parse(values);
  } catch {
    // Arguments that are still arriving are shown as they are.
  }
  if (typeof values !== "object") return `${values}`.slice(0, 200);
  const named = values.command ?? values.cmd ?? values.path ?? values.file_path ?? values.pattern ?? values.query;
  return [named ?? Object.values(values).find((value) => typeof value === "string")].flat().join(" ").slice(0, 200);
}

export function ToolCall({ name, input, state = "done", seconds, class: extra }) {
  const [open, setOpen] = useState(false);
  const [icon, word] = TOOL_STATES[state] ?? ["help", UNKNOWN];
  const body = () =>
    input
      ? html`<div class="tool-label">Input</div><${Code} wrap label="Input" text=${input} />`
      : html`<div class="tool-label">Nothing more was reported.</div>`;
  const onToggle = (event) => setOpen(event.currentTarget.open);
  return html`<details class=${classes("tool-call", `tool-${state}`, extra)} onToggle=${onToggle}>
    <summary>
      <${Icon} name=${icon} label=${word} class="tool-state" />
      <span class="tool-name">${name}</span>
      <span class="tool-gist">${reveal(gist(input))}</span>
      ${Number.isFinite(seconds) && html`<span class="muted nowrap numeric">${formatDuration(seconds)}</span>`}
      <${Icon} name="chevron-right" class="disclosure-arrow" />
    </summary>
    ${open && html`<div class="tool-body">${body()}</div>`}
  </details>`;
}
