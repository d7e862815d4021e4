"""Showing a run's events on stderr as they happen."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from terret.cli.output import note, printable
from terret.cli.receipt_text import usage_text
from terret.runs.events import Event, Listener

if TYPE_CHECKING:
    from rich.console import RenderableType

    from terret.cli.card_prompt import CardPrompt
    from terret.control.cards import Card

_MAX_HELD_CHARACTERS = 4000


class Lines:
    """Prints finished lines, and holds what is still changing."""

    def __init__(self) -> None:
        self.text = ""
        self.tools: dict[str, str] = {}
        self.usage = ""
        self._card = ""

    def __call__(self, event: Event) -> None:
        # A closed terminal or pipe must not fail the run.
        with contextlib.suppress(OSError):
            if event.kind == "text":
                self._add_text(event.data["text"])
            elif event.kind == "tool":
                self._update_tool(event.data)
            elif event.kind == "usage":
                self.usage = usage_text(event.data)
            elif event.kind == "refusal":
                self.flush()
                self.print(event.data["text"], "yellow")
            elif event.kind == "warning":
                self.flush()
                self.print(f"Warning: {event.data['text']}", "yellow")
            elif event.kind == "step":
                self.flush()
                self.print(event.data["text"], "bold")
            elif event.kind == "card":
                self.flush()
                self._show_card(event.data["id"], event.data["answer"])

    def ask(self, card: "Card") -> None:
        self.print(f"To allow it: terret grant add {card.id}")

    def _show_card(self, card_id: str, answer: str) -> None:
        """The text comes from the store, which is what an answer would grant."""
        from terret.cli.card_text import card_text
        from terret.control.cards import find_card

        if answer in ("allowed", "denied"):
            self.print(f"Card {card_id} is {answer}.", "yellow")
        elif answer == "waiting" and (card := find_card(card_id)):
            if card_id != self._card:
                self._card = card_id
                self.print(card_text(card), "yellow")
            self.ask(card)

    def print(self, line: str, style: str = "") -> None:
        note(line)

    def flush(self) -> None:
        text, self.text = self.text, ""
        if text.strip():
            self.print(text)

    def _add_text(self, text: str) -> None:
        *lines, self.text = (self.text + text).split("\n")
        for line in lines:
            self.print(line)
        if len(self.text) > _MAX_HELD_CHARACTERS:
            self.flush()

    def _update_tool(self, tool: dict[str, Any]) -> None:
        self.flush()
        title = " ".join(tool["title"].split())
        self.tools[tool["id"]] = title
        if tool["status"] in ("completed", "failed"):
            del self.tools[tool["id"]]
            failed = tool["status"] == "failed"
            self.print(f"  {'✗' if failed else '✓'} {title}", "red" if failed else "cyan")


class _Terminal(Lines):
    """Also keeps the unfinished line, the running tools, the time and the spend at the foot of the screen."""

    def __init__(self, hint: str) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        super().__init__()
        self._hint = hint
        self._prompt: CardPrompt | None = None
        self._started = time.monotonic()
        self._spinner = Spinner("dots", style="dim")
        self.live = Live(console=Console(stderr=True), get_renderable=self._foot, transient=True)

    def print(self, line: str, style: str = "") -> None:
        self.live.console.print(
            printable(line), style=style, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def ask(self, card: "Card") -> None:
        from terret.cli.card_prompt import CardPrompt, can_ask

        if not can_ask():
            super().ask(card)
        elif not (self._prompt and self._prompt.card.id == card.id):
            self.stop_asking()
            self._prompt = CardPrompt(card, self.print)

    def stop_asking(self) -> None:
        if self._prompt:
            self._prompt.close()

    def _foot(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        parts = [f"{time.monotonic() - self._started:.0f} s", self.usage, self._hint]
        self._spinner.update(text=Text(" · ".join(filter(None, parts)), style="dim"))
        tools = [Text(f"  … {printable(t)}", "cyan", no_wrap=True, overflow="ellipsis") for t in [*self.tools.values()]]
        if self._prompt and self._prompt.question:  # alone, so that nothing of the agent's can push it off the screen
            return Group(Text(self._prompt.question, "bold yellow", overflow="fold"), self._spinner)
        return Group(*[Text(printable(self.text))] * bool(self.text), *tools[-5:], self._spinner)


def without_answers(listener: Listener) -> Listener:
    """For agents whose answer is a result in JSON, which the command then shows in a better form."""
    return lambda event: None if event.kind == "text" else listener(event)


@contextlib.contextmanager
def live_output(hint: str = "Ctrl-C stops and keeps the work") -> Iterator[Listener]:
    lines = _Terminal(hint) if sys.stderr.isatty() else Lines()
    with lines.live if isinstance(lines, _Terminal) else contextlib.nullcontext():
        try:
            yield lines
        finally:
            if isinstance(lines, _Terminal):
                lines.stop_asking()
            with contextlib.suppress(OSError):
                lines.flush()
