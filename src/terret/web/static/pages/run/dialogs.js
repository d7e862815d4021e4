// The confirmations of Apply and Discard.

import { html, plural, useState, Checkbox, Confirm, Digest, Notice } from "../../kit.js";
import { Paths } from "./paths.js";

/** Approves exactly the patch and the sensitive paths that it shows. */
export function ApplyDialog({ patch, unfinished, onApply, onClose }) {
  const [agreed, agree] = useState(false);
  const { sensitive, omitted } = patch;
  const confirmed = sensitive.map((change) => change.path);
  const first = new Set(confirmed);
  const others = patch.changedFiles.filter((path) => !first.has(path)).map((path) => ({ path }));
  return html`
    <${Confirm} title="Apply these changes?" confirmLabel="Apply changes" onClose=${onClose}
      disabled=${sensitive.length > 0 && !agreed} onConfirm=${() => onApply({ digest: patch.digest, confirmed })}>
      <div class="stack">
        <p class="break">
          This changes ${plural(patch.changedFiles.length, "file")} in <span class="mono">${patch.repository}</span>:
          ${" "}all of them, or none. Nothing is staged.
        </p>
        ${unfinished && html`<${Notice} tone="warning">The run did not succeed, so its work may be unfinished.<//>`}
        ${sensitive.length > 0 && html`
          <${Notice} tone="warning" title="These can run code, or alter what is trusted, without your opening them">
            <${Paths} items=${sensitive} limit=${Infinity} />
          <//>
          <${Checkbox} label="Apply these sensitive changes too" checked=${agreed} onValue=${agree} />`}
        ${others.length > 0 && html`<${Paths} items=${others} limit=${10} />`}
        ${patch.changedTasks.length > 0 && html`<p class="break">Tasks: ${patch.changedTasks.join(", ")}</p>`}
        ${omitted.length > 0 && html`
          <p>The diff did not show the content of ${plural(omitted.length, "binary or large file")}.</p>`}
        <div class="muted small">Patch <${Digest} value=${patch.digest} /></div>
      </div>
    <//>`;
}

export function DiscardDialog({ onDiscard, onClose }) {
  return html`
    <${Confirm} title="Discard these changes?" confirmLabel="Discard changes" tone="danger" onConfirm=${onDiscard}
      onClose=${onClose}>
      <p>This deletes the run's patch and conversation for good, so it cannot be continued. The receipt stays.</p>
    <//>`;
}
