// Line icons on a 24-unit grid, each one path.
import { classes, html } from "../lib/view.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const box = (x, y, width, height) =>
  `M${x + 2} ${y}h${width - 4}q2 0 2 2v${height - 4}q0 2-2 2h${4 - width}q-2 0-2-2v${4 - height}q0-2 2-2z`;
const DISC = ring(12, 12, 9);
const SHEET = "M14 3H7Q5 3 5 5v14q0 2 2 2h10q2 0 2-2V8z";

const PATHS = {
  play: "M7 5v14l12-7z",
  stop: box(6, 6, 12, 12),
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  x: "M6 6l12 12M18 6L6 18",
  check: "M5 12.5l4.5 4.5L19 7",
  "chevron-right": "M9.5 6l6 6-6 6",
  "chevron-left": "M14.5 6l-6 6 6 6",
  "chevron-down": "M6 9.5l6 6 6-6",
  "arrow-right": "M5 12h14M13 6l6 6-6 6",
  search: `${ring(10.5, 10.5, 6.5)}M15.5 15.5L20 20`,
  refresh: "M19.5 14.5a8 8 0 1 1-1-7L20 9.5M20 4.5v5h-5",
  copy: `${box(9, 9, 11, 11)}M5 15q-1 0-1-2V6q0-2 2-2h7q2 0 2 1`,
  download: "M12 4v11M7.5 10.5L12 15l4.5-4.5M5 20h14",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  edit: "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  send: "M12 19V5M6 11l6-6 6 6",
  info: `${DISC}M12 11v5M12 8v.01`,
  warning: "M12 4L2.5 20h19zM12 10v4M12 17v.01",
  error: `${DISC}M9 9l6 6M15 9l-6 6`,
  success: `${DISC}M8 12.5l3 3 5-6`,
  circle: DISC,
  clock: `${DISC}M12 7v5l3 2`,
  ban: `${DISC}M5.7 5.7l12.6 12.6`,
  help: `${DISC}M9.5 9.5a2.5 2.5 0 1 1 4 2q-1.5 1-1.5 2M12 16.5v.01`,
  shield: "M12 3l7.5 3v6q0 6-7.5 9-7.5-3-7.5-9V6zM9 12l2 2 4-4.5",
  lock: `${box(5, 11, 14, 10)}M8 11V7a4 4 0 0 1 8 0v4`,
  eye: `M2.5 12Q6 5.5 12 5.5T21.5 12Q18 18.5 12 18.5T2.5 12z${ring(12, 12, 2.5)}`,
  diff: `${SHEET}M12 8v5M9.5 10.5h5M9.5 16.5h5`,
  branch: `${ring(7, 18, 2.5)}${ring(17, 6, 2.5)}M7 4v11.5M17 8.5q0 5-10 5`,
  terminal: `${box(3, 4, 18, 16)}M7.5 9l3 3-3 3M13 15h4`,
  chat: "M6 4h12q2 0 2 2v8q0 2-2 2H9l-5 4V6q0-2 2-2z",
  user: `${ring(12, 8, 4)}M4.5 20q1.5-5 7.5-5t7.5 5`,
  agent: `${box(4, 8, 16, 12)}M12 8V4h-2M9 13v2M15 13v2`,
  runs: `${DISC}M10 8.5v7l5.5-3.5z`,
  harness: `${ring(12, 9, 6)}M12 15v5M7.5 20.5h9`,
  tasks: `${box(3, 9, 6, 6)}${box(15, 3, 6, 6)}${box(15, 15, 6, 6)}M9 12h3M15 6h-3v12h3`,
  skills: "M5 18.5V5q0-2 2-2h12v13H7.5a2.5 2.5 0 0 0 0 5H19M9.5 7.5h5",
  compare: "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6",
  context: "M12 4l9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
  cluster: `${box(3, 4, 18, 7)}${box(3, 13, 18, 7)}M7 7.5v.01M7 16.5v.01`,
  sun: `${ring(12, 12, 4)}M12 3v1M12 20v1M3 12h1M20 12h1M5.6 5.6l.7.7M17.7 17.7l.7.7M5.6 18.4l.7-.7M17.7 6.3l.7-.7`,
  moon: "M20 14.5A8.5 8.5 0 1 1 9.5 4 8 8 0 0 0 20 14.5z",
  monitor: `${box(3, 4, 18, 12)}M12 16v4M8 20h8`,
  offline: "M4 4l16 16M3 9.5q2-2 4.5-2.7M12 6q5.5 0 9 3.5M6.5 13.5q2-2 4.5-2.3M9.5 16.5q2.5-2 5 0M12 20v.01",
  spinner: "M12 3a9 9 0 1 1-9 9",
};

/** Hidden from screen readers, unless it has a `label`. */
export function Icon({ name, label, class: extra }) {
  const meaning = label ? { role: "img", "aria-label": label } : { "aria-hidden": "true" };
  return html`<svg class=${classes("icon", name === "spinner" && "spin", extra)} viewBox="0 0 24 24" ...${meaning}>
    <path d=${PATHS[name] ?? PATHS.circle} />
  </svg>`;
}

/** A terret: the ring on a harness that every rein passes through. */
export function Mark() {
  return html`<svg class="mark" viewBox="0 0 32 32" aria-hidden="true">
    <rect width="32" height="32" rx="8" />
    <path d="${ring(16, 13.5, 6.5)}M16 20v5M11.5 25.5h9" />
    <path class="mark-rein" d="M3.5 17.5q3.5 0 6-1.5M13.5 14.5q5-3 15-3" />
  </svg>`;
}
