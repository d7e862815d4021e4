import {
  Card, Command, Empty, html, Loaded, Page, reveal, Segmented, setQuery, Skeleton, Table, url, useData, withQuery,
} from "../../kit.js";
import { kindOf, shelfOf, sourceOf, State } from "./states.js";

const POLL_MS = 10_000;
const FILTERS = {
  all: { label: "All", holds: () => true },
  review: {
    label: "To review",
    holds: (skill) => skill.updateWaiting || ["quarantined", "untrusted", "drifted"].includes(skill.state),
  },
  active: { label: "Active", holds: (skill) => skill.state === "active" },
};

const versionOf = ({ version }) =>
  version ? html`<span class="mono">${reveal(version).slice(0, 20)}</span>` : html`<span class="muted">None</span>`;

const COLUMNS = [
  { key: "name", header: "Name" },
  { key: "state", header: "State", cell: (skill) => html`<${State} skill=${skill} />` },
  { key: "kind", header: "Kind", cell: kindOf },
  { key: "scope", header: "Scope", cell: (skill) => (skill.scope === "global" ? "Global" : "Project") },
  { key: "version", header: "Version", cell: versionOf, hideOnPhone: true },
  { key: "source", header: "Source", cell: sourceOf, wide: true, hideOnPhone: true },
];

function Skills({ skills, show }) {
  if (!skills.length) {
    return html`<${Card}>
      <${Empty} icon="skills" title="No skills yet" actions=${html`<${Command} text="terret skill add SOURCE" />`}>
        Add one from a folder or a git URL. It waits here, in quarantine, until you trust it.
      <//>
    <//>`;
  }
  const options = Object.entries(FILTERS).map(([value, { label, holds }]) => ({
    value,
    label: `${label} (${skills.filter(holds).length})`,
  }));
  return html`<div class="stack">
    <div class="toolbar">
      <${Segmented} label="Show" options=${options} value=${show}
        onValue=${(value) => setQuery({ show: value === "all" ? null : value })} />
    </div>
    <${Card} flush>
      <${Table} label="Skills and MCP servers" columns=${COLUMNS} rows=${skills.filter(FILTERS[show].holds)}
        rowKey=${(skill) => `${skill.scope}/${skill.name}`}
        href=${(skill) => withQuery(url`/skills/${skill.name}`, shelfOf(skill))}
        empty=${html`<${Empty} icon="skills" title="Nothing here">Choose All to see the others.<//>`} />
    <//>
  </div>`;
}

export default function SkillList({ query }) {
  const skills = useData("/skills", { poll: POLL_MS });
  const show = Object.hasOwn(FILTERS, query.show) ? query.show : "all";
  return html`<${Page} title="Skills"
    description="Skills and MCP servers from others. Runs get one only while it is trusted, enabled and unchanged.">
    <${Loaded} of=${skills} skeleton=${html`<${Skeleton} rows=${5} />`}>
      ${(data) => html`<${Skills} skills=${data} show=${show} />`}
    <//>
  <//>`;
}
