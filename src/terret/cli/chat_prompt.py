"""The prompt of `terret chat` on a terminal, with line editing, and what the session does while it waits."""

import contextlib
import readline
import sys
import threading

import click

from terret.base.errors import TerretError
from terret.cli.chat_client import Chat, report
from terret.cli.live import Lines
from terret.cli.output import colour_allowed, note, printable
from terret.controller.client import Message
from terret.runs.events import Event

_SHOWN_CHARACTERS = 600


class _Prompt(Lines):
    """Reads messages, and prints above the line that is being typed."""

    def __init__(self, chat: Chat) -> None:
        super().__init__()
        self._chat = chat
        self._shown: str | None = None
        self._watcher: threading.Thread | None = None
        self._unasked: str | None = None
        """The turn that a background job started."""

    def read(self) -> str:
        if not (self._watcher and self._watcher.is_alive()):
            self._watcher = threading.Thread(target=self._watch, daemon=True)
            self._watcher.start()
        lines: list[str] = []
        try:
            while not lines or lines[-1].endswith("\\"):
                self._shown = ". " if lines else "> "
                lines.append(input(self._shown))
        finally:
            self._shown = None
        return "\n".join(line.removesuffix("\\") for line in lines).strip()

    def interrupt(self) -> None:
        if self._unasked:
            with contextlib.suppress(TerretError):
                self._chat.ask("chat.cancel", turn=self._unasked)

    def print(self, line: str, style: str = "") -> None:
        if (shown := self._shown) is None:
            note(line)
        else:
            typed = readline.get_line_buffer().rpartition("\n")[2]
            sys.stdout.write(f"\r\x1b[K{printable(line)}\n{shown}{typed}")
            sys.stdout.flush()

    def _watch(self) -> None:
        with contextlib.suppress(TerretError, OSError):
            for event in self._chat.stream("chat.watch", {"name": self._chat.name}):
                self._show(event)

    def _show(self, event: Message) -> None:
        if event["event"] == "state" and event["state"] in ("Stopped", "Failed") and self._shown:
            reason = f" {event['failure']['message']}" if event["failure"] else ""
            self.print(f"{event['state']}.{reason} Your next message resumes the session.")
        elif event["event"] == "turn" and event["origin"] == "jobs":
            self._unasked = event["turn"]
            self.print("A background job has finished.")
        elif self._unasked and event.get("turn") == self._unasked:
            self(Event(event["event"], event))
            if event["event"] == "end":
                self._unasked = None
                self.flush()
                self.print(f"Error: {event['failure']['message']}" if event["failure"] else "")


def converse(chat: Chat) -> int:
    if "libedit" not in (readline.__doc__ or ""):
        readline.parse_and_bind("set enable-bracketed-paste on")  # pasted lines are one message
    _recall(chat)
    note("/help lists the commands. Ctrl-D leaves.")
    prompt = _Prompt(chat)
    while not chat.stopped:
        try:
            note()
            if text := prompt.read():
                chat.enter(text)
        except EOFError:
            note(f"\n{chat.farewell()}")
            break
        except (KeyboardInterrupt, click.Abort):
            note()
            prompt.interrupt()
        except TerretError as error:
            report({"message": error.message, "next": error.next})
    return 0


def _recall(chat: Chat) -> None:
    """Shows where the conversation was, and puts its messages within reach of the arrow keys."""
    turns = [turn for turn in chat.ask("chat.transcript")["turns"] if turn["origin"] == "user"]
    for turn in turns:
        readline.add_history(printable(turn["prompt"]))
    for turn in turns[-1:]:
        texts = (
            text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS)
            for text in (turn["prompt"], turn["result"])
        )
        click.secho(printable("\n> {}\n{}\n".format(*texts)), dim=True, color=colour_allowed())
