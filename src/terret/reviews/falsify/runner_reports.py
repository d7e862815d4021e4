"""Reading the reports of single tests that pytest, Jest, Vitest and the probes write."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from terret.jobs.results import MALFORMED
from terret.reviews.falsify.outcomes import LOAD_ERROR, Outcome, Result, failure, first_line


def json_results(lines: bytes) -> Iterator[Result]:
    """Each line is Jest's whole report, or a probe's record of one test. A malformed one is left out."""
    for line in lines.splitlines():
        with contextlib.suppress(*MALFORMED):
            record = json.loads(line)
            yield from list(_jest(record)) if "testResults" in record else [_probed(record)]


def junit_results(document: bytes) -> Iterator[Result]:
    # Read from its root element on, a document can declare no entities.
    with contextlib.suppress(ParseError, ValueError):
        yield from map(_pytest_case, fromstring(document[document.index(b"<testsuite") :]).iter("testcase"))


def _pytest_case(case: Element) -> Result:
    owner, name, file = case.get("classname", ""), case.get("name", ""), case.get("file", "")
    fault = next((child for child in case if child.tag in ("failure", "error")), None)
    outcome: Outcome = "passed" if case.find("skipped") is None else "skipped"
    message = "" if fault is None else fault.get("message", "")
    if fault is not None:
        explained = [line[1:].strip() for line in (fault.text or "").splitlines() if line.startswith("E ")]
        if message == "collection failure":
            path = tuple(filter(None, f"{owner}.{name}".split(".")))
            raised = [line for line in explained if re.match(r"[\w.]+: ", line)] or explained
            return Result("python", path, "error", first_line("".join(raised[-1:])), file, whole=True)
        if fault.tag == "error":
            message = next(filter(LOAD_ERROR.search, explained), message)
        outcome = failure(message)
    if not owner:  # a module that skipped itself
        return Result("python", tuple(name.split(".")), outcome, file=file, whole=True)
    line = int(case.get("line", "")) + 1 if case.get("line", "").isdecimal() else None
    return Result("python", (*owner.split("."), name), outcome, first_line(message), file, line)


def _jest(document: Any) -> Iterator[Result]:
    """Vitest writes the same form."""
    for file in document["testResults"]:
        tests, name = file["assertionResults"], str(file["name"])
        for test in tests:
            message = "\n".join(test.get("failureMessages") or [])
            outcomes: dict[str, Outcome] = {"passed": "passed", "failed": failure(message)}
            path = tuple(map(str, filter(None, [*test["ancestorTitles"], test["title"]])))
            line = int(test["location"]["line"]) if test.get("location") else None
            yield Result("javascript", path, outcomes.get(test["status"], "skipped"), first_line(message), name, line)
        if file["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
            message = file.get("message", "").rpartition("Test suite failed to run")[2]
            yield Result("javascript", (), "error", first_line(message), name, whole=True)


def _probed(record: Any) -> Result:
    message, whole = str(record.get("message", "")), bool(record.get("whole"))
    outcomes: dict[str, Outcome] = {"passed": "passed", "failed": "error" if whole else failure(message)}
    return Result(
        "python" if record["family"] == "python" else "javascript",
        tuple(map(str, record["path"])),
        outcomes.get(record["outcome"], "skipped"),
        first_line(message),
        str(record.get("file") or ""),
        int(record["line"]) if record.get("line") else None,
        whole,
    )
