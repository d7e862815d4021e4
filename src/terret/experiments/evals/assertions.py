"""Assertions on what an agent said and did. One that cannot be checked is refused, and never passes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from terret.base.errors import TerretError
from terret.experiments.command_grader import TIMEOUT_SECONDS
from terret.experiments.evals.forms import AssertionForm, References, bad_suite
from terret.experiments.evals.templates import as_text, render
from terret.experiments.evals.text_checks import TEXT_CHECKS, one_text, texts
from terret.experiments.formats import relative, validate
from terret.experiments.grading import Check, Grade, GraderError, Submission

Finding = tuple[bool | None, str]
"""Whether it holds, and what was seen. None fails both the assertion and its `not-` form."""
Test = Callable[[Submission], Finding]

_MODEL_GRADED = (
    *("llm-rubric", "model-graded", "g-eval", "factuality", "answer-relevance", "context-", "conversation-relevance"),
    *("similar", "classifier", "moderation", "select-best", "search-rubric", "agent-rubric"),
)
_CODE = ("javascript", "python", "ruby", "webhook")
_WITH_THRESHOLD = ("levenshtein", "cost", "assert-set")
_SHOWN = 300


@dataclass(frozen=True)
class Assertion:
    label: str
    weight: float
    negated: bool
    test: Test
    command: str = ""
    inner: "Assertions | None" = None

    def check(self, submission: Submission) -> Check:
        holds, seen = self.test(submission)
        return Check(self.label, holds is not None and holds != self.negated, self.weight, seen)


@dataclass(frozen=True)
class Assertions:
    """The grader of one test."""

    members: Sequence[Assertion]
    threshold: float | None

    def identity(self) -> object:
        members = [[each.label, each.weight, each.inner and each.inner.identity()] for each in self.members]
        return [self.threshold, members]

    def commands(self) -> list[str]:
        return [line for each in self.members for line in (each.inner.commands() if each.inner else [each.command])]

    def grade(self, submission: Submission) -> Grade:
        checks = tuple(member.check(submission) for member in self.members)
        return Grade(100 * _share(checks), checks)

    def passes(self, checks: Sequence[Check]) -> bool:
        if self.threshold is None:
            return all(check.passed or not check.weight for check in checks)
        return _share(checks) >= self.threshold - 1e-9


def _share(checks: Sequence[Check]) -> float:
    return sum(check.weight for check in checks if check.passed) / sum(check.weight for check in checks)


def load_assertions(
    written: Sequence[Any], threshold: float | None, variables: Mapping[str, Any], references: References
) -> Assertions:
    members = []
    for number, entry in enumerate(written, 1):
        try:
            members.append(_assertion(entry, variables, references))
        except TerretError as error:
            raise TerretError(error.code, f"Assertion {number}: {error.message}", error.next) from None
    if not any(member.weight for member in members):
        raise bad_suite("It has no assertion with a weight, so it could never fail.", "Add one under `assert`.")
    return Assertions(members, threshold)


def _assertion(entry: Any, variables: Mapping[str, Any], references: References) -> Assertion:
    if isinstance(entry, dict) and isinstance(entry.get("type"), str):
        _refuse_unknown(entry["type"])
    form = validate(AssertionForm, entry, "It")
    kind = form.type.removeprefix("not-")
    unused = {
        "threshold": form.threshold is not None and kind not in _WITH_THRESHOLD,
        "file": form.file and kind not in TEXT_CHECKS,
        "assert": form.members and kind != "assert-set",
        "value": form.value is not None and kind in ("cost", "assert-set"),
    }
    if key := next((key for key, given in unused.items() if given), None):
        raise bad_suite(f"`{key}` means nothing to {form.type}.", "Remove it.")
    value = references.value(form.value)
    value = render(value, variables) if value is form.value else value
    file, inner = form.file and relative(render(form.file, variables), "file"), None
    if kind == "assert-set":
        test = _all_of(inner := load_assertions(form.members, form.threshold, variables, references))
    elif kind in TEXT_CHECKS:
        holds = TEXT_CHECKS[kind](value, form.threshold)
        test = _in_file(file, holds) if file else _in_answer(holds)
    else:
        test = _OF_THE_RUN[kind](form.threshold if kind == "cost" else value, kind != form.type)
    shown = [form.type, as_text(value) if value is not None else "", f"in {file}" if file else ""]
    shown.append("" if form.threshold is None else f"(threshold {form.threshold:g})")
    command = str(value) if kind == "command" else ""
    return Assertion(" ".join(filter(None, shown)), form.weight, kind != form.type, test, command, inner)


def _refuse_unknown(written: str) -> None:
    known = [*TEXT_CHECKS, *_OF_THE_RUN, "assert-set"]
    if (kind := written.removeprefix("not-")) in known:
        return
    if kind.startswith(_MODEL_GRADED):
        why, advice = "is graded by a model", "Assert on the text or on the files."
    elif kind in _CODE:
        why, advice = "runs code outside a sandbox", "Use `type: command`, which runs in one."
    else:
        why, advice = "is none that Terret knows", f"Use one of {', '.join(known)}, or its not- form."
    raise TerretError("unsupported-assertion", f"`{written}` {why}, and cannot be checked.", advice)


def _in_answer(holds: Callable[[str], bool]) -> Test:
    return lambda submission: (holds(submission.result.strip()), f"The answer: {submission.result[:_SHOWN]}")


def _in_file(pattern: str, holds: Callable[[str], bool]) -> Test:
    def test(submission: Submission) -> Finding:
        paths = _matching(submission.changed_files, pattern) or [pattern]
        if len(paths) > 1:
            return None, f"Several changed files match: {_listed(paths)}"
        with submission.bench() as bench:
            text = bench.read(paths[0])
        if text is None:
            return None, f"There is no text file {paths[0]}."
        return holds(text.strip()), f"{paths[0]}: {text[:_SHOWN]}"

    return test


def _all_of(inner: Assertions) -> Test:
    def test(submission: Submission) -> Finding:
        checks = inner.grade(submission).checks
        return inner.passes(checks), "\n".join(f"{'ok' if each.passed else 'failed'}: {each.id}" for each in checks)

    return test


def _skill_used(value: Any, negated: bool) -> Test:
    names = texts(value)

    def test(submission: Submission) -> Finding:
        assert submission.receipt
        states = {skill["name"]: skill["state"] for skill in submission.receipt["observed"]["skills"]}
        if missing := [name for name in names if name not in states]:
            return None, f"The run had no skill {_listed(missing)}. It had: {_listed(list(states))}"
        if not submission.receipt["observed"]["models"]:
            raise GraderError("The gateway saw no request to the model, so it cannot tell which skills were used.")
        used = (states[name] in ("inlined", "loaded") for name in names)
        return (any if negated else all)(used), "The gateway saw: " + _listed([f"{n} {states[n]}" for n in names])

    return test


def _files_changed(value: Any, negated: bool) -> Test:
    patterns = texts(value)
    return lambda submission: (
        (any if negated else all)(_matching(submission.changed_files, pattern) for pattern in patterns),
        f"Changed: {_listed(submission.changed_files)}",
    )


def _only_files_changed(value: Any, _negated: bool) -> Test:
    patterns = [] if value == [] else texts(value)
    return lambda submission: (
        all(any(_matching([path], pattern) for pattern in patterns) for path in submission.changed_files),
        f"Changed: {_listed(submission.changed_files)}",
    )


def _command(value: Any, _negated: bool) -> Test:
    if "\0" in (command := one_text(value)):
        raise bad_suite("Its command holds a NUL.")

    def test(submission: Submission) -> Finding:
        with submission.bench() as bench:
            ran = bench.run(command, TIMEOUT_SECONDS)
        if ran.code in (126, 127) and "/" not in command.split()[0]:
            raise GraderError(f"`{command}` could not start. {ran.summary}")
        return None if ran.code in (None, 126, 127) else ran.code == 0, ran.summary

    return test


def _cost(most: Any, _negated: bool) -> Test:
    if most is None:
        raise bad_suite("It needs a threshold, in US dollars.")

    def test(submission: Submission) -> Finding:
        if (cost := submission.receipt and submission.receipt["usage"]["costUsd"]) is None:
            raise GraderError("The run's cost is not known, so `cost` cannot be checked.")
        return cost <= most, f"It cost ${cost:.4f}."

    return test


def _matching(paths: Sequence[str], pattern: str) -> list[str]:
    return [path for path in paths if path == pattern or fnmatchcase(path, pattern)]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:20]) or "none"


_OF_THE_RUN: dict[str, Callable[[Any, bool], Test]] = {
    "skill-used": _skill_used,
    "files-changed": _files_changed,
    "only-files-changed": _only_files_changed,
    "command": _command,
    "cost": _cost,
}
