"""Findings as SARIF 2.1.0, which code scanning services show beside the code."""

import os
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from terret.base.findings import Finding, Severity

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif_document(
    findings: Sequence[Finding], rules: Mapping[str, tuple[Severity, str]], version: str
) -> dict[str, object]:
    """`rules` has the usual severity and the description of every rule that a finding names."""
    descriptors = [
        {"id": name, "shortDescription": {"text": text}, "defaultConfiguration": {"level": severity}}
        for name, (severity, text) in rules.items()
    ]
    indexes = {name: index for index, name in enumerate(rules)}
    run = {
        "tool": {"driver": {"name": "terret", "version": version, "rules": descriptors}},
        "results": [_result(finding, indexes[finding.rule]) for finding in findings],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, rule_index: int) -> dict[str, object]:
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(finding.file)), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": finding.line},
    }
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        # SARIF reads square brackets in a message as a link, and messages quote the repository's text.
        "message": {"text": finding.message.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")},
        "locations": [{"physicalLocation": location}],
    }
