import {
  api, Button, Card, Digest, ErrorNotice, Facts, html, Loaded, Notice, Page, Prose, reveal, setQuery, shortDigest,
  Skeleton, toast, url, useAction, useData, useState,
} from "../../kit.js";
import { Definition, Files } from "./files.js";
import { Changes, Findings } from "./findings.js";
import { kindOf, pathOf, sourceOf, State } from "./states.js";
import { TrustDialog } from "./trust.js";

function listed(label, values) {
  return values?.length > 0 && { label, value: reveal(values.join(", ")) };
}

function About({ record }) {
  const { source, activation, trust, stage } = record;
  const facts = [
    record.description && { label: "Description", value: reveal(record.description) },
    { label: "Kind", value: `${kindOf(record)}, ${record.scope === "global" ? "global" : "in this project"}` },
    { label: "Source", value: html`<span class="break">${sourceOf(record)}</span>` },
    source.ref && { label: "Follows", value: reveal(source.ref), mono: true },
    source.commit && { label: "Commit", value: source.commit.slice(0, 12), mono: true },
    record.owner && { label: "Owner", value: reveal(record.owner) },
    !["", shortDigest(record.digest)].includes(record.version) && { label: "Version", value: reveal(record.version) },
    { label: "Digest", value: html`<${Digest} value=${record.digest} />` },
    listed("Only for runtimes", record.runtimes),
    listed("Needs", record.dependencies),
    listed("When a run starts in", activation?.folders),
    listed("When a file matches", activation?.files),
    listed("When the task says", activation?.words),
    stage === "locked" && {
      label: "The lock says",
      value: reveal([trust.level, trust.note].filter(Boolean).join(": ")),
      hint: "A claim of whoever wrote the lock. It grants nothing.",
    },
  ];
  return html`<${Card} title="This version" class="skills-about"><${Facts} items=${facts} /><//>`;
}

/** The words of the button that trusts what is under review, or nothing if it is trusted and in place. */
function trustLabel({ review, state, updateWaiting }) {
  if (!review) return null;
  if (review.stage === "edited") return "Trust edits";
  if (review.stage === "quarantined") return updateWaiting ? "Trust update" : "Trust";
  if (!review.trusted) return "Trust";
  return state === "missing" || review.conflict ? "Trust and install" : null;
}

function Situation({ skill }) {
  const { state, message, updateWaiting, review } = skill;
  if (state === "quarantined") {
    return html`<${Notice} tone="warning" title="In quarantine">No agent gets it until you trust it.<//>`;
  }
  const showsEdits = review?.stage === "edited";
  const other = state === "drifted" && html`<${Button} size="small"
    onClick=${() => setQuery({ edits: showsEdits ? null : "true" })}>
    ${showsEdits ? "Review the update" : "Review the local edits"}
  <//>`;
  return html`
    ${message && html`<${Notice} tone=${["disabled", "inactive"].includes(state) ? "neutral" : "warning"}>
      <${Prose} text=${reveal(message)} />
    <//>`}
    ${updateWaiting && html`<${Notice} tone="info" title="A new version is in quarantine" actions=${other}>
      It replaces the locked one only once you trust it.
    <//>`}`;
}

function Review({ skill }) {
  const { review, problem } = skill;
  if (!review) {
    return html`<${ErrorNotice} error=${{ ...problem, message: reveal(problem.message) }} />
      <${About} record=${skill} />`;
  }
  return html`<div class="split" key=${review.digest}>
    <div class="stack loose">
      ${review.changes && html`<${Changes} review=${review} />`}
      <${Findings} review=${review} />
      <${review.definition ? Definition : Files} review=${review} />
    </div>
    <${About} record=${review} />
  </div>`;
}

export default function SkillDetail({ params, query }) {
  const version = { global: query.global, edits: query.edits };
  const result = useData(url`/skills/${params.name}`, { query: version, keep: true });
  const [judged, setJudged] = useState(null);
  const [notes, setNotes] = useState([]);
  const skill = result.data;
  const report = (done, answer) => {
    toast(`${done} ${params.name}.`, { tone: "success" });
    setNotes(answer.notes);
    return query.edits ? setQuery({ edits: null }) : result.reload();
  };
  const toggle = useAction(async () => {
    const answer = await api.post(pathOf(skill, skill.enabled ? "disable" : "enable"));
    await report(answer.enabled ? "Enabled" : "Disabled", answer);
  });
  const label = skill && trustLabel(skill);
  const actions = skill && html`
    ${skill.state !== "quarantined" && html`<${Button} busy=${toggle.busy} onClick=${toggle.run}>
      ${skill.enabled ? "Disable" : "Enable"}
    <//>`}
    ${label && html`<${Button} variant="primary" icon="shield" onClick=${() => setJudged(skill.review)}>${label}<//>`}`;
  return html`<${Page} title=${params.name} back=${{ href: "/skills", label: "Skills" }}
    badge=${skill && html`<${State} skill=${skill} />`} actions=${actions}>
    <${ErrorNotice} error=${toggle.error} />
    ${notes.map((note) => html`<${Notice} tone="info" live><${Prose} text=${reveal(note)} /><//>`)}
    <${Loaded} of=${result} skeleton=${html`<${Skeleton} rows=${8} />`}>
      ${(data) => html`<${Situation} skill=${data} /><${Review} skill=${data} />`}
    <//>
    ${judged && html`<${TrustDialog} review=${judged} latest=${skill.review} onRefused=${result.reload}
      onTrusted=${(answer) => report("Trusted", answer)} onClose=${() => setJudged(null)} />`}
  <//>`;
}
