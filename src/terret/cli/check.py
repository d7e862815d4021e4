"""`terret check`."""

from pathlib import Path

import click

from terret.base.findings import fails
from terret.base.wording import counted
from terret.cli.findings_text import print_findings
from terret.cli.output import json_option, note, one_line, print_json
from terret.hub.checks.catalogue import RULES


@click.command("check")
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--fix", is_flag=True, help="Make the mechanical corrections, and report the rest.")
@click.option("--ignore", metavar="RULE", multiple=True, type=click.Choice(list(RULES)), help="Leave a rule out.")
@click.option("--sarif", is_flag=True, help="Print SARIF 2.1.0.")
@json_option
@click.pass_context
def command(
    context: click.Context, folder: Path, strict: bool, fix: bool, ignore: tuple[str, ...], sarif: bool, as_json: bool
) -> None:
    """Find broken links, stale names and other faults in the rules.

    Checks the rules, skills and hubs below DIR, by default the current folder. Exits with 1 on an error.
    """
    from terret.hub.checks.run import check_repository

    if sarif and as_json:
        raise click.UsageError("Choose one of --json and --sarif.")
    report = check_repository(folder, fix=fix, ignore=ignore)
    for finding in report.fixed:
        note(f"Fixed {one_line(finding.file)}:{finding.line} [{finding.rule}]")
    if sarif:
        from importlib.metadata import version

        from terret.base.sarif import sarif_document

        print_json(sarif_document(report.findings, RULES, version("terret")))
    else:
        clean = f"No problems in {counted(report.files, 'file')}."
        nothing = "There are no rules or skills here. `terret init` makes a hub."
        print_findings(report.findings, as_json=as_json, clean=clean if report.files else nothing)
    if report.fixable:
        note(f"`terret check --fix` corrects {report.fixable} of them.")
    if report.set_aside:
        files, first = counted(len(report.set_aside), "file"), one_line(report.set_aside[0])
        note(f"Not checked: {files} in test data or vendored code, such as {first}. Name a folder to check it.")
    context.exit(int(fails(report.findings, strict=strict)))
