"""`terret mcp`."""

import click

from terret.base.slow_imports import deferred_validators


@click.command("mcp")
def command() -> None:
    """Serve the context, job and task tools to an agent, on stdio.

    `terret sync` adds this server to each agent's settings. It reads jobs, and never starts one.
    """
    with deferred_validators():
        from terret.mcp.stdio import serve_stdio

    serve_stdio()
