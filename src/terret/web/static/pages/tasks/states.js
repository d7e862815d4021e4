import { html, Badge, sentence } from "../../kit.js";

/** Each state has its own word and icon, so that none is told by colour alone. */
export const STATES = {
  ready: { tone: "success", icon: "play" },
  claimed: { tone: "info", icon: "user" },
  waiting: { tone: "neutral", icon: "clock" },
  blocked: { tone: "danger", icon: "ban" },
  deferred: { tone: "warning", icon: "moon" },
  pinned: { tone: "neutral", icon: "lock" },
  closed: { tone: "neutral", icon: "check" },
};

export function State({ state }) {
  return html`<${Badge} ...${STATES[state]}>${sentence(state)}<//>`;
}

const LEADS = { blocks: "After", parent: "Part of", "waits-for": "After the children of" };

/** What the arrows into a task say, in words. */
export function linksInWords(task, tasks, edges) {
  const title = (id) => tasks.find((other) => other.id === id).title;
  const phrases = Object.entries(LEADS).flatMap(([kind, lead]) => {
    const sources = edges.filter((edge) => edge.target === task.id && edge.kind === kind);
    return sources.length ? [`${lead}: ${sources.map((edge) => title(edge.source)).join("; ")}.`] : [];
  });
  return phrases.join(" ");
}
