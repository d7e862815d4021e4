"""What is to be improved, how it is scored, and which files may change."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Literal

from pydantic import Field

from terret.backends.patch import affects_checks
from terret.base.digests import digest_json
from terret.base.errors import TerretError
from terret.experiments.command_grader import TIMEOUT_SECONDS
from terret.experiments.decision import ALPHA
from terret.experiments.evals.forms import Amount
from terret.experiments.evals.suite import EvalSuite, load_eval
from terret.experiments.formats import Form, Seconds, Text, inside, read_document, relative, validate
from terret.hub.layout import is_within

_PAIRS = 10
_ADVICE = "Correct it; see docs/improve.md."
# These act on a check wherever they lie, or decide which files it sees.
_HOOKS = re.compile(r"(^|/)(conftest\.py|(site|user)customize(\.py|/.*)|[^/]*\.(pth|pyc)|\.git(ignore|attributes))$")


class ScoreForm(Form):
    command: Text | None = None
    better: Literal["higher", "lower"] | None = None
    eval: Text | None = None


class SpecFile(Form):
    schema_version: Literal["terret.improve.v1"]
    goal: Text
    allow: list[Text] = Field(min_length=1)
    frozen: list[Text] = Field(default_factory=list)
    score: ScoreForm
    must_pass: Text | None = None
    rounds: int = Field(5, ge=1, le=200)
    pairs: int | None = Field(None, ge=1, le=1000)
    min_gain: Amount = 0
    timeout: Seconds | None = None
    check_timeout: Seconds = TIMEOUT_SECONDS


@dataclass(frozen=True)
class Spec:
    form: SpecFile
    allow: tuple[str, ...]
    frozen: tuple[str, ...]
    suite: EvalSuite | None

    @property
    def alpha(self) -> float:
        """Each round is a chance of a false win, so they share the 5%."""
        return ALPHA / self.form.rounds

    @property
    def fewest_pairs(self) -> int:
        return math.ceil(-math.log2(self.alpha))

    @property
    def pairs(self) -> int:
        return self.form.pairs or max(_PAIRS, self.fewest_pairs)

    @property
    def sign(self) -> int:
        return -1 if self.form.score.better == "lower" else 1

    def is_gain(self, before: float, after: float) -> bool:
        return self.sign * (after - before) > self.form.min_gain

    def identity(self) -> str:
        return digest_json([self.form.model_dump(), self.suite and self.suite.identity()])

    def may_change(self, path: str) -> bool:
        """A wide pattern does not reach tests, build files, or what the checks' commands name."""
        if any(_matches(path, pattern) for pattern in self.frozen):
            return False
        if path in self.allow:
            return True
        patterns = [pattern for pattern in self.allow if _matches(path, pattern)]
        if affects_checks(path):
            patterns = [pattern for pattern in patterns if affects_checks(pattern) or affects_checks(f"{pattern}/")]
        return bool(patterns) and not _HOOKS.search(path) and not self._is_named(path)

    def held_back(self, paths: Iterable[str]) -> list[str]:
        """Those that `allow` matches, and that are frozen only as a part of the checks."""
        matched = (path for path in paths if any(_matches(path, pattern) for pattern in self.allow))
        unlisted = (path for path in matched if not any(_matches(path, pattern) for pattern in self.frozen))
        return [path for path in unlisted if not self.may_change(path)]

    def _is_named(self, path: str) -> bool:
        paths, modules = self._named
        module = re.sub(r"(/__(main|init)__)?\.py$", "", path).replace("/", ".")
        return path in paths or any(f".{module}".endswith(f".{name}") for name in modules)

    @cached_property
    def _named(self) -> tuple[set[str], set[str]]:
        """The paths, and the Python modules, in all the checks' commands."""
        of_suite = (line for case in self.suite.cases for line in case.assertions.commands()) if self.suite else ()
        paths: set[str] = set()
        modules: set[str] = set()
        for line in {self.form.score.command or "", self.form.must_pass or "", *of_suite}:
            words = re.split(r"""[\s;&|<>()'"=]+""", line)
            folders = ["", *(word for flag, word in pairwise(words) if flag in ("cd", "-C"))]
            paths |= {os.path.normpath(os.path.join(folder, word)) for folder in folders for word in words}
            modules |= {word for flag, word in pairwise(words) if flag == "-m"}
        return paths, modules


def _matches(path: str, pattern: str) -> bool:
    return is_within(path, pattern) or fnmatchcase(path, pattern) or fnmatchcase(path, pattern.replace("**/", ""))


def load_spec(file: Path, root: Path) -> Spec:
    try:
        form = validate(SpecFile, read_document(file), file)
    except TerretError as error:
        raise TerretError("bad-spec", error.message, _ADVICE) if error.code == "bad-manifest" else error from None
    score = form.score
    if bool(score.command) == bool(score.eval) or bool(score.command) != bool(score.better):
        message = f"{file}: `score` needs either `command` and `better` (higher or lower), or `eval`."
        raise TerretError("bad-spec", message, _ADVICE)
    suite = load_eval(inside(file, score.eval, "score.eval")) if score.eval else None
    if suite and suite.project.root != root:
        raise TerretError("bad-spec", f"{score.eval} is in another repository.", "Move it into this one.")
    allow, frozen = (
        tuple("*" if (path := relative(pattern, key)) == "." else path for pattern in patterns)
        for key, patterns in (("allow", form.allow), ("frozen", form.frozen))
    )
    spec = Spec(form, allow, (*frozen, os.path.relpath(file, root), *(suite.private if suite else ())), suite)
    if spec.pairs < spec.fewest_pairs:
        message = f"With {form.rounds} rounds, {spec.pairs} pairs could never confirm a winner."
        raise TerretError("bad-spec", message, f"Set `pairs` to {spec.fewest_pairs} or more.")
    return spec
