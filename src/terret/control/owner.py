"""The owner as the browser meets them: their grants, and a card where there is none. It has no way to approve."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from terret.browser.tool import Denied, Need
from terret.control.cards import Card, find_card, is_attended, raise_card
from terret.control.grants import Asker, is_granted

Answer = Literal["waiting", "allowed", "denied", "unattended"]

WAIT_SECONDS = 45.0
"""Below the minute after which clients give a call up."""
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class CardOwner:
    asker: Asker
    on_card: Callable[[Card, Answer], None] = lambda _card, _answer: None
    """Is told when a call starts to wait for a card, and what came of it."""
    wait: float = WAIT_SECONDS
    unattended_wait: float = WAIT_SECONDS
    """How long a card waits while no terminal and no studio shows it."""

    def allows(self, need: Need) -> bool:
        return is_granted(self.asker, need.kind, need.origin or None, need.subject)

    async def require(self, need: Need) -> None:
        if self.allows(need):
            return
        card = raise_card(self.asker, need.kind, need.origin or None, need.subject, need.summary, need.detail)
        if card.state != "denied":
            self.on_card(card, "waiting")
        answer = await self._answer(need, card)
        self.on_card(card, answer)
        if answer == "denied":
            raise Denied(need)
        if answer != "allowed":
            raise Denied(
                need,
                f"The owner has not answered card {card.id}, for {need.origin or 'a script'}.",
                f"They can allow it in the studio, or with `terret grant add {card.id}`. Never run that yourself. "
                "Tell them, or call again to go on waiting.",
            )

    async def _answer(self, need: Need, card: Card) -> Answer:
        began = time.monotonic()
        while True:
            now = find_card(card.id)  # read first, since a grant removes its card
            if self.allows(need):
                return "allowed"
            if now is None or now.state == "denied":
                return "denied"
            waited = time.monotonic() - began
            if waited >= self.unattended_wait and not is_attended(self.asker.holder):
                return "unattended"
            if waited >= self.wait:
                return "waiting"
            await asyncio.sleep(_POLL_SECONDS)
