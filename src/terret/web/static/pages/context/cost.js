import {
  html, Button, Card, formatNumber, Loaded, Meter, Notice, Page, Prose, Skeleton, Stat, Table, useData, useState,
} from "../../kit.js";
import { Contexts, Uses } from "./contexts.js";

const FIRST_SOURCES = 12;
const KINDS = {
  terret: "Built in",
  rules: "Rules",
  "skill-description": "Skill description",
  skill: "Inlined skill",
};

export default function ContextCost() {
  const result = useData("/contexts");
  return html`
    <${Page} title="Context cost" description="What the harness puts before the model, and what that takes in tokens.">
      <${Loaded} of=${result} skeleton=${html`<${Card}><${Skeleton} rows=${8} /><//>`}>
        ${({ overhead, contexts, usage, warnings }) => html`
          <${Totals} overhead=${overhead} />
          ${warnings.length > 0 && html`
            <${Notice} tone="warning" title="Not everything is counted">
              <ul class="context-warnings">${warnings.map((text) => html`<li><${Prose} text=${text} /></li>`)}</ul>
            <//>`}
          <${Sources} overhead=${overhead} />
          <${Contexts} contexts=${contexts} />
          ${usage && html`<${Uses} usage=${usage} />`}`}
      <//>
    <//>`;
}

function Totals({ overhead: { estimatedTokens, kinds, briefing } }) {
  const skills = (kinds.skill ?? 0) + (kinds["skill-description"] ?? 0);
  return html`
    <div class="stats">
      <${Stat} label="Added to every run" value=${formatNumber(estimatedTokens)} hint="Estimated tokens per request" />
      <${Stat} label="Of that, rules" value=${formatNumber(kinds.rules ?? 0)} hint="AGENTS.md files that apply" />
      <${Stat} label="Of that, skills" value=${formatNumber(skills)} hint="Descriptions and inlined text" />
      <${Stat} label="Added to the task" value=${formatNumber(briefing.maxTokens)}
        hint=${`At most, from ${briefing.name}`} />
    </div>`;
}

function Sources({ overhead: { sources, estimatedTokens, bytesPerToken } }) {
  const [whole, setWhole] = useState(false);
  const share = (row) => html`
    <div class="context-share">
      <${Meter} value=${row.estimatedTokens} max=${estimatedTokens} label=${`Share of ${row.source}`} />
    </div>`;
  const onUse = ({ estimatedTokensOnUse: tokens }) => (tokens === null ? "" : `+${formatNumber(tokens)}`);
  const columns = [
    { key: "source", header: "Source", wide: true },
    { key: "kind", header: "Kind", cell: (row) => KINDS[row.kind] },
    { key: "share", header: "Share", hideOnPhone: true, cell: share },
    { key: "tokens", header: "Tokens", align: "end", cell: (row) => formatNumber(row.estimatedTokens) },
    { key: "onUse", header: "If it is read", align: "end", hideOnPhone: true, cell: onUse },
  ];
  const toggle = sources.length > FIRST_SOURCES && html`
    <${Button} size="small" onClick=${() => setWhole(!whole)}>
      ${whole ? "Show the largest" : `Show all ${formatNumber(sources.length)}`}
    <//>`;
  const footer = html`
    <p class="small muted">
      A token is estimated as ${bytesPerToken} bytes. Not counted: the runtime's own prompt and tools, an agent's
      prompt and memory, a persona, and skills that only some tasks activate. A run's page shows what it was sent.
    </p>`;
  return html`
    <${Card} title="In every run" description="For the built-in runtime in this folder, largest first." flush
      actions=${toggle} footer=${footer}>
      <${Table} label="What is added to every run" columns=${columns} rowKey=${(row) => `${row.kind} ${row.source}`}
        rows=${whole ? sources : sources.slice(0, FIRST_SOURCES)} />
    <//>`;
}
