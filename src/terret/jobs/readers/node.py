"""Node.js: uncaught errors, and `node --test` with the spec and dot reporters."""

import re
from collections.abc import Sequence

from terret.jobs.scanning import BaseReader, Line, Rule
from terret.jobs.stacks import Place, first_own, js_location, js_message, js_place

_BLOCK_END = re.compile(r"\s*[✖✔⚠▶\u2139] |test at ")


class NodeReader(BaseReader):
    _in_closing_list = False

    def rules(self) -> Sequence[Rule]:
        return [
            (r"(?:✖ failing|Failed) tests:$", self._closing_list),
            (r"✖ (.+) \([\d.]+ms\)$", self._failure),
            (r"[\u2139#] tests \d+$", self._totals),
            (r"[▶✔] ", self._progress),
            (r"(?:# )?Node\.js v\d+\.\d+\.\d+$", self._crash),
            (r"(?:Uncaught )?(\w*Error)(?: \[\w+\])?: (.*)", self._stack),
        ]

    def _closing_list(self, line: Line) -> None:
        self._in_closing_list = True

    def _progress(self, line: Line) -> None:
        self._in_closing_list = False

    def _failure(self, line: Line, name: str) -> None:
        lines = list(line.after(400, _BLOCK_END))
        message = js_message(text for text in lines if not text[:1].strip())
        if re.match(r"'\d+ subtests? failed'", message):
            return
        above = next(line.before(1), "")
        declared = js_location(above.removeprefix("test at ")) if above.startswith("test at ") else Place()
        place = first_own([js_place(lines), declared])
        if self._in_closing_list:
            self.results.failed(name, place.file, place.line, message, scope=str(declared if declared.file else place))
        else:
            self.results.failed_early(name, place.file, place.line, message)

    def _totals(self, line: Line) -> None:
        figures = re.findall(r"^[\u2139#] (\w+) +([0-9]{1,9})$", "\n".join(line.after(7)), re.MULTILINE)
        if (n := {word: int(number) for word, number in figures}).keys() & {"pass", "fail"}:
            failed, skipped = n.get("fail", 0) + n.get("cancelled", 0), n.get("skipped", 0) + n.get("todo", 0)
            self.results.count(n.get("pass", 0), failed, skipped)

    def _crash(self, line: Line) -> None:
        """Node prints where the error was thrown, a caret, the error, and last its own version."""
        lines = [text.removeprefix("# ") for text in line.before(150)]
        caret = next((index for index, text in enumerate(lines) if re.fullmatch(r"\s*\^+\s*", text)), None)
        if caret is None:
            return
        error = lines[:caret][::-1]
        thrown = re.fullmatch(r"(.+):([0-9]{1,9})", "".join(lines[caret + 2 : caret + 3]))
        place = first_own([Place(thrown[1], int(thrown[2])) if thrown else Place(), js_place(error)])
        message = js_message(error).partition("\n")[0]
        self.results.error(*place, None, message)
        if (last := next(reversed(self.results.weak_errors), None)) and message.endswith(last.message):
            del self.results.weak_errors[last]

    def _stack(self, line: Line, kind: str, message: str) -> None:
        if not line.indent and (place := js_place(line.after(40, re.compile(r"\w*Error\b")))).file:
            self.results.error(*place, kind, message, weak=True)
