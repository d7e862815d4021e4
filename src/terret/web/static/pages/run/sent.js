// What reached the model. What Terret handed to the runtime is kept apart from what the gateway saw leave it.

import { html, formatBytes, formatNumber, plural, spelledOut, Badge, Card, Disclosure, Meter } from "../../kit.js";
import { Paths } from "./paths.js";
import { isFinished, wasStarted } from "./receipt.js";
import { Voucher } from "./voucher.js";

const SOURCES = {
  terret: "Terret's instructions",
  "system-prompt": "System prompt",
  persona: "Persona",
  rules: "Rules",
  skill: "Skill",
  "skill-offers": "Skill descriptions",
  memory: "Memory",
  context: "Context",
  prompt: "Prompt",
};
const SKILL_STATES = {
  inlined: ["Inlined", "info", "Its whole text was in the first request"],
  loaded: ["Loaded", "info", "Its whole text was in a later request"],
  offered: ["Offered", "neutral", "Only its description was seen"],
  unseen: ["Unseen", "warning", "Neither its text nor its description was seen"],
  awaited: ["Not seen yet", "neutral", "It has been in no request so far"],
};

export function Sent({ receipt }) {
  return html`
    <${Card} title="What reached the model" flush>
      ${wasStarted(receipt) || !isFinished(receipt)
        ? html`<${SentParts} receipt=${receipt} level="h3" />`
        : html`<p class="run-block muted">Nothing, as no runtime was started.</p>`}
    <//>`;
}

/** `receipt` may be one step of a workflow, which has the same keys. */
export function SentParts({ receipt, level }) {
  return html`
    <section class="run-block">
      <div class="run-block-head"><${level}>Handed to the runtime<//><${Voucher} kind="recorded" /></div>
      ${receipt.sent ? html`<${Sizes} parts=${receipt.sent} />` : html`<p class="muted">${whyNoSizes(receipt)}</p>`}
      <${Extras} receipt=${receipt} />
    </section>
    <section class="run-block">
      <div class="run-block-head"><${level}>Seen by the gateway<//><${Voucher} kind="observed" /></div>
      <${Seen} receipt=${receipt} />
    </section>`;
}

function whyNoSizes(receipt) {
  if (receipt.steps?.length) return "Each step lists its own.";
  return isFinished(receipt) ? "No sizes were recorded." : "Not known yet.";
}

function Sizes({ parts }) {
  const largest = Math.max(1, ...parts.map((part) => part.bytes ?? 0));
  const total = parts.reduce((sum, part) => sum + (part.estimatedTokens ?? 0), 0);
  return html`
    <ul class="run-sizes">
      ${parts.map(({ source, name, bytes, estimatedTokens }) => {
        const title = SOURCES[source] ?? source;
        return html`
          <li>
            <span class="break">${title} ${name && html`<span class="muted">${spelledOut(name)}</span>`}</span>
            ${bytes == null
              ? html`<span class="muted">Left to the runtime</span>`
              : html`
                <span class="numeric nowrap" title=${`About ${plural(estimatedTokens, "token")}`}>
                  ${formatBytes(bytes)}
                </span>
                <${Meter} value=${bytes} max=${largest} label=${`Size of ${title} ${name ?? ""}`} />`}
          </li>`;
      })}
    </ul>
    <p class="muted small">About ${plural(total, "token")}. The runtime adds its own prompt and tools.</p>`;
}

function Extras({ receipt: { memory, context } }) {
  return html`
    ${memory && html`
      <p class="muted small">
        Memory: ${plural(memory.given, "note")} given, ${memory.added} added, ${memory.forgotten} forgotten,${" "}
        ${memory.evicted} evicted.
      </p>`}
    ${context?.files.length > 0 && html`
      <${Disclosure} summary=${`${plural(context.files.length, "file")} in the context`}>
        <${Paths} items=${context.files.map((path) => ({ path }))} limit=${100} />
      <//>`}`;
}

function Seen({ receipt }) {
  const { models, skills } = receipt.observed;
  const { state, inputTokens } = receipt.usage;
  const silence = isFinished(receipt) ? "No model call passed the gateway." : "No model call yet.";
  const input = state === "metered" && inputTokens != null && `, with ${formatNumber(inputTokens)} input tokens in all`;
  return html`
    ${models.length
      ? html`<p class="break">Calls to <span class="strong">${models.join(", ")}</span>${input}</p>`
      : html`<p class="muted">${silence}</p>`}
    ${skills.length > 0 && html`
      <ul class="run-skills">
        ${skills.map((skill) => {
          const state = skill.state === "unseen" && !isFinished(receipt) ? "awaited" : skill.state;
          const [label, tone, meaning] = SKILL_STATES[state] ?? [skill.state, "neutral", ""];
          return html`
            <li key=${skill.name}>
              <span class="break" title=${skill.digest}>Skill ${spelledOut(skill.name)}</span>
              <${Badge} tone=${tone}>${label}<//>
              <span class="muted small">${meaning}</span>
            </li>`;
        })}
      </ul>`}
    <p class="muted small">The gateway looks for the text of skills, not for the other sources.</p>`;
}
