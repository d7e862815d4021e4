// The label that says who vouches for a statement. A claim gets no colour and no icon, so it never looks verified.

import { html, Badge } from "../../kit.js";

const KINDS = {
  requested: { label: "Requested", meaning: "What was asked for" },
  resolved: { label: "Resolved", meaning: "What admission decided" },
  recorded: { label: "Recorded", meaning: "What Terret wrote down as it ran" },
  enforced: { label: "Platform-enforced", meaning: "Held from outside the agent", tone: "success", icon: "shield" },
  observed: { label: "Observed", meaning: "Seen by the gateway in the model's traffic", tone: "info", icon: "eye" },
  claimed: { label: "Adapter-claimed", meaning: "The runtime's own word, which nothing checks", claim: true },
  said: { label: "The agent's word", meaning: "What the agent said, which proves nothing", claim: true },
};

export function Voucher({ kind }) {
  const { label, meaning, tone = "neutral", icon, claim } = KINDS[kind];
  return html`<${Badge} tone=${tone} icon=${icon} title=${meaning} class=${claim ? "run-claim" : ""}>${label}<//>`;
}
