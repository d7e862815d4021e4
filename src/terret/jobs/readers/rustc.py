"""The Rust compiler and Clippy, as text and as Cargo's JSON messages."""

import contextlib
import json
import re
from collections.abc import Sequence

from terret.jobs.results import MALFORMED, is_foreign
from terret.jobs.scanning import BaseReader, Line, Rule
from terret.jobs.stacks import (
    Place,
    first_own,
)

_SPAN = r"\s*(?:-->|:::) (.+):([0-9]{1,9}):([0-9]{1,9})$"
_BLOCK_END = re.compile(r"\s*(?:error|warning)[:\[]|$")


class RustcReader(BaseReader):
    def rules(self) -> Sequence[Rule]:
        return [
            (r"(error|warning)(?:\[([\w-]+)\])?: (.*)", self._diagnostic),
            (r'\{"(?:reason":"compiler-message|\$message_type":"diagnostic)"', self._json),
        ]

    def _diagnostic(self, line: Line, severity: str, code: str | None, message: str) -> None:
        if not any("--> " in text for text in line.after(4, _BLOCK_END)):
            if code and severity == "error":
                self.results.error(None, None, None, code, message, weak=True)
            self.results.errors_admitted |= severity == "error" and message.startswith("could not compile")
        elif severity == "warning":
            self.results.warnings += 1
        else:
            lines = list(line.after(80, _BLOCK_END))
            spans = [Place(m[1], int(m[2]), int(m[3])) for text in lines if (m := re.match(_SPAN, text))]
            labels = (re.match(r"\s*\|[ |_-]*\^+-* (?!help:)(.+)", text) for text in lines)
            label = next((f": {match[1]}" for match in labels if match), "")
            self.results.error(*first_own(spans), code, message + label)

    def _json(self, line: Line) -> None:
        with contextlib.suppress(*MALFORMED):
            item = json.loads(line.text)
            item = item["message"] if "reason" in item else item
            for span in [span for span in item["spans"] if span["is_primary"]][:1]:
                message = ": ".join(filter(None, [item["message"], span["label"]]))
                while is_foreign(span["file_name"]) and span["expansion"]:
                    span = span["expansion"]["span"]
                place = span["file_name"], span["line_start"], span["column_start"]
                self.results.diagnostic(item["level"], *place, (item["code"] or {}).get("code"), message)
