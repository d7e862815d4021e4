"""`terret browser`."""

import click

from terret.base.slow_imports import deferred_validators


@click.group("browser")
def command() -> None:
    """Give agents a guarded browser, and audit your own app with it."""


@command.command("mcp")
@click.option("--developer", is_flag=True, help="Add the tools that read a cookie's value, and set and remove cookies.")
def mcp(developer: bool) -> None:
    """Serve the guarded browser to an agent, on stdio.

    Whatever acts on a site needs your grant: see `terret grant`.
    """
    with deferred_validators():
        from terret.mcp.browser_stdio import serve_browser

    serve_browser(developer)
