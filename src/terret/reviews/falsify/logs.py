"""What a test command printed: the results of Go and Rust, which write no report, and signs of a failed build."""

import contextlib
import json
import re
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from terret.jobs.logtext import clean_blocks, decoded
from terret.jobs.results import MALFORMED
from terret.reviews.falsify.outcomes import LOAD_ERROR, Outcome, Result, first_line

_TAIL_LINES = 30
_BUILD_ERROR = re.compile(
    r"^error(?:\[E\d+\]|: could not compile)|^\S+\.go:\d+:\d+: |\berror TS\d+|^\S+:\d+(?::\d+)?: (?:fatal )?error: "
    r"|undefined reference to|No rule to make target|Missing script|COMPILATION ERROR|^SyntaxError: "
    r"|: (?:command )?not found$|can't open file"
)
_WORTH_A_LOOK = re.compile(r"[Ee]rror|ERR|\.go:|not found|undefined|No rule|Missing|Cannot|Failed|export|can't open")
_GO_TEST = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_GO_RUNNING = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)$")
_GO_MESSAGE = re.compile(r"\s+\S+\.go:\d+: |panic: ")
_GO_PACKAGE = re.compile(r"(?:ok  |FAIL)\t(\S+)(?: (\[\w+ failed\])|\t|$)")
_RUST_BINARY = re.compile(r"\s+(?:Running (?:unittests )?(\S+\.rs) \(|Doc-tests )")
_RUST_TEST = re.compile(r"test ([\w:#]+)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b")
_RUST_PANIC = re.compile(r"thread '([\w:#]+)'.* panicked at ")
_OUTCOMES: dict[str, Outcome] = {
    "PASS": "passed",
    "FAIL": "failed",
    "SKIP": "skipped",
    "ok": "passed",
    "FAILED": "failed",
    "ignored": "skipped",
}


@dataclass
class Said:
    results: list[Result] = field(default_factory=list)
    load_error: str | None = None
    tail: str = ""


def read_log(log: BinaryIO) -> Said:
    said, tail = Said(), deque[str](maxlen=_TAIL_LINES)
    go, rust = defaultdict[str, _Go](lambda: _Go(said)), _Rust()
    for block in clean_blocks(decoded(log)):
        for printed in block.split("\n")[1:]:
            package, line = _from_go_json(printed)
            if not line:
                continue
            tail.append(line[:300])
            if not said.load_error and _WORTH_A_LOOK.search(line) and _tells_of_loading(line):
                said.load_error = first_line(line.removeprefix("E "))
            go[package].read(line)
            rust.read(line)
    said.results += rust.results()
    said.tail = "\n".join(tail)
    return said


def _tells_of_loading(line: str) -> bool:
    return bool(LOAD_ERROR.search(line) or _BUILD_ERROR.search(line))


def _from_go_json(line: str) -> tuple[str, str]:
    """`go test -json` wraps the usual lines, and mixes those of its packages."""
    if line.startswith(('{"Time"', '{"Action"', '{"ImportPath"')):
        with contextlib.suppress(*MALFORMED):
            event = json.loads(line)
            return str(event.get("Package", "")), event.get("Output", "").rstrip("\n")
    return "", line


class _Go:
    """A package is named after its tests."""

    def __init__(self, said: Said) -> None:
        self._said = said
        self._outcomes: dict[str, Outcome] = {}
        self._messages: dict[str, str] = {}
        self._running = ""

    def read(self, line: str) -> None:
        if running := _GO_RUNNING.match(line):
            self._running = running[1]
        elif test := "--- " in line and _GO_TEST.search(line):
            if self._outcomes.get(test[2]) != "failed":
                self._outcomes[test[2]] = _OUTCOMES[test[1]]
        elif package := _GO_PACKAGE.match(line):
            self._finish(package[1], package[2], line.startswith("FAIL"))
        elif self._running and _GO_MESSAGE.match(line):
            self._messages.setdefault(self._running, first_line(line))

    def _finish(self, package: str, build_failure: str | None, failed: bool) -> None:
        if build_failure:
            message = self._said.load_error or build_failure
            self._said.results.append(Result("go", (), "error", message, package, whole=True))
        elif failed and self._running and "failed" not in self._outcomes.values():
            self._outcomes.setdefault(self._running, "failed")  # it overflowed its stack, hung or exited
        for name, outcome in self._outcomes.items():
            message = self._messages.get(name, "") if outcome == "failed" else ""
            self._said.results.append(Result("go", tuple(name.split("/")), outcome, message, package))
        self._outcomes, self._messages, self._running = {}, {}, ""


class _Rust:
    """A result's file is the root of its test binary."""

    def __init__(self) -> None:
        self._binary = ""
        self._results: list[Result] = []
        self._panics: dict[tuple[str, str], str] = {}
        self._panicked: str | None = None

    def read(self, line: str) -> None:
        if self._panicked:
            self._panics[self._binary, self._panicked], self._panicked = first_line(line), None
        if binary := _RUST_BINARY.match(line):
            self._binary = binary[1] or ""
        elif test := _RUST_TEST.match(line):
            self._results.append(Result("rust", tuple(test[1].split("::")), _OUTCOMES[test[2]], file=self._binary))
        elif panic := _RUST_PANIC.match(line):
            self._panicked = panic[1]

    def results(self) -> list[Result]:
        return [replace(result, message=self._panics.get((result.file, result.name), "")) for result in self._results]
