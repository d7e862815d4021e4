// The oldest card that an agent is waiting for, above any page.
import { announce, html, useEffect, useState } from "../../kit.js";
import { ApprovalCard, kindName, useCards } from "./card.js";

/** The page's own requests go first. */
const HEAD_START_MS = 1500;

export function WaitingCard() {
  const [started, setStarted] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setStarted(true), HEAD_START_MS);
    return () => clearTimeout(timer);
  }, []);
  const { data, reload } = useCards(started);
  const [card, ...others] = data?.cards.filter(({ state }) => state === "waiting") ?? [];
  useEffect(() => {
    if (card) announce(`Approval needed: ${kindName(card.kind)}. ${card.origin ?? ""}`);
  }, [card?.id]);
  if (!card) return null;
  return html`<div class="approval-waiting">
    <${ApprovalCard} key=${card.id} card=${card} onAnswered=${reload}>
      ${others.length > 0 && html`<a href="/browser">${others.length} more</a>`}
    <//>
  </div>`;
}
