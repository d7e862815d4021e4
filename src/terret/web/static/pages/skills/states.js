// What the list and the review both say of a skill.
import { Badge, html, reveal, sentence, url, withQuery } from "../../kit.js";

const LOOKS = {
  active: ["success", "success"],
  quarantined: ["warning", "lock"],
  untrusted: ["warning", "lock"],
  drifted: ["danger", "edit"],
  missing: ["danger", "error"],
  "dependency-unmet": ["warning", "warning"],
  disabled: ["neutral", "ban"],
};

export function State({ skill }) {
  const [tone, icon] = LOOKS[skill.state] ?? ["neutral", "circle"];
  return html`<span class="row skills-state">
    <${Badge} tone=${tone} icon=${icon}>${sentence(skill.state)}<//>
    ${skill.updateWaiting && html`<${Badge} tone="info" icon="download">Update waiting<//>`}
  </span>`;
}

export const kindOf = (skill) => (skill.kind === "skill" ? "Skill" : "MCP server");

export function sourceOf({ source }) {
  return reveal((source.location ?? "The command line") + (source.path ? `#${source.path}` : ""));
}

/** The query that keeps a request to this skill's own shelf, even if the project has one of the same name. */
export const shelfOf = (skill) => ({ global: skill.scope === "global" ? "true" : null });

export const pathOf = (skill, action) => withQuery(url`/skills/${skill.name}/${action}`, shelfOf(skill));
