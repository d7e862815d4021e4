"""Running all readers over one log, and settling what they found."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from terret.base.text import encoding_of
from terret.jobs.leftovers import Leftovers
from terret.jobs.logtext import BLOCK, clean_blocks, decoded
from terret.jobs.readers.catalogue import all_readers
from terret.jobs.reports import MAX_REPORT_BYTES
from terret.jobs.reports.finding import may_hold_report, take_reports
from terret.jobs.results import Results
from terret.jobs.scanning import Scanner
from terret.jobs.summary import Counts, FailedTest, Summary


def read_log(
    log: BinaryIO, summary: Summary, root: Path | None, written: Callable[[list[str]], Iterable[bytes]] | None
) -> Summary:
    """`summary` with all that the log adds to it."""
    folder = str(root) if root else None
    results, leftovers = Results(folder), Leftovers(failed=summary.status != "passed")
    printed: list[Results] = []
    texts = _without_reports(decoded(log), folder, printed)
    Scanner(all_readers(results)).scan(clean_blocks(texts), leftovers.watch)
    for data in written(results.report_paths) if written else ():
        printed += take_reports(data.decode(encoding_of(data), "replace"), folder)[0]
    if printed:
        _prefer(_joined(printed), results)
    summary = replace(summary, warnings=results.warnings, tail=leftovers.tail())
    if summary.status == "passed":
        return _passed(summary, results)
    return _failed(summary, results, leftovers)


def _without_reports(texts: Iterator[str], root: str | None, reports: list[Results]) -> Iterator[str]:
    """Moves the reports that start the log, or lie in its first part, to `reports`."""
    start = list(islice(texts, MAX_REPORT_BYTES // BLOCK))
    if any(map(may_hold_report, start)):
        text = "".join(start)
        start.clear()
        found, start = take_reports(text, root)
        del text
        reports += found
    while start:
        yield start.pop(0)
    yield from texts


def _joined(reports: list[Results]) -> Results:
    """One run may write the same results in several formats."""
    whole, seen = Results(), set()
    for report in reports:
        for error in report.errors:
            whole.error(error.file, error.line, error.column, error.code, error.message)
        figures = report.counts, report.warnings, frozenset(map(_last_name, report.failed_tests.values()))
        if figures in seen:
            continue
        seen.add(figures)
        whole.count(report.counts.passed, report.counts.failed, report.counts.skipped)
        whole.warnings += report.warnings
        whole.left_out += report.left_out
        for (scope, _), test in report.failed_tests.items():
            whole.failed(test.name, test.file, test.line, test.message, scope=scope)
    return whole


def _prefer(report: Results, text: Results) -> None:
    """A report decides the tests, unless the text has more of them: then it covers only a part of the command."""
    places = {(error.file and text.path(error.file), error.line) for error in text.errors}
    text.errors |= {e: None for e in report.errors if (e.file and text.path(e.file), e.line) not in places}
    text.warnings = max(text.warnings, report.warnings)
    text.left_out += report.left_out
    if report.counts == Counts() or report.counts.total < text.counts.total:
        return
    text.counts = report.counts
    # The text has each name in the form that runs the test again.
    printed = {_last_name(test): test for test in text.failed_tests.values()}
    is_unique = len(printed) == len(text.failed_tests)
    text.failed_tests = {}
    for key, test in report.failed_tests.items():
        known = printed.pop(_last_name(test), None) if is_unique else None
        text.failed_tests[key] = known if known and known.line else test._replace(name=(known or test).name)


def _last_name(test: FailedTest) -> str:
    return re.split(r"::| [>\u203a] ", test.name)[-1]


def _passed(summary: Summary, results: Results) -> Summary:
    """Only a tool's own totals can speak against an exit code of 0, as after `pytest | tail`."""
    summary = replace(summary, tests=results.counts, recognised=results.counts != Counts())
    if results.counts.failed:
        note = "The command exited 0, but its output says that tests failed."
        return replace(summary, failed_tests=tuple(results.failed_tests.values()), notes=(note,))
    if results.errors_admitted and results.errors:
        return replace(summary, recognised=False, notes=("The command exited 0, but its output reports errors.",))
    return summary


def _failed(summary: Summary, results: Results, leftovers: Leftovers) -> Summary:
    tests, errors = list(results.failed_tests.values()), list(results.errors)
    if not tests and results.counts.failed != 0:
        tests = list({test.name: test for test in results.early_failures}.values())
    recognised = bool(tests or errors)
    if not recognised:
        errors = list(results.weak_errors)
        # A stack trace far from the end may have been handled, and something else have ended the command.
        ending = "\n".join([line for line in summary.tail.splitlines() if not re.match(r"\s+[^\s|]", line)][-5:])
        is_last = bool(errors) and errors[-1].message.partition("\n")[0][:80] in ending
        recognised = is_last and not results.counts.total
    if not recognised:
        known = [error.message for error in errors[-50:]]
        errors += [e for e in leftovers.likely_errors() if not any(message in e.message for message in known)]
    notes = []
    if not recognised and results.counts.total and not results.counts.failed:
        notes.append("No test failed, so something else did.")
    if results.left_out:
        notes.append(f"{results.left_out:,} further errors or failed tests are only in the log.")
    return replace(
        summary,
        errors=tuple(errors),
        failed_tests=tuple(tests),
        tests=results.counts,
        recognised=recognised,
        notes=tuple(notes),
    )
