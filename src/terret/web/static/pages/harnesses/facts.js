// The parts that a runtime's card and its approval have in common.
import { Badge, Code, formatBytes, html, Loaded, Prose, reveal, sentence, Skeleton, useData } from "../../kit.js";

const MIB = 1024 * 1024;
const CONTRACTS = { "acp/1": "runs and chats", v1alpha1: "runs only", v1alpha2: "chats only" };
const LOOKS = {
  conformant: ["success", "success"],
  passed: ["success", "check"],
  "non-conformant": ["danger", "error"],
  failed: ["danger", "x"],
  pending: ["neutral", "clock"],
  "not-applicable": ["neutral", "minus"],
};

export function Verdict({ value }) {
  const [tone, icon] = LOOKS[value];
  const label = value === "non-conformant" ? "Non-conformant" : sentence(value);
  return html`<${Badge} tone=${tone} icon=${icon}>${label}<//>`;
}

export const contractOf = ({ contract }) => `${contract} (${CONTRACTS[contract]})`;

export const claimsOf = ({ claims }) => claims.join(", ") || "None";

export function resourcesOf({ resources }) {
  if (resources.sandbox) {
    const { memoryMib, processes } = resources.sandbox;
    return `${memoryMib ? formatBytes(memoryMib * MIB) : "Half"} of memory, ${processes} processes`;
  }
  const amounts = (values) => Object.entries(values).map((pair) => pair.join(" ")).join(", ");
  const declared = Object.entries(resources).map(([kind, values]) => `${sentence(kind)}: ${amounts(values)}`);
  return declared.join("; ") || "None declared";
}

export function Checks({ checks }) {
  return html`<ul class="harness-checks" aria-label="Conformance checks">
    ${checks.map(({ name, status, detail }) => html`<li>
      <span class="mono">${name}</span>
      <span><${Verdict} value=${status} /></span>
      <span class="muted break"><${Prose} text=${reveal(detail)} /></span>
    </li>`)}
  </ul>`;
}

/** The `yaml` of what is at `path`, read when it is shown. */
export function Yaml({ path, name }) {
  return html`<${Loaded} of=${useData(path)} skeleton=${html`<${Skeleton} rows=${4} />`}>
    ${({ yaml, stored }) => html`<div class="stack tight">
      ${stored === false && html`<p class="small muted">It needs no manifest. This is Terret's record of it.</p>`}
      <${Code} label=${`YAML of ${name}`} text=${yaml} />
    </div>`}
  <//>`;
}
