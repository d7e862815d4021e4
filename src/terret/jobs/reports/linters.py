"""SARIF, and the JSON of ESLint, Ruff and GCC. Each function raises one of `MALFORMED` on another form."""

from typing import Any
from urllib.parse import unquote

from terret.jobs.results import Results


def read_sarif(document: Any, results: Results) -> None:
    for run in document["runs"]:
        rules = run["tool"]["driver"].get("rules") or []
        levels = {rule["id"]: rule.get("defaultConfiguration", {}).get("level") for rule in rules}
        for result in run.get("results") or []:
            if result.get("suppressions") or result.get("kind", "fail") != "fail":
                continue
            location = (result.get("locations") or [{}])[0].get("physicalLocation", {})
            uri, region = location.get("artifactLocation", {}).get("uri", ""), location.get("region", {})
            place = unquote(uri.removeprefix("file://")), region.get("startLine"), region.get("startColumn")
            level = result.get("level") or levels.get(result.get("ruleId")) or "warning"
            results.diagnostic(level, *place, result.get("ruleId"), result["message"].get("text", ""))


def read_eslint(document: Any, results: Results) -> None:
    for file in document:
        for item in file["messages"]:
            severity = "error" if item["severity"] == 2 else "warning"
            place = file["filePath"], item.get("line"), item.get("column")
            results.diagnostic(severity, *place, item.get("ruleId"), item["message"])


def read_ruff(document: Any, results: Results) -> None:
    for item in document:
        place = item["filename"], item["location"]["row"], item["location"]["column"]
        results.diagnostic(item.get("severity", "error"), *place, item["code"], item["message"])


def read_gcc(document: Any, results: Results) -> None:
    for item in document:
        caret = (item["locations"] or [{}])[0].get("caret", {})
        place = caret.get("file"), caret.get("line"), caret.get("column")
        results.diagnostic(item["kind"], *place, item.get("option"), item["message"])
