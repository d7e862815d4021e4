import {
  html, Card, formatCost, formatDuration, formatNumber, Loaded, Notice, Page, plural, Prose, sentence, Skeleton, Stat,
  Table, url, useData,
} from "../../kit.js";
import { axisText, decimal, intervalText, Outcome, outcomeOf, SIDES, signed } from "./outcome.js";
import { Pairs } from "./pairs.js";
import { EffectPlot } from "./plots.js";

const POLL_MS = 5000;
const MOST_FILES = 10;
const BACK = { href: "/comparisons", label: "Comparisons" };

export default function Comparison({ params, query }) {
  // One that was stopped may be resumed at any time.
  const poll = (data) => (data.problem?.code === "no-verdict" || data.verdict?.complete === false ? POLL_MS : 0);
  const result = useData(url`/comparisons/${params.id}`, { poll });
  const badge = result.data && html`<${Outcome} comparison=${result.data} />`;
  return html`
    <${Page} title=${result.data?.name ?? params.id} back=${BACK} badge=${badge}>
      <${Loaded} of=${result} skeleton=${html`<${Card}><${Skeleton} rows=${8} /><//>`}>
        ${(comparison) => comparison.problem
          ? html`<${Problem} comparison=${comparison} />`
          : html`<${Verdict} comparison=${comparison} query=${query} />`}
      <//>
    <//>`;
}

function Problem({ comparison }) {
  return html`
    <${Notice} tone=${outcomeOf(comparison).tone} title=${comparison.problem.message}>
      <${Prose} text=${comparison.problem.next} />
    <//>`;
}

function Verdict({ comparison, query }) {
  const { verdict } = comparison;
  return html`
    <${Notice} tone=${outcomeOf(comparison).tone} title=${comparison.headline}>
      ${verdict.reason} ${comparison.advice}
    <//>
    <${Figures} verdict=${verdict} />
    ${verdict.effect !== null && verdict.interval && html`<${Effect} verdict=${verdict} />`}
    ${verdict.warnings.length > 0 && html`
      <${Notice} tone="warning" title="Before you trust these figures">
        <ul class="compare-warnings">${verdict.warnings.map((text) => html`<li><${Prose} text=${text} /></li>`)}</ul>
      <//>`}
    <${Variants} verdict=${verdict} />
    ${verdict.trials.length > 0 && html`<${Pairs} id=${comparison.id} trials=${verdict.trials} query=${query} />`}`;
}

function Figures({ verdict }) {
  const { baseline, candidate } = verdict.variants;
  const errors = `${baseline.infrastructureErrors} baseline, ${candidate.infrastructureErrors} candidate`;
  const needed = verdict.morePairs ? `About ${formatNumber(verdict.morePairs)} more needed` : "With both trials graded";
  const units = plural(verdict.clusters, verdict.clusters < verdict.pairs ? "task" : "pair");
  const tokens = verdict.tokenRatio === null ? "Tokens unknown" : `${verdict.tokenRatio}× the tokens`;
  return html`
    <div class="stats">
      <${Stat} label="Graded pairs" value=${`${formatNumber(verdict.pairs)} of ${formatNumber(verdict.plannedPairs)}`}
        hint=${needed} />
      <${Stat} label="Won, lost, tied" value=${`${verdict.wins}, ${verdict.losses}, ${verdict.ties}`}
        hint=${`By the candidate, over ${units}`} />
      <${Stat} label="Cost against the baseline" hint=${tokens}
        value=${verdict.costRatio === null ? "Unknown" : `${verdict.costRatio}×`} />
      <${Stat} label="Infrastructure errors" value=${formatNumber(verdict.infrastructureErrors)}
        hint=${verdict.infrastructureErrors ? errors : "No pair was left out"} />
    </div>`;
}

function Effect({ verdict }) {
  const about = `The candidate's mean gain in score. Approximate 90% interval: ${intervalText(verdict.interval)}.`;
  return html`
    <${Card} title=${`Effect: ${signed(verdict.effect)} points`} description=${about}>
      <${EffectPlot} effect=${verdict.effect} interval=${verdict.interval} />
    <//>`;
}

function skillsSeen({ skills }) {
  const seen = Object.entries(skills).map(([name, states]) => {
    return `${name} (${Object.entries(states).map(([state, count]) => `${state} in ${count}`).join(", ")})`;
  });
  return seen.join(", ") || "None";
}

const SETTINGS = {
  Harness: (variant) => variant.harness,
  Runtime: (variant) => variant.runtime,
  Model: (variant) => variant.model,
  "Left out": (variant) => variant.without.join(", "),
  "Skills seen": skillsSeen,
  "Full score": (variant) => `${variant.passed} of ${variant.graded}`,
  "Mean score": (variant) => decimal(variant.meanScore),
  "Mean cost": (variant) => formatCost(variant.meanCostUsd),
  "Mean tokens": (variant) => formatNumber(variant.meanTokens),
  "Mean time": (variant) => formatDuration(variant.meanSeconds),
  "Errors run again": (variant) => variant.retriedErrors,
};

function Variants({ verdict }) {
  const { variants, changedAgentFiles: files, spent } = verdict;
  const rows = Object.entries(SETTINGS)
    .map(([id, read]) => ({ id, baseline: read(variants.baseline), candidate: read(variants.candidate) }))
    .filter((row) => row.baseline || row.candidate);
  const columns = [
    { key: "id", header: "Property" },
    ...SIDES.map((side) => ({
      key: side,
      header: sentence(side),
      cell: (row) => html`<span class="compare-text">${row[side] || "None"}</span>`,
    })),
  ];
  const more = files.length > MOST_FILES ? ` and ${files.length - MOST_FILES} more` : "";
  const changed = files.length ? ` (${files.slice(0, MOST_FILES).join(", ")}${more})` : "";
  const total = [spent.costUsd !== null && formatCost(spent.costUsd), spent.tokens && plural(spent.tokens, "token")];
  const spending = total.some(Boolean) ? ` Spent in all: ${total.filter(Boolean).join(" and ")}.` : "";
  return html`
    <${Card} title="Variants" description=${`What differs: ${axisText(verdict.axis)}${changed}.${spending}`} flush>
      <${Table} label="Variants" columns=${columns} rows=${rows} />
    <//>`;
}
