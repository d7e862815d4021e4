"""A run's one ordered stream of events. It is recorded in the run's folder, and every surface renders it."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

from terret.runs.receipt import timestamp
from terret.runs.redaction import redact
from terret.runs.store import Run
from terret.runs.streamed_secrets import StreamRedactor

RECORDING = "events.jsonl"
FORMAT = "terret.events.v1"
_MAX_RECORDED_BYTES = 20 * 1024 * 1024


@dataclass(frozen=True)
class Event:
    kind: str
    """`step` (name, text), `text` (text), `tool` (id, title, kind, status), `usage` (as in the receipt),
    `refusal` (a tool's id, title and kind, and text), `card` (the id of the browser's card, and its answer so far)
    or `notice` (text that the agent wrote, and no model)."""
    data: dict[str, Any]


Listener = Callable[[Event], None]


class EventStream:
    def __init__(self, run: Run, file: IO[str], listener: Listener) -> None:
        self._run = run
        self._file = file
        self._listener = listener
        self._text = StreamRedactor()
        self._room = _MAX_RECORDED_BYTES
        self._write({"schemaVersion": FORMAT, "id": run.id})

    @property
    def run(self) -> Run:
        """The run that is recorded. For a step of a workflow, that is the whole."""
        return self._run

    def emit(self, kind: str, data: dict[str, Any]) -> None:
        if kind == "text":
            data = data | {"text": self._text.feed(data["text"], self._run.secrets)}
        event = Event(kind, redact(data, self._run.secrets))
        self._write({"at": timestamp(), "event": kind, **event.data})
        self._listener(event)

    def tool_detail(self, data: dict[str, Any]) -> None:
        """A `tool-detail` event: a tool's id, and any of name, input and output. Too large to be recorded."""
        self._listener(Event("tool-detail", redact(data, self._run.secrets)))

    def step(self, name: str, text: str) -> None:
        self.emit("step", {"name": name, "text": text})

    def _write(self, record: dict[str, Any]) -> None:
        if self._file.closed:
            return
        line = json.dumps(record) + "\n"
        self._room -= len(line)
        if self._room < 0:
            self._run.warn(f"The recording was cut at {_MAX_RECORDED_BYTES:,} bytes.")
            return
        try:
            self._file.write(line)
            self._file.flush()
        except OSError as error:
            self._run.warn(f"The recording was cut: {error.strerror}.")
            with contextlib.suppress(OSError):  # it would try the same bytes again
                self._file.close()
