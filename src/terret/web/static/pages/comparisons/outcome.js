import { html, Badge } from "../../kit.js";

const STATUSES = {
  accept: { label: "Accept", tone: "success", icon: "success" },
  reject: { label: "Reject", tone: "danger", icon: "error" },
  need_more_work: { label: "Needs more work", tone: "warning", icon: "warning" },
  insufficient_evidence: { label: "Not enough evidence", tone: "info", icon: "help" },
  infrastructure_error: { label: "Infrastructure error", tone: "danger", icon: "warning" },
};
const UNFINISHED = { label: "Unfinished", tone: "neutral", icon: "clock" };
const PROBLEMS = { "no-verdict": UNFINISHED, "newer-format": { label: "Newer format", tone: "warning", icon: "help" } };
const UNREADABLE = { label: "Unreadable", tone: "danger", icon: "ban" };

export const SIDES = ["baseline", "candidate"];

export function outcomeOf({ verdict, problem }) {
  if (problem) return PROBLEMS[problem.code] ?? UNREADABLE;
  return verdict.complete || verdict.status === "infrastructure_error" ? STATUSES[verdict.status] : UNFINISHED;
}

export function Outcome({ comparison }) {
  const { label, tone, icon } = outcomeOf(comparison);
  return html`<${Badge} tone=${tone} icon=${icon}>${label}<//>`;
}

export function signed(points, digits = 1) {
  return `${points > 0 ? "+" : points < 0 ? "−" : ""}${Math.abs(points).toFixed(digits)}`;
}

export const intervalText = ([low, high]) => `${signed(low)} to ${signed(high)}`;
export const axisText = (axis) => axis.replaceAll("+", " and ") || "nothing";
export const decimal = (value) => (value === null ? "Unknown" : String(Number(value.toFixed(2))));
