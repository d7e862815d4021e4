"""Noticing that the model goes round in circles."""

import json
from collections import Counter
from dataclasses import replace
from typing import Any

from terret.runtimes.builtin.tools.results import Result
from terret.runtimes.builtin.tools.toolbox import headline

_MAX_FAILURES = 5
_MAX_SAME_RESULTS = 12
_WARNING = "\n\n[You have made this call {times} times, and nothing has changed. Try another way, or stop and say why.]"


class Repeats:
    def __init__(self) -> None:
        self.stuck = ""
        """Why the turn must end, once it must."""
        self._failures: Counter[str] = Counter()
        self._last = ("", "")
        self._in_a_row = 0

    def note(self, name: str, arguments: dict[str, Any], result: Result) -> Result:
        """Counts a call. Returns its result, with a warning for the model when a limit is near."""
        call = json.dumps([name, arguments], sort_keys=True)
        kind, title = headline(name, arguments)
        self._in_a_row = self._in_a_row + 1 if self._last == (call, result.text) else 1
        self._last = (call, result.text)
        if result.failed:
            self._failures[call] += 1
            times, limit, how = self._failures[call], _MAX_FAILURES, "failed"
        else:
            times, limit, how = self._in_a_row, _MAX_SAME_RESULTS, "gave the same result"
            # After a change, a call that failed before, such as the tests, is worth making again.
            if kind in ("edit", "execute"):
                self._failures.clear()
        if times >= limit:
            self.stuck = f"The model is stuck: the same call {how} {times} times ({title})."
        return replace(result, text=result.text + _WARNING.format(times=times)) if times >= limit - 2 else result
