"""JUnit XML, which most test runners and some linters can write."""

import io
import re
from xml.etree.ElementTree import Element, iterparse

from terret.jobs.results import Results
from terret.jobs.stacks import first_own, java_place, js_message, js_place, python_place
from terret.jobs.summary import Counts


def read_junit(text: str, results: Results) -> None:
    """`text` starts at the root element, so it can declare no entities. Raises SyntaxError if it is not XML."""
    results.count(0, 0, 0)
    suite = ""
    for event, element in iterparse(io.BytesIO(text.encode(errors="replace")), ("start", "end")):
        if event == "start" and element.tag == "testsuite":
            suite = element.get("name", "")
        elif event == "end" and element.tag == "testcase":
            _case(element, suite, results)
            element.clear()
    if not results.counts.total:
        results.counts = Counts()


def _case(case: Element, suite: str, results: Results) -> None:
    fault = next((child for child in case if child.tag in ("failure", "error")), None)
    if case.find("skipped") is not None:
        results.count(skipped=1)
        return
    if fault is None:
        results.count(passed=1)
        return
    name, owner, lines = case.get("name", ""), case.get("classname", ""), (fault.text or "").splitlines()[:2000]
    message = fault.get("message") or js_message(lines)
    if name.startswith(("org.ruff.", "org.eslint.")):
        at = re.match(r"line ([0-9]{1,9}), col ([0-9]{1,9})", fault.text or "")
        results.error(suite, at[1] if at else None, at[2] if at else None, name.split(".", 2)[2], message)
        return
    place = first_own([js_place(lines), python_place(lines), java_place(lines)])
    if message == "collection failure":
        results.error(*place, None, "".join(lines[-1:]).removeprefix("E "))
    elif name == owner and re.search(r"\.[cm]?[jt]sx?$", name):
        results.error(place.file or name, place.line, place.column, None, message)
    else:
        results.count(failed=1)
        name = name if owner in ("", "test") or owner.strip() in name else f"{owner}::{name}"
        results.failed(name, place.file or case.get("file"), place.line, message, scope=f"{suite}{place}")
