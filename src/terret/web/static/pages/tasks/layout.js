// Places linked tasks in columns, each to the right of all that it depends on, and orders them for few crossings.
// A link that skips columns passes through a thin slot in each. Links of one kind from one task share their slots,
// which keeps even a dense graph to a size that is laid out within a frame or two.

export const BOX = { width: 192, height: 80 };
const GAP = { column: 48, row: 12, group: 24 };
const MARGIN = 8;
const SWEEPS = 8;

/** Gives {width, height, boxes: Map(id -> {x, y}), links: [edge with its SVG `path`]} for the ids that have edges. */
export function layOut(ids, edges) {
  const boxes = new Map();
  const links = [];
  let top = MARGIN;
  for (const group of groups(ids, edges)) {
    const own = edges.filter((edge) => group.has(edge.source));
    const { columns, routes } = slots(columnsOf(group, own), own);
    untangle(columns);
    top = stack(columns, top) + GAP.group;
    for (const slot of columns.flat()) if (slot.id) boxes.set(slot.id, { x: slot.x, y: slot.y - BOX.height / 2 });
    links.push(...own.map((edge, at) => ({ ...edge, path: pathThrough(routes[at]) })));
  }
  const right = Math.max(0, ...[...boxes.values()].map((box) => box.x + BOX.width));
  return { width: right + MARGIN, height: top - GAP.group + MARGIN, boxes, links };
}

function groups(ids, edges) {
  const groupOf = new Map(ids.map((id) => [id, new Set([id])]));
  for (const { source, target } of edges) {
    const [kept, joining] = [groupOf.get(source), groupOf.get(target)];
    if (kept !== joining) for (const id of joining) groupOf.set(id, kept.add(id));
  }
  const linked = [...new Set(groupOf.values())].filter((group) => group.size > 1);
  return linked.map((group) => new Set(ids.filter((id) => group.has(id))));
}

/** By the longest path. A merge can leave a cycle, whose closing link is then drawn backwards. */
function columnsOf(group, edges) {
  const column = new Map();
  const place = (id) => {
    if (!column.has(id)) {
      column.set(id, -1);
      const before = edges.filter((edge) => edge.target === id).map((edge) => place(edge.source));
      column.set(id, Math.max(-1, ...before) + 1);
    }
    return column.get(id);
  };
  group.forEach(place);
  return column;
}

function slots(column, edges) {
  const columns = [];
  const known = new Map();
  const slot = (key, at, id) => {
    if (!known.has(key)) {
      const x = MARGIN + at * (BOX.width + GAP.column);
      known.set(key, { id, x, y: 0, height: id ? BOX.height : 0, before: new Set(), after: new Set() });
      (columns[at] ??= []).push(known.get(key));
    }
    return known.get(key);
  };
  column.forEach((at, id) => slot(id, at, id));
  const routes = edges.map(({ source, target, kind }) => {
    const route = [known.get(source)];
    for (let at = column.get(source) + 1; at < column.get(target); at++) {
      route.push(slot(`${source} ${kind} ${at}`, at));
    }
    route.push(known.get(target));
    for (let at = 1; at < route.length && route[at].x > route[at - 1].x; at++) {
      route[at - 1].after.add(route[at]);
      route[at].before.add(route[at - 1]);
    }
    return route;
  });
  return { columns, routes };
}

function mean(neighbours, key, otherwise) {
  let sum = 0;
  for (const slot of neighbours) sum += slot[key];
  return neighbours.size ? sum / neighbours.size : otherwise;
}

/** Visits the columns from the left on even turns and from the right on odd ones, naming the side just left behind. */
function sweep(columns, turn, visit) {
  for (const column of turn % 2 ? [...columns].reverse() : columns) visit(column, turn % 2 ? "after" : "before");
}

/** Sorts each column by its neighbours' mean row, and keeps the best of several sweeps. */
function untangle(columns) {
  const number = (column) => column.forEach((slot, row) => (slot.row = row));
  columns.forEach(number);
  let best = { count: crossings(columns), order: columns.map((column) => [...column]) };
  for (let turn = 0; turn < SWEEPS && best.count; turn++) {
    sweep(columns, turn, (column, side) => {
      for (const slot of column) slot.pull = mean(slot[side], "row", slot.row);
      number(column.sort((one, other) => one.pull - other.pull));
    });
    const count = crossings(columns);
    if (count < best.count) best = { count, order: columns.map((column) => [...column]) };
  }
  columns.splice(0, columns.length, ...best.order);
}

function crossings(columns) {
  let count = 0;
  for (const column of columns) {
    const arrivals = [];
    for (const slot of column) {
      for (const end of slot.after) {
        for (let row = end.row + 1; row < arrivals.length; row++) count += arrivals[row] ?? 0;
      }
      for (const end of slot.after) arrivals[end.row] = (arrivals[end.row] ?? 0) + 1;
    }
  }
  return count;
}

/** Gives each slot its `y`, near its neighbours and from `top` down. Returns the bottom. */
function stack(columns, top) {
  for (const column of columns) spread(column, () => 0);
  for (let turn = 0; turn < 3; turn++) {
    sweep(columns, turn, (column, side) => spread(column, (slot) => mean(slot[side], "y", slot.y)));
  }
  const all = columns.flat();
  const shift = top - Math.min(...all.map((slot) => slot.y - slot.height / 2));
  for (const slot of all) slot.y = Math.round(slot.y + shift);
  return Math.max(...all.map((slot) => slot.y + slot.height / 2));
}

/** Slots that would overlap move as one block, to the mean of their wishes. */
function spread(column, wish) {
  const blocks = [];
  let used = 0;
  for (const slot of column) {
    slot.offset = used + slot.height / 2;
    used += slot.height + GAP.row;
    let block = { members: [slot], sum: wish(slot) - slot.offset };
    while (blocks.length && level(blocks.at(-1)) > level(block)) {
      const above = blocks.pop();
      block = { members: [...above.members, ...block.members], sum: above.sum + block.sum };
    }
    blocks.push(block);
  }
  for (const block of blocks) for (const slot of block.members) slot.y = level(block) + slot.offset;
}

const level = (block) => block.sum / block.members.length;

function pathThrough(route) {
  const bend = GAP.column / 2;
  const steps = route.slice(1).map((to, at) => {
    const [x, y] = [route[at].x + BOX.width, route[at].y];
    return `${at ? `H${x}` : `M${x},${y}`}C${x + bend},${y} ${to.x - bend},${to.y} ${to.x},${to.y}`;
  });
  return steps.join("");
}
