"""From the results of both sides to a verdict on each test, and on the change."""

from collections import defaultdict
from collections.abc import Iterator

from terret.reviews.falsify.bench import Execution
from terret.reviews.falsify.changes import Changes
from terret.reviews.falsify.matching import Matcher
from terret.reviews.falsify.outcomes import Result
from terret.reviews.falsify.report import Case, JudgedTest, TestVerdict, Verdict
from terret.reviews.falsify.units import Unit

RED = ("failed", "error")
_LOAD_ADVICE = "If the code under test is new, pass --allow-load-errors."


def judge_tests(changes: Changes, matcher: Matcher, base: Execution, new: Execution) -> list[JudgedTest]:
    """The tests that the change touches, and the others whose outcome it turned."""
    on_base, on_new = _by_test(base, matcher), _by_test(new, matcher)
    judged, counted = [], set()
    for test, change in changes.tests.items():
        if change != "unchanged":
            before = on_base[test] or _failure_to_start(test, base)
            cases = _cases(before, on_new[test])
            verdict = _verdict(cases)
            if change == "indirect" and verdict == "failing" and not any(case.base == "passed" for case in cases):
                continue  # it is among the tests that fail on both sides
            judged.append(JudgedTest(test.name, test.file, test.line, change, verdict, cases))
            counted |= {result.key for result in on_new[test]}
    others = [result for result in new.results if result.key not in counted]
    return [*judged, *_turned(others, base, changes.support)]


def judge_change(tests: list[JudgedTest], base: Execution, new: Execution, allow_load: bool) -> tuple[Verdict, str]:
    def count(verdict: TestVerdict, own: bool = False) -> int:
        return sum(test.verdict == verdict and not (own and test.change == "indirect") for test in tests)

    if new.stopped:
        return "failing", f"On the new source the command {new.stopped}."
    if failing := count("failing"):
        return "failing", f"{counted(failing)} red on the new source."
    if new.exit_code and not any(result.outcome in RED for result in new.results):
        return "failing", f"On the new source the command exits with code {new.exit_code}."
    if vacuous := count("vacuous", own=True):
        return "vacuous", f"{counted(vacuous)} green on the base too, which proves nothing about the change."
    if base.stopped:
        return "inconclusive", f"On the base the command {base.stopped}. Give a test that hangs a timeout of its own."
    if not new.results:
        return _judge_command(base, allow_load)
    if missing := count("not-run-on-base", own=True):
        advice = "Let the command go on after a failure, or name fewer tests."
        return "inconclusive", f"{counted(missing)} without a result on the base. {advice}"
    proven, unloaded = count("proven"), count("load-error")
    if not allow_load and (count("load-error", own=True) or (unloaded and not proven)):
        return "inconclusive", f"{counted(unloaded)} red on the base only by an import or build error. {_LOAD_ADVICE}"
    if proven or unloaded:
        aside = f" ({unloaded:,} only by an import or build error)" if unloaded else ""
        return "proven", f"{counted(proven + unloaded)} red on the base{aside} and green on the new source."
    if count("vacuous"):
        return "vacuous", "All the tests that use the changed helpers are green on the base too."
    return "inconclusive", "The command ran no test that the change is known to touch."


def counted(number: int) -> str:
    return "1 test is" if number == 1 else f"{number:,} tests are"


def _judge_command(base: Execution, allow_load: bool) -> tuple[Verdict, str]:
    if base.exit_code == 0:
        return "vacuous", "The command passes on the base too, which proves nothing about the change."
    if (base.load_error or base.exit_code in (126, 127)) and not allow_load:
        detail = f" ({base.load_error})" if base.load_error else ""
        return "inconclusive", f"On the base the command fails by an import or build error{detail}. {_LOAD_ADVICE}"
    return "proven", "The command as a whole fails on the base and passes on the new source."


def _by_test(ran: Execution, matcher: Matcher) -> dict[Unit, list[Result]]:
    found = defaultdict[Unit, list[Result]](list)
    for result in ran.results:
        for test in matcher.tests_of(result):
            found[test].append(result)
    return found


def _failure_to_start(test: Unit, ran: Execution) -> list[Result]:
    """A compiler, or a conftest.py that cannot be imported, ends the command before any report is written."""
    if ran.exit_code and ran.load_error and not any(result.family == test.family for result in ran.results):
        return [Result(test.family, test.path, "error", ran.load_error, whole=True)]
    return []


def _cases(before: list[Result], after: list[Result]) -> list[Case]:
    unpaired = {result.key: result for result in before if not result.whole}
    for_all = next((result for result in before if result.whole), None)
    cases = []
    for new in after:
        old = unpaired.pop(new.key, for_all)
        message = new.message if new.outcome in RED or not old else old.message
        cases.append(Case(new.name, old.outcome if old else None, new.outcome, message))
    return [*cases, *(Case(old.name, old.outcome, None, old.message) for old in unpaired.values())]


def _verdict(cases: list[Case]) -> TestVerdict:
    outcomes = {case.new for case in cases}
    if outcomes & set(RED):
        return "failing"
    if "passed" not in outcomes:
        return "skipped" if "skipped" in outcomes else "not-run"
    before = {case.base for case in cases if case.new == "passed"}
    if None in before:  # a case's name may hold a value that the change alters, or an address
        before |= {case.base for case in cases if case.new is None and case.base in RED}
    if "failed" in before:
        return "proven"
    if "error" in before:
        return "load-error"
    renamed = sum(case.base == "passed" for case in cases) >= sum(case.new == "passed" for case in cases)
    return "vacuous" if before == {"passed"} or renamed else "not-run-on-base"


def _turned(results: list[Result], base: Execution, support_changed: bool) -> Iterator[JudgedTest]:
    """No parser can tell which tests read a changed data file, but one that it turns red shows it."""
    before = {result.key: result for result in base.results}
    green_files = {result.file for result in base.results if result.outcome == "passed"}
    for new in results:
        old = before.get(new.key)
        cases = _cases([old] if old else [], [new])
        was_green = old.outcome == "passed" if old else new.whole and new.file in green_files
        if new.outcome in RED and was_green:
            yield JudgedTest(new.name, new.file, new.line, "unchanged", "failing", cases)
        elif support_changed and old and (old.outcome, new.outcome) == ("failed", "passed"):
            yield JudgedTest(new.name, new.file, new.line, "indirect", "proven", cases)
