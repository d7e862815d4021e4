"""Printing findings, for every command that checks something."""

from collections.abc import Sequence

import click

from terret.base.findings import Finding, findings_document
from terret.base.wording import counted
from terret.cli.output import colour_allowed, one_line, print_json, say

_COLOURS = {"error": "red", "warning": "yellow"}


def print_findings(findings: Sequence[Finding], *, as_json: bool, clean: str) -> None:
    """Prints a line for each finding and then the totals, or `clean` if there are none."""
    if as_json:
        print_json(findings_document(findings))
        return
    for finding in findings:
        severity: str = finding.severity
        if colour_allowed():
            severity = click.style(severity, fg=_COLOURS[severity], bold=True)
        click.echo(f"{one_line(finding.file)}:{finding.line}: {severity}: {one_line(finding.message)} [{finding.rule}]")
    errors = sum(finding.severity == "error" for finding in findings)
    say(f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}." if findings else clean)
