"""Finding whole reports in a text, by how they begin."""

import json
import re
from collections.abc import Callable
from typing import Any

from terret.jobs.results import MALFORMED, Results

_START = re.compile(
    r'\n(?:(?:<\?xml[^<>\n]*>)?(?P<xml><testsuites?)[ >]|(?P<json>\[\s{0,9}\{\s{0,9}"(?:filePath|cell|code|kind)"'
    r'|\{\s{0,9}"(?:numFailedTestSuites|numTotalTestSuites|config|\$schema|runs|version)"))'
)
_MAX_ATTEMPTS = 20
# Parsed, each value takes up to 100 bytes, however few it took in the text.
_MAX_VALUES = 400_000


def may_hold_report(text: str) -> bool:
    return _START.search(f"\n{text}") is not None


def take_reports(text: str, root: str | None) -> tuple[list[Results], list[str]]:
    """What each report in `text` says, and the text around them. One that cannot be read stays text."""
    text = f"\n{text}"
    reports, rest, position = [], [], 0
    for _, start in zip(range(_MAX_ATTEMPTS), _START.finditer(text), strict=False):
        if start.start() < position:
            continue
        results = Results(root)
        try:
            read = _read_xml if start["xml"] else _read_json
            end = read(text, start.start("xml" if start["xml"] else "json"), results)
        except (*MALFORMED, SyntaxError):
            continue
        reports.append(results)
        rest.append(text[position : start.start()])
        position = end
    return reports, [*rest, text[position:]]


def _read_xml(text: str, start: int, results: Results) -> int:
    from terret.jobs.reports.junit import read_junit

    closing = "</testsuites>" if text.startswith("<testsuites", start) else "</testsuite>"
    end = text.index(closing, start) + len(closing)
    if text.count("<", start, end) + text.count("=", start, end) / 4 > _MAX_VALUES:
        raise ValueError("too large")
    read_junit(text[start:end], results)
    return end


def _read_json(text: str, start: int, results: Results) -> int:
    if sum(text.count(mark, start) for mark in ",[{") > _MAX_VALUES:
        raise ValueError("too large")
    document, end = json.JSONDecoder(strict=False).raw_decode(text, start)
    _reader_for(document[0] if isinstance(document, list) else document)(document, results)
    return end


def _reader_for(first: dict[str, Any]) -> Callable[[Any, Results], None]:
    from terret.jobs.reports import linters, runners

    by_key = {
        "runs": linters.read_sarif,
        "filePath": linters.read_eslint,
        "noqa_row": linters.read_ruff,
        "locations": linters.read_gcc,
        "testResults": runners.read_jest,
        "suites": runners.read_playwright,
    }
    return by_key[next((key for key in by_key if key in first), "")]
