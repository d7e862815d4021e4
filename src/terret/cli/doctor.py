"""`terret doctor`."""

from dataclasses import asdict
from pathlib import Path

import click

from terret.cli.output import json_option, print_json, say


@click.command("doctor")
@json_option
def command(as_json: bool) -> int:
    """Explain what this machine can run, and how to fix the rest."""
    from terret.runs.doctor import examine

    findings = list(examine(Path.cwd()))
    ok = all(finding.status != "error" for finding in findings)
    if as_json:
        print_json({"ok": ok, "checks": [asdict(finding) for finding in findings]})
    else:
        width = max(len(finding.name) for finding in findings)
        for finding in findings:
            say(f"{finding.status:<8} {finding.name:<{width}} {finding.message}")
            if finding.next:
                say(f"{'':<{width + 10}}{finding.next}")
    return 0 if ok else 1
