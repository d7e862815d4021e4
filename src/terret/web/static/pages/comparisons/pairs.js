import {
  html, Button, Card, formatCompact, formatCost, formatNumber, sentence, setQuery, Table, useMemo,
} from "../../kit.js";
import { decimal, SIDES, signed } from "./outcome.js";
import { offsetOf, Pager } from "../../ui/pager.js";
import { Key, PairedPlot, roundAbove } from "./plots.js";
import { Trial } from "./trial.js";

const PAGE_SIZE = 20;
const DOLLARS = { title: "Cost", field: "costUsd", tick: formatCost, format: formatCost };
const TOKENS = { title: "Tokens", field: "tokens", tick: formatCompact, format: formatNumber };

const trialKey = (trial) => `${trial.pair}-${trial.variant}`;

function paired(trials) {
  const pairs = new Map();
  for (const trial of trials) {
    pairs.set(trial.pair, { number: trial.pair, task: trial.task, ...pairs.get(trial.pair), [trial.variant]: trial });
  }
  return [...pairs.values()].sort((one, other) => one.number - other.number);
}

/** The plots and their table show the same page of pairs. Every page has the same scale. */
export function Pairs({ id, trials, query }) {
  const all = useMemo(() => paired(trials), [trials]);
  const offset = offsetOf(query.page, PAGE_SIZE) < all.length ? offsetOf(query.page, PAGE_SIZE) : 0;
  const pairs = all.slice(offset, offset + PAGE_SIZE);
  const graded = trials.filter((trial) => trial.score !== null);
  const unit = graded.length && graded.every((trial) => trial.costUsd !== null) ? DOLLARS : TOKENS;
  const most = trials.reduce((top, trial) => Math.max(top, trial[unit.field] ?? 0), 0);
  const opened = trials.find((trial) => trialKey(trial) === query.trial);
  const pager = html`<${Pager} noun="pair" offset=${offset} size=${PAGE_SIZE} total=${all.length} />`;
  return html`
    <${Card} title="Pairs" actions=${pager} flush
      description="Each pair is one task, tried by both variants. Open a score for its checks, patch and receipt.">
      <div class="columns compare-plots">
        <${Figure} title="Score">
          <${PairedPlot} label="The two scores of each pair. The table of pairs has the figures."
            pairs=${pairs} field="score" most=${100} format=${decimal} />
        <//>
        <${Figure} title=${unit.title}>
          ${most ? html`
            <${PairedPlot} label=${`${unit.title} of the two trials of each pair. The table of pairs has the figures.`}
              pairs=${pairs} field=${unit.field} most=${roundAbove(most)} format=${unit.tick} />`
          : html`<p class="muted">No trial is known to have spent anything.</p>`}
        <//>
      </div>
      <${Table} label="Pairs" columns=${columns(unit)} rows=${pairs} rowKey="number" />
    <//>
    ${opened && html`<${Trial} id=${id} trial=${opened} onClose=${() => setQuery({ trial: null })} />`}`;
}

function Figure({ title, children }) {
  return html`
    <figure class="stack tight compare-frame">
      <figcaption class="row">
        <span class="strong grow">${title}</span>
        ${SIDES.map((side) => html`<${Key} side=${side}>${sentence(side)}<//>`)}
      </figcaption>
      ${children}
    </figure>`;
}

function columns(unit) {
  const bySide = (name, cell) => SIDES.map((side) => ({
    key: `${side} ${name}`,
    header: `${sentence(side)} ${name}`,
    align: "end",
    cell: (pair) => (pair[side] ? cell(pair[side]) : html`<span class="muted">Not run</span>`),
  }));
  return [
    { key: "task", header: "Pair", wide: true, cell: (pair) => `${pair.number}. ${pair.task}` },
    ...bySide("score", (trial) => html`<${Score} trial=${trial} />`),
    { key: "gain", header: "Gain", align: "end", cell: (pair) => html`<${Gain} ...${pair} />` },
    ...bySide(unit.title.toLowerCase(), (trial) => unit.format(trial[unit.field])),
  ];
}

function Gain({ baseline, candidate }) {
  if (![baseline, candidate].every((trial) => trial && trial.score !== null)) {
    return html`<span class="muted">Left out</span>`;
  }
  const gain = candidate.score - baseline.score;
  if (!gain) return html`<span class="muted">Tie</span>`;
  return html`<span class="strong ${gain > 0 ? "text-success" : "text-danger"}">${signed(gain)}</span>`;
}

function Score({ trial }) {
  return html`
    <${Button} variant="ghost" size="small" class="compare-score" aria-haspopup="dialog"
      icon=${trial.score === null ? "warning" : undefined}
      onClick=${() => setQuery({ trial: trialKey(trial) })}>
      <span class="visually-hidden">${`Pair ${trial.pair}, ${trial.variant}: `}</span>
      ${trial.score === null ? "Not graded" : decimal(trial.score)}
    <//>`;
}
