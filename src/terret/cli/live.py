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

_MAX_HELD_CHARACTERS = 4000


class Lines:
    """Prints finished lines, and holds what is still changing."""

    def __init__(self) -> None:
        self.text = ""
        self.tools: dict[str, str] = {}
        self.usage = ""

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
        self._started = time.monotonic()
        self._spinner = Spinner("dots", style="dim")
        self.live = Live(console=Console(stderr=True), get_renderable=self._foot, transient=True)

    def print(self, line: str, style: str = "") -> None:
        self.live.console.print(
            printable(line), style=style, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def _foot(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        parts = [f"{time.monotonic() - self._started:.0f} s", self.usage, self._hint]
        self._spinner.update(text=Text(" · ".join(filter(None, parts)), style="dim"))
        tools = [Text(f"  … {printable(t)}", "cyan", no_wrap=True, overflow="ellipsis") for t in [*self.tools.values()]]
        return Group(*[Text(printable(self.text))] * bool(self.text), *tools[-5:], self._spinner)


@contextlib.contextmanager
def live_output(hint: str = "Ctrl-C stops and keeps the work") -> Iterator[Listener]:
    lines = _Terminal(hint) if sys.stderr.isatty() else Lines()
    with lines.live if isinstance(lines, _Terminal) else contextlib.nullcontext():
        try:
            yield lines
        finally:
            with contextlib.suppress(OSError):
                lines.flush()
