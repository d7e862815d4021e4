"""The JSON of Jest, Vitest and Playwright. Each function raises one of `MALFORMED` on another form."""

from typing import Any

from terret.base.terminal import strip_escapes
from terret.jobs.results import Results
from terret.jobs.stacks import Place, first_own, js_message, js_place, suite_error


def read_jest(document: Any, results: Results) -> None:
    """Vitest writes the same form."""
    skipped = document["numPendingTests"] + document.get("numTodoTests", 0)
    results.count(int(document["numPassedTests"]), int(document["numFailedTests"]), int(skipped))
    for file in document["testResults"]:
        failed = [test for test in file["assertionResults"] if test["status"] == "failed"]
        for test in failed:
            lines = _lines("\n".join(test["failureMessages"]))
            name, place = " > ".join([*test["ancestorTitles"], test["title"]]), js_place(lines)
            results.failed(name, place.file or file["name"], place.line, js_message(lines), scope=file["name"])
        if file["status"] == "failed" and not failed:
            results.error(*suite_error(file["name"], [t for t in _lines(file["message"]) if "● " not in t]))


def read_playwright(document: Any, results: Results) -> None:
    stats = document["stats"]
    results.count(int(stats["expected"] + stats["flaky"]), int(stats["unexpected"]), int(stats["skipped"]))
    for error in document["errors"]:
        results.error(*_place(error), None, js_message(_lines(error.get("message", ""))))
    for suite in document["suites"]:
        _suite(suite, [], results)


def _suite(suite: Any, titles: list[str], results: Results) -> None:
    titles = [*titles, suite["title"]]
    for spec in suite["specs"]:
        for test in spec["tests"]:
            if test["status"] == "unexpected":
                error = test["results"][-1].get("error", {})
                project = [f"[{test['projectName']}]"] if test.get("projectName") else []
                place = first_own([_place(error), Place(spec["file"], spec["line"])])
                message = js_message(_lines(error.get("message", "")))
                results.failed(" \u203a ".join([*project, *titles, spec["title"]]), place.file, place.line, message)
    for inner in suite.get("suites", []):
        _suite(inner, titles, results)


def _place(error: Any) -> Place:
    location = error.get("location", {})
    return Place(location.get("file"), location.get("line"), location.get("column"))


def _lines(text: str) -> list[str]:
    return strip_escapes(text[:100_000]).splitlines()
