// Horizontal places are percentages, so that a plot fills its card while its text and marks keep their size.

import { html } from "../../kit.js";
import { intervalText, SIDES, signed } from "./outcome.js";

const EFFECT_TICKS = [[-100, "−100"], [-50, "−50"], [0, "0"], [50, "+50"], [100, "+100"]];
const PLOT = { top: 12, height: 144, bottom: 40 };
const MOST_LABELS = 10;

const effectAt = (points) => `${50 + 0.45 * points}%`;

function Interval({ effect, interval, y, reach }) {
  return html`
    <line class="compare-zero" x1="50%" x2="50%" y1=${y - reach} y2=${y + reach} />
    <line class="compare-range" x1=${effectAt(interval[0])} x2=${effectAt(interval[1])} y1=${y} y2=${y} />
    <circle class="compare-effect" cx=${effectAt(effect)} cy=${y} r=${reach / 5 + 2} />`;
}

/** For a table's row, which has the same figures as text. */
export function SmallInterval({ effect, interval }) {
  return html`
    <svg class="compare-small" width="96" height="20" aria-hidden="true">
      <line class="compare-grid" x1="5%" x2="95%" y1="10" y2="10" />
      <${Interval} effect=${effect} interval=${interval} y=${10} reach=${8} />
    </svg>`;
}

export function EffectPlot({ effect, interval }) {
  const label = `The effect is ${signed(effect)} points, with a 90% interval from ${intervalText(interval)}.`;
  return html`
    <svg class="compare-plot" height="88" role="img" aria-label=${label}>
      ${EFFECT_TICKS.map(([points, text]) => html`
        <line class="compare-grid" x1=${effectAt(points)} x2=${effectAt(points)} y1="4" y2="44" />
        <text x=${effectAt(points)} y="62" text-anchor="middle">${text}</text>`)}
      <text x="27.5%" y="82" text-anchor="middle">Candidate worse</text>
      <text x="72.5%" y="82" text-anchor="middle">Candidate better</text>
      <${Interval} effect=${effect} interval=${interval} y=${24} reach=${20} />
    </svg>`;
}

/** The baseline's ring is wider than the candidate's dot, so that a tie shows both. */
function Mark({ side, x, y }) {
  return html`<circle class="compare-${side}" cx=${x} cy=${y} r=${side === "baseline" ? 6 : 3.5} />`;
}

export function Key({ side, children }) {
  return html`
    <span class="compare-key">
      <svg width="16" height="16" aria-hidden="true"><${Mark} side=${side} x="8" y="8" /></svg>${children}
    </span>`;
}

/** One column for each pair, joining its two values of `field` on a scale from 0 to `most`. */
export function PairedPlot({ label, pairs, field, most, format }) {
  const level = (value) => PLOT.top + PLOT.height * (1 - value / most);
  const every = Math.ceil(pairs.length / MOST_LABELS);
  const base = level(0);
  const column = (pair, at) => {
    const x = `${16 + (82 * (at + 0.5)) / pairs.length}%`;
    const known = SIDES.filter((side) => typeof pair[side]?.[field] === "number");
    const figures = known.map((side) => `${side} ${format(pair[side][field])}`);
    const [from, to] = known.map((side) => level(pair[side][field]));
    return html`
      <g>
        <title>${`Pair ${pair.number}: ${figures.join(", ")}`}</title>
        ${known.length === 2 && html`<line class="compare-join" x1=${x} x2=${x} y1=${from} y2=${to} />`}
        ${known.map((side) => html`<${Mark} side=${side} x=${x} y=${level(pair[side][field])} />`)}
        ${at % every === 0 && html`<text x=${x} y=${base + 22} text-anchor="middle">${pair.number}</text>`}
      </g>`;
  };
  return html`
    <svg class="compare-plot" height=${base + PLOT.bottom} role="img" aria-label=${label}>
      ${[0, most / 2, most].map((value) => html`
        <line class="compare-grid" x1="16%" x2="100%" y1=${level(value)} y2=${level(value)} />
        <text x="0" y=${level(value) + 4}>${format(value)}</text>`)}
      <text x="0" y=${base + 22}>Pair</text>
      ${pairs.map(column)}
    </svg>`;
}

/** The least round number that is not under `value`, for the top of a scale. */
export function roundAbove(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 5, 6, 8, 10].map((step) => step * power).find((top) => top >= value) ?? value;
}
