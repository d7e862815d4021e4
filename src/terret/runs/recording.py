"""Following a run's recording, whichever process writes it. An event's number is its line, and so never changes."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from itertools import takewhile
from pathlib import Path

from terret.base.errors import newer_format
from terret.runs.events import FORMAT, RECORDING, Event
from terret.runs.manage import find_run
from terret.runs.store import Run

_POLL_SECONDS = 0.05
_RECEIPT_POLL_SECONDS = 0.2
_BATCH_BYTES = 64 * 1024


async def follow_run(run: Run, after: int = 0) -> AsyncIterator[tuple[int, Event]]:
    """Yields the events numbered above `after`, from 1. The last is `finished`, with the phase, failure and usage."""
    reader, checked = Reader(run.folder / RECORDING, after), time.monotonic()
    while True:
        # The receipt was read before these lines, so if it says finished, no line can follow them.
        if (events := await asyncio.to_thread(reader.read)) is not None:
            for numbered in events:
                yield numbered
        elif run.finished:
            break
        else:
            await asyncio.sleep(_POLL_SECONDS)
            if time.monotonic() - checked > _RECEIPT_POLL_SECONDS:
                run, checked = await asyncio.to_thread(find_run, run.id), time.monotonic()
    if (last := max(reader.lines, 1)) > after:
        receipt = run.receipt
        ending = {"phase": receipt["phase"], "failure": receipt["failure"], "usage": receipt["usage"]}
        yield last, Event("finished", {"at": receipt["finishedAt"], **ending})


class Reader:
    def __init__(self, path: Path, after: int) -> None:
        self._path = path
        self._after = after
        self._offset = 0
        self.lines = 0

    def read(self) -> list[tuple[int, Event]] | None:
        """The events of some further lines, or None if there is no whole line yet."""
        try:
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                lines = list(takewhile(lambda line: line.endswith(b"\n"), file.readlines(_BATCH_BYTES)))
        except FileNotFoundError:
            return None
        events = []
        for number, line in enumerate(lines, self.lines):
            with contextlib.suppress(ValueError):  # a line that a full disk or a power cut spoiled costs only itself
                if number == 0 and json.loads(line).get("schemaVersion") != FORMAT:
                    raise newer_format(self._path)
                if number > self._after:
                    record = json.loads(line)
                    events.append((number, Event(record.pop("event"), record)))
        self.lines += len(lines)
        self._offset += sum(map(len, lines))
        return events if lines else None
