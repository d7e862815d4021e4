"""`terret browser`."""

import click

from terret.base.slow_imports import deferred_validators
from terret.cli import browser_audit, browser_ledger, browser_memory, browser_script


@click.group("browser")
def command() -> None:
    """Give agents a guarded browser, and audit your own app with it."""


@command.command("mcp")
@click.option("--developer", is_flag=True, help="Add the tools that read a cookie's value, and set and remove cookies.")
@click.option("--allow-private", "private", multiple=True, metavar="HOST", help="Let it reach this private host.")
def mcp(developer: bool, private: tuple[str, ...]) -> None:
    """Serve the guarded browser to an agent, on stdio.

    Whatever acts on a site needs your grant: see `terret grant`.
    """
    from terret.cli.card_text import card_text
    from terret.cli.output import note
    from terret.gateway.hosts import parse_host

    hosts = [parse_host(host) for host in private]
    with deferred_validators():
        from terret.mcp.browser_stdio import serve_browser

    serve_browser(developer, hosts, lambda card: note(card_text(card)))


command.add_command(browser_ledger.command)
command.add_command(browser_audit.audit)
command.add_command(browser_audit.skills)
command.add_command(browser_memory.command)
command.add_command(browser_script.command)
