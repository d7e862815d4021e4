// The columns and the pager of a table of runs, this machine's or a cluster's.
import { html, useRef, setQuery, formatCompact, formatDuration, sentence, Button, Status, Time } from "../../kit.js";
import { secondsTaken } from "../run/receipt.js";

export const PHASES = ["Running", "Pending", "Succeeded", "Failed", "Cancelled", "Skipped"];
const PATCHES = { pending: "To review", applied: "Applied", superseded: "Applied later", discarded: "Discarded" };

export const isGoing = (run) => run.finishedAt === null;
const firstLine = (run) => run.prompt.trim().split("\n")[0] || run.id;
const nothing = (meaning) => html`<span class="muted">${meaning}</span>`;

export const COLUMNS = [
  { key: "prompt", header: "Task", primary: true, wide: true, cell: firstLine },
  { key: "phase", header: "Phase", cell: phaseCell },
  { key: "agent", header: "Agent or runtime", cell: agentCell },
  { key: "patch", header: "Changes", cell: (run) => PATCHES[run.patchState] ?? nothing(isGoing(run) ? "" : "None") },
  { key: "tokens", header: "Tokens", align: "end", hideOnPhone: true, cell: tokensCell },
  { key: "took", header: "Took", align: "end", hideOnPhone: true, cell: durationCell },
  { key: "startedAt", header: "Started", align: "end", cell: (run) => html`<${Time} value=${run.startedAt} />` },
];

/** A cursor only leads to older runs, so the way back is remembered. After a refresh it leads to the newest. */
export function Pager({ cursor, next }) {
  const cameFrom = useRef(new Map()).current;
  if (!cursor && !next) return null;
  const go = (to) => {
    setQuery({ cursor: to ?? null }, { push: true });
    document.querySelector("main h1")?.focus();
    scrollTo(0, 0);
  };
  const older = () => {
    if (next !== cursor) cameFrom.set(next, cursor);
    go(next);
  };
  return html`
    <nav class="row end" aria-label="Pages of runs">
      <${Button} icon="chevron-left" disabled=${!cursor} onClick=${() => go(cameFrom.get(cursor))}>Newer<//>
      <${Button} icon="chevron-right" disabled=${!next} onClick=${older}>Older<//>
    </nav>
  `;
}

function phaseCell({ phase, failure }) {
  const why = phase === "Failed" && failure && html`<span class="muted small">${sentence(failure.category)}</span>`;
  return html`<span class="runs-pair"><${Status} value=${phase} />${why}</span>`;
}

function agentCell({ agent, runtime }) {
  if (!agent) return runtime ?? nothing("None");
  return html`
    <span class="runs-pair">
      ${agent}${runtime && html`<span class="muted small">on ${runtime}</span>`}
    </span>
  `;
}

function tokensCell({ usage }) {
  if (usage.state === "unmetered-exception") return nothing("Unmetered");
  if (usage.inputTokens === null || usage.outputTokens === null) return nothing("Unknown");
  const tokens = formatCompact(usage.inputTokens + usage.outputTokens);
  return usage.state === "metered" ? tokens : nothing(`about ${tokens}`);
}

function durationCell(run) {
  return isGoing(run) ? "" : formatDuration(secondsTaken(run));
}
