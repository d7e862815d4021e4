"""What a runner said of one test. All text in it came from the project, and is untrusted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from terret.base.terminal import strip_escapes

Outcome = Literal["passed", "failed", "error", "skipped"]
"""`error` is a failure to import, collect or build: the test never got to judge the code."""
Family = Literal["python", "javascript", "go", "rust"]

LOAD_ERROR = re.compile(
    r"\b(?:ImportError|ModuleNotFoundError|IndentationError|ERR_MODULE_NOT_FOUND|LoadError)\b"
    r"|AttributeError: (?:module |<module )|fixture '[^'\n]+' not found"
    r"|Cannot find (?:module|package) |does not provide an export named|Failed to (?:resolve import|load url)"
    r"|(?:^|TypeError: )(?:\(0 ?, [\w$.]+\)|(?:__vi|_)[\w$]+\.[\w$]+|[\w$]+) is not a (?:function|constructor)"
)
_WORST_FIRST = ("failed", "error", "passed", "skipped")


@dataclass(frozen=True)
class Result:
    family: Family
    path: tuple[str, ...]
    """The names that lead to the test: modules, classes or suites, then its own, then those of its subtests."""
    outcome: Outcome
    message: str = ""
    file: str = ""
    """As the runner knows it: from the repository's root or the runner's. For Go it is the package."""
    line: int | None = None
    whole: bool = False
    """This is about a file, package or class that failed before its tests could run."""

    @property
    def name(self) -> str:
        return join_names(self.family, self.path) or self.file

    @property
    def key(self) -> tuple[object, ...]:
        """Finds the same test in another execution."""
        return (self.family, self.file, self.path, self.whole)


def join_names(family: Family, names: Iterable[str]) -> str:
    return {"python": ".", "javascript": " > ", "go": "/", "rust": "::"}[family].join(names)


def first_line(message: str) -> str:
    return strip_escapes(message[:2000]).strip().partition("\n")[0][:300]


def failure(message: str) -> Outcome:
    """A test may also import what it needs, or look it up in a module, while it runs."""
    line = first_line(message)
    return "error" if LOAD_ERROR.search(line) and not line.startswith(("assert", "Assert", "Failed: ")) else "failed"


def worst(outcomes: Iterable[Outcome]) -> Outcome | None:
    return min(outcomes, key=_WORST_FIRST.index, default=None)


def merged(results: Iterable[Result]) -> list[Result]:
    """One result for each test. Of several with one name, the worst stands."""
    found: dict[tuple[object, ...], Result] = {}
    for result in results:
        earlier = found.setdefault(result.key, result)
        if worst([earlier.outcome, result.outcome]) != earlier.outcome:
            found[result.key] = result
    return list(found.values())
