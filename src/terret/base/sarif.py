"""Findings as SARIF 2.1.0, which code scanning services show beside the code."""

import os
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from terret.base.findings import Finding, Severity

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif_document(
    findings: Sequence[Finding], rules: Mapping[str, tuple[Severity, str]], version: str
) -> dict[str, object]:
    """`rules` has the usual severity and the description of every rule that a finding names."""
    results = [sarif_result(each.rule, each.severity, each.message, each.file, each.line) for each in findings]
    return sarif_log(results, rules, version)


def sarif_log(
    results: Sequence[dict[str, Any]], rules: Mapping[str, tuple[str, str]], version: str, **of_run: object
) -> dict[str, object]:
    """`rules` has each rule's usual level and its description. `of_run` holds further keys of the one run."""
    descriptors = [
        {"id": name, "shortDescription": {"text": text}, "defaultConfiguration": {"level": level}}
        for name, (level, text) in rules.items()
    ]
    indexes = {name: index for index, name in enumerate(rules)}
    run = {
        "tool": {"driver": {"name": "terret", "version": version, "rules": descriptors}},
        "results": [result | {"ruleIndex": indexes[result["ruleId"]]} for result in results],
        **of_run,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def sarif_result(rule: str, level: str, message: str, file: str, line: int) -> dict[str, Any]:
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(file)), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": line},
    }
    return {
        "ruleId": rule,
        "level": level,
        "message": sarif_message(message),
        "locations": [{"physicalLocation": location}],
    }


def sarif_message(text: str) -> dict[str, str]:
    """SARIF reads square brackets in a message as a link, and messages quote the repository's text."""
    return {"text": text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")}
