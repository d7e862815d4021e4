// Text that came from elsewhere: code, commands, digests and times. All of it stays text.
import { UNKNOWN, formatAgo, formatNumber, formatTime, shortDigest } from "../lib/format.js";
import { classes, html, useEffect, useState } from "../lib/view.js";
import { announce, toast } from "./announce.js";
import { Button } from "./controls.js";
import { revealed } from "./hidden.js";

const PIECE = 40_000;

/** Plain text in which `backticks` mark code. */
export function Prose({ text, class: extra }) {
  const parts = `${text ?? ""}`.split(/`([^`\n]+)`/);
  return html`<span class=${classes("prose", extra)}>
    ${parts.map((part, index) => (index % 2 ? html`<code>${part}</code>` : part))}
  </span>`;
}

function CopyButton({ text, label = "Copy", class: extra }) {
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
