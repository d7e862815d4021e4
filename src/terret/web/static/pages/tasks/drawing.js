import { html, classes, formatNumber, Icon, sentence, useLayoutEffect, useMemo, useRef, useState } from "../../kit.js";
import { BOX, layOut } from "./layout.js";
import { linksInWords, STATES } from "./states.js";

const KINDS = { blocks: "Comes before", parent: "Has as a part", "waits-for": "Its children come before" };
// Room around a box for its focus ring, which the edge of a foreignObject would cut.
const RING = 4;

export function Drawing({ tasks, edges, centre, onOpen }) {
  const layout = useMemo(() => layOut(tasks.map((task) => task.id), edges), [tasks, edges]);
  const alone = tasks.filter((task) => !layout.boxes.has(task.id));
  const linked = layout.boxes.size > 0;
  return html`
    <div class="stack">
      ${linked && html`<${Linked} ...${{ tasks, edges, layout, centre, onOpen }} /><${Legend} edges=${edges} />`}
      ${linked && alone.length > 0 && html`<h3 class="tasks-subheading">Not linked to the tasks above</h3>`}
      ${alone.length > 0 && html`
        <ul class="tasks-alone">
          ${alone.map((task) => html`<li key=${task.id}><${Box} ...${{ task, centre, onOpen }} /></li>`)}
        </ul>`}
      ${tasks.some((task) => task.linksElsewhere > 0) && html`
        <p class="small muted">+N counts linked tasks that are not shown. Open a task to see them.</p>`}
    </div>`;
}

/** One stop for Tab. The arrow keys move within it. */
function Linked({ tasks, edges, layout, centre, onOpen }) {
  const drawing = useRef();
  const [visited, setVisited] = useState(null);
  const [lit, setLit] = useState(null);
  const start = [centre, ...tasks.map((task) => task.id)].find((id) => layout.boxes.has(id));
  const stop = layout.boxes.has(visited) ? visited : start;
  const { x, y } = layout.boxes.get(start);
  // A large drawing opens at the task that was asked for, or else at the most pressing one.
  useLayoutEffect(() => {
    const canvas = drawing.current.parentElement;
    canvas.scrollTo(x + (BOX.width - canvas.clientWidth) / 2, y + (BOX.height - canvas.clientHeight) / 2);
  }, [start, x, y]);
  const touches = (link) => link.source === lit || link.target === lit;
  const onKeyDown = (event) => {
    const next = event.altKey || event.ctrlKey || event.metaKey ? undefined : step(layout, stop, event.key);
    if (next === undefined) return;
    event.preventDefault();
    drawing.current.querySelector(`[data-task="${CSS.escape(next)}"]`).focus();
  };
  return html`
    <div class="tasks-canvas">
      <svg ref=${drawing} width=${layout.width} height=${layout.height} role="group" aria-label="Task graph"
        aria-describedby="tasks-keys" onKeyDown=${onKeyDown}>
        <marker id="tasks-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"
          markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z" /></marker>
        ${layout.links.map((link) => html`<path class="tasks-link ${link.kind}" d=${link.path} />`)}
        <g>${layout.links.filter(touches).map((link) => html`
          <path class="tasks-link lit ${link.kind}" d=${link.path} />`)}</g>
        ${tasks.filter((task) => layout.boxes.has(task.id)).map((task) => html`
          <foreignObject key=${task.id} x=${layout.boxes.get(task.id).x - RING} y=${layout.boxes.get(task.id).y - RING}
            width=${BOX.width + 2 * RING} height=${BOX.height + 2 * RING}>
            <div class="tasks-seat">
              <${Box} ...${{ task, centre, onOpen }} tabindex=${task.id === stop ? 0 : -1}
                aria-description=${linksInWords(task, tasks, edges) || undefined}
                onFocus=${() => (setVisited(task.id), setLit(task.id))} onBlur=${() => setLit(null)}
                onMouseEnter=${() => setLit(task.id)} onMouseLeave=${() => setLit(null)} />
            </div>
          </foreignObject>`)}
      </svg>
    </div>`;
}

/** Left and right follow a link, and up and down go through a column. Undefined for a key that does not move. */
function step({ boxes, links }, id, key) {
  const here = boxes.get(id);
  const inColumn = (sign) =>
    [...boxes].filter(([, box]) => box.x === here.x && sign * (box.y - here.y) > 0).map(([other]) => other);
  const choices = {
    ArrowLeft: () => links.filter((link) => link.target === id).map((link) => link.source),
    ArrowRight: () => links.filter((link) => link.source === id).map((link) => link.target),
    ArrowUp: () => inColumn(-1),
    ArrowDown: () => inColumn(1),
  }[key]?.();
  const distance = (other) => Math.hypot(boxes.get(other).x - here.x, boxes.get(other).y - here.y);
  return choices && (choices.sort((one, other) => distance(one) - distance(other))[0] ?? id);
}

function Box({ task, centre, onOpen, ...rest }) {
  return html`
    <button type="button" class=${classes("tasks-box", `is-${task.state}`, task.id === centre && "is-centre")}
      data-task=${task.id} title=${task.title} aria-haspopup="dialog" onClick=${() => onOpen(task.id)} ...${rest}>
      <span class="tasks-title">${task.title}</span>
      <span class="tasks-meta">
        <span class="tasks-state">
          <${Icon} name=${STATES[task.state].icon} />
          <span>${sentence(task.state)}${task.state === "claimed" && task.claimedBy && ` by ${task.claimedBy}`}</span>
        </span>
        <span>P${task.priority}</span>
        ${task.linksElsewhere > 0 && html`
          <span>+${formatNumber(task.linksElsewhere)}<span class="visually-hidden"> linked tasks not shown</span>
          </span>`}
      </span>
    </button>`;
}

function Legend({ edges }) {
  const kinds = Object.keys(KINDS).filter((kind) => edges.some((edge) => edge.kind === kind));
  return html`
    <div class="tasks-legend small muted">
      ${kinds.map((kind) => html`
        <span class="row">
          <svg width="32" height="10" aria-hidden="true"><path class="tasks-link ${kind}" d="M0 5H32" /></svg>
          ${KINDS[kind]}
        </span>`)}
      <span id="tasks-keys" class="hide-on-phone">Left and right keys follow links; up and down move in a column.</span>
    </div>`;
}
