"""A chat as its client sees it: messages, slash commands, and a session that is resumed whenever it has stopped."""

import contextlib
import os
import re
import signal
import sys
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import click

from terret.base.errors import TerretError
from terret.cli import runs
from terret.cli.live import live_output
from terret.cli.output import note, print_json, say, warn
from terret.cli.receipt_text import usage_text
from terret.control.chats import find_session
from terret.controller.client import Message, ask, ensure_running, stream
from terret.gateway.models import with_whole_path
from terret.runs.events import Event
from terret.runs.sessions.variables import with_variables
from terret.runs.sessions.work import forget_conversation

HELP = """\
/diff     Show the changes that are not applied
/apply    Write them to your files
/new      Start a new conversation; the changes stay
/status   Show the state, the model and the usage
/stop     Stop the session and leave; `terret chat` resumes it
Ctrl-C cancels a turn. Ctrl-D leaves the session running. End a line with \\ to add another."""

_COMMAND = re.compile(r"/[a-z]+")


def stop_chat(agent: str | None) -> Message:
    name = find_session(agent, Path.cwd()).name
    ensure_running()
    return ask("chat.stop", {"name": name})


def report(failure: Message) -> None:
    note(f"Error: {failure['message']}\nNext: {failure['next']}")


class Chat:
    """With a session of this machine's controller. `chat_cluster` has the other kind."""

    def __init__(self, agent: str | None, model: str | None, runtime: str | None, *, yes: bool, as_json: bool) -> None:
        model = model and with_whole_path(model, Path())
        self._yes = yes
        self._as_json = as_json
        self._warnings: set[str] = set()
        self.stopped = False
        self.name = ""
        self._connect("chat.open", {"agent": agent, "folder": os.getcwd(), "model": model, "runtime": runtime})

    def stream(self, method: str, params: Message) -> Generator[Message, None, None]:
        return stream(method, params)

    def ask(self, method: str, **params: object) -> Message:
        return [{}, *self.stream(method, {"name": self.name, **params})][-1]

    def farewell(self) -> str:
        return f"The session is kept. Its changes: terret runs diff {self.name}"

    def send_all(self, lines: Iterable[str]) -> int:
        """Stops at the first message that does not succeed, since the later ones build on it."""
        turns = []
        try:
            for line in lines:
                if (text := line.strip()) and (end := self.enter(text)):
                    turns.append({"prompt": text} | {key: end[key] for key in ("state", "result", "failure")})
                    if end["state"] != "succeeded":
                        break
        except TerretError as error:
            if not turns:
                raise
            report(failure := {"category": "integration", "message": error.message, "next": error.next})
            turns.append({"prompt": text, "state": "failed", "result": "", "failure": failure})
        if self._as_json:
            with contextlib.suppress(TerretError):
                self.session = self.ask("chat.state")
            print_json({"session": self.session, "turns": turns})
        return int(any(turn["state"] != "succeeded" for turn in turns))

    def enter(self, text: str) -> Message | None:
        """Takes a message or a slash command, and returns the end of the message's turn."""
        if _COMMAND.fullmatch(text):
            with contextlib.redirect_stdout(sys.stderr) if self._as_json else contextlib.nullcontext():
                self._command(text)
            return None
        try:
            end = self._turn(text)
        except _NotSent:
            self._connect("chat.resume", {"name": self.name})
            end = self._turn(text)
        if end["result"] and not self._as_json and not (sys.stdout.isatty() and sys.stderr.isatty()):
            say(end["result"])
        if end["failure"]:
            report(end["failure"])
        elif end["state"] == "cancelled":
            note("Cancelled.")
        return end

    def _start(self, method: str, params: Message) -> Iterator[Message]:
        if ensure_running():
            note("Started a controller in the background. `terret controller --stop` ends it.")
        return self.stream(method, params | {"variables": with_variables({}, os.environ)})

    def _connect(self, method: str, params: Message) -> None:
        for session in self._start(method, params):
            self.session, self.name, self.stopped = session, session["name"], False
            note(f"Starting {self.name}…" if session["state"] == "Starting" else _headline(session))
        warn(*filter(self._is_new, self.session["warnings"]))

    def _turn(self, text: str) -> Message:
        with contextlib.closing(self.stream("chat.turn", {"name": self.name, "text": text})) as replies:
            try:
                reply = next(replies)
            except TerretError as error:
                if error.code in ("not-running", "no-controller"):
                    raise _NotSent(error.code, error.message, error.next) from None
                raise
            if reply["state"] == "Starting":
                note(f"Starting {self.name}…")
            with self._cancelling(reply["turn"]), live_output("Ctrl-C cancels") as listener:
                for reply in replies:
                    if reply["event"] != "warning" or self._is_new(reply["text"]):
                        listener(Event(reply["event"], reply))
        return reply

    @contextlib.contextmanager
    def _cancelling(self, turn: str) -> Iterator[None]:
        """Ctrl-C cancels the turn and waits for its end. A second one does not wait."""

        def cancel(*_: object) -> None:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            with contextlib.suppress(TerretError):
                self.ask("chat.cancel", turn=turn)

        before = signal.signal(signal.SIGINT, cancel)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    def _is_new(self, warning: str) -> bool:
        new = warning not in self._warnings
        self._warnings.add(warning)
        return new

    def _diff(self) -> None:
        click.get_current_context().invoke(runs.diff, run_id=self.name)

    def _apply(self) -> None:
        click.get_current_context().invoke(runs.apply, run_id=self.name, yes=self._yes)

    def _forget(self) -> None:
        forget_conversation(self.name)

    def _stop(self) -> Message:
        return stop_chat(self.name)

    def _command(self, command: str) -> None:
        match command:
            case "/diff":
                self._diff()
            case "/apply":
                self._apply()
            case "/new":
                self._forget()
                note("This is a new conversation.")
            case "/status":
                session = self.ask("chat.state")
                say(f"{_headline(session)}\nSo far: {usage_text(session['usage'])}")
            case "/stop":
                self.stopped = True
                self.session = self._stop()
                note(f"{self.name} is stopped. Its conversation and changes are kept.")
            case "/help":
                say(HELP)
            case _:
                raise TerretError("usage", f"There is no command {command}.", "See /help.")


class _NotSent(TerretError):
    """The session has not seen the message, so it can be sent again."""


def _headline(session: Message) -> str:
    return "{state}: {name}, {runtime} on {model}\nIt works on a copy of {repository}.".format_map(session)
