"""`terret browser audit` and `terret browser skills`."""

from pathlib import Path

import click

from terret.base.wording import counted
from terret.browser.audit.report import BASELINE, RULES, SCENARIOS, Report
from terret.cli.output import has_terminal, json_option, note, print_json, say


@click.command("audit")
@click.argument("url")
@click.option("--scenario", "only", metavar="NAME", multiple=True, type=click.Choice(SCENARIOS), help="Run only this.")
@click.option("--ignore", metavar="RULE", multiple=True, type=click.Choice(list(RULES)), help="Leave a rule out.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--loopback-only", is_flag=True, help="Let the page reach no other machine.")
@json_option
@click.pass_context
def audit(
    context: click.Context,
    url: str,
    only: tuple[str, ...],
    ignore: tuple[str, ...],
    strict: bool,
    loopback_only: bool,
    as_json: bool,
) -> None:
    """Load a page of your app under nine failures, and report what breaks.

    It never clicks or types. Exits with 1 on an error, or if a scenario could not be applied.

    \b
    Scenarios: offline, dns-failure, blocked-assets, throttling, memory-pressure,
    backgrounding, denied-permissions, private-mode, interventions
    """
    import asyncio

    from terret.base.errors import TerretError
    from terret.browser.chromium import require_chromium
    from terret.browser.origins import origin_of, web_destination

    if origin_of(url) is None:
        raise TerretError("bad-url", "Only an http(s) page can be audited.", "Write it like http://localhost:3000/.")
    require_chromium()
    from terret.browser.audit import run

    def starting(name: str) -> None:
        if has_terminal():
            note(f"Trying {name}…")

    address = web_destination(url).url
    report = asyncio.run(run.audit(address, only=only, ignore=ignore, loopback_only=loopback_only, starting=starting))
    if as_json:
        print_json(report.document())
    else:
        _print_report(report)
    context.exit(int(report.fails(strict=strict)))


def _print_report(report: Report) -> None:
    headings = {each.name: f"{each.name}: {each.status.replace('-', ' ')}. {each.note}" for each in report.scenarios}
    if any(finding.scenario == BASELINE for finding in report.findings):
        headings = {BASELINE: f"{BASELINE}: loaded with nothing failing.", **headings}
    for name, heading in headings.items():
        say(heading)
        for each in report.findings:
            if each.scenario == name:
                say(f"  {each.severity}: {each.message} [{each.rule}]\n    at {each.file}:{each.line}\n    {each.next}")
    errors = sum(finding.severity == "error" for finding in report.findings)
    passed = sum(outcome.status == "passed" for outcome in report.scenarios)
    totals = f"{counted(errors, 'error')}, {counted(len(report.findings) - errors, 'warning')}"
    say(f"\n{passed} of {counted(len(report.scenarios), 'scenario')} passed. {totals}.")


@click.command("skills")
@json_option
def skills(as_json: bool) -> None:
    """Add the web-resilience-audit and web-resilience-fix skills to this repository."""
    from terret.base.git import find_repository
    from terret.browser.audit.skills import write_skills

    outcome = write_skills(find_repository(Path.cwd()).root)
    if as_json:
        print_json(outcome)
        return
    for folder in outcome["created"]:
        say(f"Created {folder}")
    for folder in outcome["kept"]:
        say(f"Kept {folder}, which exists. Remove it to get Terret's version.")
