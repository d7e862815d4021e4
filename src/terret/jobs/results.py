"""What the readers have found in one log so far."""

import posixpath
import re
from urllib.parse import unquote

from terret.base.terminal import strip_escapes
from terret.jobs.summary import Counts, FailedTest, Problem

MAX_ITEMS = 20_000
_MAX_CHARS = 3_000_000
_MAX_MESSAGE = 600
_MAX_NAME = 1000
_MAX_EARLY = 2000
_FOREIGN = re.compile(
    r"(?:^|/)(?:site-packages|dist-packages|node_modules|\.cargo/registry|\.rustup|pkg/mod|lib/(?:python|pypy)\d[^/]*)/"
    r"|^(?:<|node:|internal/(?:modules|process)/|/rustc/|/Library/|/Applications/|/nix/store/)"
    r"|^/usr/(?:local/)?(?:include|lib|lib64|go|share)/|/include/c\+\+/|/lib/(?:gcc|clang)/|/sysroot/|/Python\d+/Lib/"
)

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)
"""What reading JSON raises when it is not in the form that its tool promises."""

Number = int | str | None


def is_foreign(path: str) -> bool:
    """Whether a path belongs to a toolchain or a dependency, where the fault seldom is."""
    return _FOREIGN.search(path.replace("\\", "/")) is not None


class Results:
    """Holds a bounded number of errors and failed tests, each once, and counts those that did not fit."""

    def __init__(self, root: str | None = None) -> None:
        self.errors: dict[Problem, None] = {}
        self.weak_errors: dict[Problem, None] = {}
        """Stack traces and indented errors. They count only if no test failed, since tests print them freely."""
        self.failed_tests: dict[tuple[str, str], FailedTest] = {}
        self.early_failures: dict[FailedTest, None] = {}
        """Failures seen as they happened. They count only if the runner never got to its own list."""
        self.counts = Counts()
        self.warnings = 0
        self.left_out = 0
        self.errors_admitted = False
        """Whether a tool's own last line said that there were errors."""
        self.speaker: object = None
        """The only reader that gets lines, while its runner shows what tests printed: that can look like anything."""
        self.report_paths: list[str] = []
        self.folder: str | None = None
        """Where a wrapper has gone, which is where relative paths start."""
        self._roots = [root.rstrip("/")] if root else []
        self._chars = 0

    def learn_root(self, folder: str) -> None:
        """A log from another machine may say where its project was."""
        if len(self._roots) < 2 and folder.startswith("/") and self.path(folder).startswith("/"):
            self._roots.append(folder.rstrip("/"))

    def path(self, path: str) -> str:
        path = path.strip()[:_MAX_NAME]
        if path.startswith("file://"):
            path = unquote(path.removeprefix("file://"))
        path = path.replace("\\", "/")
        path = posixpath.normpath(posixpath.join(self.folder, path) if self.folder else path)
        return next((path[len(root) + 1 :] or "." for root in self._roots if f"{path}/".startswith(f"{root}/")), path)

    def error(
        self, file: str | None, line: Number, column: Number, code: str | None, message: str, *, weak: bool = False
    ) -> None:
        if self._is_full(len(self.errors) + len(self.weak_errors)):
            return
        path = self.path(file) if file else None
        problem = Problem(path, _number(line), _number(column), code[:100] if code else None, _trim(message))
        kept = self.weak_errors if weak else self.errors
        if problem not in kept:
            kept[problem] = None
            self._chars += len(problem.message) + len(path or "") + len(problem.code or "")

    def diagnostic(
        self, severity: str, file: str | None, line: Number, column: Number, code: str | None, message: str
    ) -> None:
        """An error or a warning, by the tool's own word for it. Notes and hints are dropped."""
        if "error" in severity.lower():
            self.error(file, line, column, code, message)
        elif severity.lower() == "warning":
            self.warnings += 1

    def failed_early(self, name: str, file: str | None = None, line: Number = None, message: str = "") -> None:
        if len(self.early_failures) < _MAX_EARLY:
            test = FailedTest(name[:_MAX_NAME], self.path(file) if file else None, _number(line), _trim(message))
            self.early_failures[test] = None

    def failed(
        self, name: str, file: str | None = None, line: Number = None, message: str = "", *, scope: str = ""
    ) -> None:
        """Adds a failed test, or fills in what was missing from it. `scope` tells tests of the same name apart."""
        key = scope[:_MAX_NAME], name.strip()[:_MAX_NAME]
        old = self.failed_tests.get(key)
        if not old and self._is_full(len(self.failed_tests)):
            return
        test = FailedTest(key[1], self.path(file) if file else None, _number(line), _trim(message))
        if old:
            place = old if old.line or not test.file else test
            test = place._replace(message=old.message or test.message)
            self._chars -= _size(old)
        self.failed_tests[key] = test
        self._chars += _size(test) + (0 if old else len(key[0]))

    def count(self, passed: int | None = None, failed: int | None = None, skipped: int | None = None) -> None:
        old = self.counts
        self.counts = Counts(_add(old.passed, passed), _add(old.failed, failed), _add(old.skipped, skipped))

    def _is_full(self, items: int) -> bool:
        full = items >= MAX_ITEMS or self._chars >= _MAX_CHARS
        self.left_out += full
        return full


def tally(text: str) -> dict[str, int]:
    """The figures in a line such as `3 failed, 240 passed`, by the word that follows each."""
    return {word: int(number) for number, word in re.findall(r"(?<![\w.])([0-9]{1,9}) ([a-z]+)", text)}


def _size(test: FailedTest) -> int:
    return len(test.name) + len(test.file or "") + len(test.message)


def _add(old: int | None, more: int | None) -> int | None:
    return old if more is None else (old or 0) + max(more, 0)


def _number(value: Number) -> int | None:
    number = int(value) if value else 0
    return number if 0 < number < 2**31 else None


def _trim(message: str) -> str:
    message = strip_escapes(message[: 4 * _MAX_MESSAGE]).strip()
    return message if len(message) <= _MAX_MESSAGE else f"{message[: _MAX_MESSAGE - 3]}..."
