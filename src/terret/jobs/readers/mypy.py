"""mypy as text, with `--pretty` and with `-O json`, and Pyright."""

import contextlib
import json
import re
from collections.abc import Sequence

from terret.jobs.results import MALFORMED
from terret.jobs.scanning import FILE, NUMBER, BaseReader, Line, Rule


class MypyReader(BaseReader):
    def rules(self) -> Sequence[Rule]:
        python_file = rf"{FILE}(?:(?<=\.py)|(?<=\.pyi))"
        return [
            (rf"{python_file}(?::{NUMBER})?(?::{NUMBER})?(?::\d+:\d+)?: error:(.*)", self._error),
            (rf"{python_file}:{NUMBER}:{NUMBER} - (error|warning): (.*)", self._pyright),
            (r'\{"file": ".*"severity": ', self._json),
        ]

    def _error(self, line: Line, file: str, row: str | None, column: str | None, message: str) -> None:
        if not message.endswith("]"):
            wrapped = list(line.after(8, re.compile(r"\s|$|.*: (?:error|note):|Found \d")))
            message = " ".join([message, *wrapped]) if wrapped and wrapped[-1].endswith("]") else message
        coded = re.fullmatch(r"(.*) \[([a-z-]+)\]", message)
        code, message = (coded[2], coded[1]) if coded else (None, message)
        self.results.error(file, row, column, code, message, weak=line.indent > 0)

    def _pyright(self, line: Line, file: str, row: str, column: str, severity: str, message: str) -> None:
        self.results.diagnostic(severity, file, row, column, None, message)

    def _json(self, line: Line) -> None:
        with contextlib.suppress(*MALFORMED):
            item = json.loads(line.text)
            place = item["file"], item["line"], item["column"] + 1
            self.results.diagnostic(item["severity"], *place, item["code"], item["message"])
