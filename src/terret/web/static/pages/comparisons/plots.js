// Horizontal places are percentages, so that a plot fills its card while its text and marks keep their size.

import { html } from "../../kit.js";
import { intervalText, SIDES, signed } from "./outcome.js";

const SPANS = [2, 4, 10, 20, 50, 100];
const PLOT = { top: 12, height: 144, bottom: 40 };
const MOST_LABELS = 10;

/** On a scale from −`span` to `span` points. */
const effectAt = (points, span) => `${50 + (45 * points) / span}%`;

function Interval({ effect, interval, span, y, reach }) {
  const [low, high] = interval.map((end) => effectAt(end, span));
  return html`
    <line class="compare-zero" x1="50%" x2="50%" y1=${y - reach} y2=${y + reach} />
    <line class="compare-range" x1=${low} x2=${high} y1=${y} y2=${y} />
    <circle class="compare-effect" cx=${effectAt(effect, span)} cy=${y} r=${reach / 5 + 2} />`;
}

/** For a table's row, which has the same figures as text. All rows have the same scale. */
export function SmallInterval({ effect, interval }) {
  return html`
    <svg class="compare-small" width="96" height="20" aria-hidden="true">
      <line class="compare-grid" x1="5%" x2="95%" y1="10" y2="10" />
      <${Interval} effect=${effect} interval=${interval} span=${100} y=${10} reach=${8} />
    </svg>`;
}

export function EffectPlot({ effect, interval }) {
  const label = `The effect is ${signed(effect)} points, with a 90% interval from ${intervalText(interval)}.`;
  const span = SPANS.find((most) => [effect, ...interval].every((points) => Math.abs(points) <= most));
  return html`
    <svg class="compare-plot" height="88" role="img" aria-label=${label}>
      ${[-span, -span / 2, 0, span / 2, span].map((points) => html`
        <line class="compare-grid" x1=${effectAt(points, span)} x2=${effectAt(points, span)} y1="4" y2="44" />
        <text x=${effectAt(points, span)} y="62" text-anchor="middle">${signed(points, 0)}</text>`)}
      <text x="27.5%" y="82" text-anchor="middle">Candidate worse</text>
      <text x="72.5%" y="82" text-anchor="middle">Candidate better</text>
      <${Interval} effect=${effect} interval=${interval} span=${span} y=${24} reach=${20} />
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
