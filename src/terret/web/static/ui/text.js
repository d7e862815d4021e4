// Text that came from elsewhere: code, commands, digests, times and tool calls. All of it stays text.
import { UNKNOWN, formatAgo, formatDuration, formatNumber, formatTime, shortDigest } from "../lib/format.js";
import { classes, html, useEffect, useState } from "../lib/view.js";
import { announce, toast } from "./announce.js";
import { Button } from "./controls.js";
import { reveal, revealed } from "./hidden.js";
import { Icon } from "./icons.js";

const PIECE = 40_000;

/** Plain text in which `backticks` mark code. */
export function Prose({ text, class: extra }) {
  const parts = `${text ?? ""}`.split(/`([^`\n]+)`/);
  return html`<span class=${classes("prose", extra)}>
    ${parts.map((part, index) => (index % 2 ? html`<code>${part}</code>` : part))}
  </span>`;
}

export function CopyButton({ text, label = "Copy", class: extra }) {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = copied && setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [copied]);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
      announce("Copied");
    } catch {
      toast("The browser refused to copy. Select the text instead.", { tone: "warning" });
    }
  };
  const icon = copied ? "check" : "copy";
  return html`<${Button} variant="ghost" size="small" class=${extra} icon=${icon} label=${label} onClick=${copy} />`;
}

/** A very long text is drawn a piece at a time, on request, and says how much is left. */
export function Code({ text, label, wrap, copy = true, class: extra }) {
  const [limit, setLimit] = useState(PIECE);
  const whole = text ?? "";
  const left = whole.length - limit;
  return html`<div class=${classes("code", wrap && "code-wrap", copy && "code-copyable", extra)}>
    <pre tabindex="0" role="group" aria-label=${label ?? "Code"}><code>${revealed(whole.slice(0, limit))}</code></pre>
    ${copy && html`<${CopyButton} class="code-copy" text=${whole} label=${label ? `Copy ${label}` : "Copy"} />`}
    ${left > 0 &&
    html`<button type="button" class="show-more" onClick=${() => setLimit(limit * 2)}>
      Show more (${formatNumber(left)} characters left)
    </button>`}
  </div>`;
}

export function Command({ text, class: extra }) {
  return html`<span class=${classes("command", extra)}>
    <code>${revealed(`${text}`)}</code><${CopyButton} text=${text} label="Copy the command" />
  </span>`;
}

export function Digest({ value, class: extra }) {
  if (!value) return html`<span class="muted">${UNKNOWN}</span>`;
  return html`<span class=${classes("digest", extra)}>
    <code title=${value}>${shortDigest(value)}</code><${CopyButton} text=${value} label="Copy the digest" />
  </span>`;
}

export function Time({ value, class: extra }) {
  if (!value) return html`<span class="muted">${UNKNOWN}</span>`;
  return html`<time class=${classes("nowrap", extra)} datetime=${value} title=${formatTime(value)}>
    ${formatAgo(value)}
  </time>`;
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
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

export function ToolCall({ name, input, output, state = "done", seconds, class: extra }) {
  const [open, setOpen] = useState(false);
  const [icon, word] = TOOL_STATES[state] ?? ["help", UNKNOWN];
  const part = (label, value) =>
    value !== undefined && value !== null && value !== "" &&
    html`<div class="tool-label">${label}</div><${Code} wrap label=${label} text=${asText(value)} />`;
  const body = () => {
    const parts = [part("Input", input), part("Output", output)];
    return parts.some(Boolean) ? parts : html`<div class="tool-label">Nothing more was reported.</div>`;
  };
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
