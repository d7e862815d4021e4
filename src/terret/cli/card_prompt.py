"""Answering a run's card with one key, while its events go on being shown."""

import contextlib
import os
import select
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator

from terret.base.errors import TerretError
from terret.cli.card_text import permission_text
from terret.cli.output import has_terminal
from terret.control.cards import Card, allow_card, attend, deny_card, find_card

_ATTENDED_SECONDS = 30
_POLL_SECONDS = 0.2


def can_ask() -> bool:
    """A command in the background may not read the terminal."""
    try:
        return has_terminal() and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return False


class CardPrompt:
    """Asks until the card has an answer, from here or from anywhere else."""

    def __init__(self, card: Card, tell: Callable[[str], None]) -> None:
        self.card = card
        self.question = ""
        """Empty unless a key would answer it."""
        self._tell = tell
        self._over = threading.Event()
        attend(card.holder, _ATTENDED_SECONDS)
        self._thread = threading.Thread(target=self._ask, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._over.set()
        self._thread.join()

    def _ask(self) -> None:
        card = self.card
        try:
            with _single_keys():
                self.question = (
                    f"Let it {permission_text(card)}?\n[y] yes, for this agent  [a] yes, for any agent  [n] no"
                    "  (a grant lasts an hour)"
                )
                if (key := self._key()) == b"n":
                    deny_card(card.id)
                elif key:
                    allow_card(card.id, only_holder=key == b"y")
        except TerretError as error:
            self._tell(error.message)
        except (OSError, termios.error):
            pass  # the terminal is gone, and so the card is soon unattended
        finally:
            self.question = ""

    def _key(self) -> bytes | None:
        renewed = time.monotonic()
        while not self._over.is_set() and (now := find_card(self.card.id)) and now.state == "waiting":
            if time.monotonic() - renewed > _ATTENDED_SECONDS / 6:
                attend(self.card.holder, _ATTENDED_SECONDS)
                renewed = time.monotonic()
            if select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
                # Read whole, so that a letter in a paste or in an arrow key's code answers nothing.
                if (keys := os.read(sys.stdin.fileno(), 1024).lower()) and keys.strip() in (b"y", b"a", b"n"):
                    return keys.strip()
                if not keys:
                    break
        return None


@contextlib.contextmanager
def _single_keys() -> Iterator[None]:
    """What was typed before the question, or after its answer, is thrown away."""
    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin, termios.TCSAFLUSH)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
