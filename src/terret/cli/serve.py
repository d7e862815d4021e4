"""`terret serve`."""

from pathlib import Path

import click

from terret.base.errors import TerretError
from terret.cli.agent_options import deployment_option, model_option, source_root_option
from terret.cli.output import note, say, warn

_USUAL_PORT = 7421


@click.command("serve")
@click.argument("harness", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help=f"Default {_USUAL_PORT}. 0 takes a free one.")
@model_option
@deployment_option
@source_root_option
@click.option(
    "--allow-origin", "origins", multiple=True, metavar="ORIGIN", help="Let pages of this origin call it. Repeatable."
)
def command(
    harness: Path,
    port: int | None,
    model: str | None,
    deployment: str | None,
    source_root: Path | None,
    origins: tuple[str, ...],
) -> None:
    """Serve a harness to AG-UI clients, at POST /agui.

    Each request is a run on a copy of this repository. The token is TERRET_TOKEN, or else a new one that is printed.
    """
    import asyncio

    from terret.runs.plan import make_plan
    from terret.web.agui.endpoint import unguarded_app
    from terret.web.agui.service import Service
    from terret.web.guard import Guard
    from terret.web.serving import open_site, serve

    service = Service.for_command(harness, source_root, model, deployment)
    with open_site(port, usual_port=_USUAL_PORT) as site:
        app = Guard(unguarded_app(service), token=site.token, allow_origins=origins)
        try:
            make_plan(service.request("A message"))
        except TerretError as error:
            warn(f"runs will fail for now. {error.message} {error.next}")

        def ready() -> None:
            say(f"Serving {harness} at {site.start_url('/agui')}")
            token = "that token" if site.token_generated else "TERRET_TOKEN"
            note(f"Send {token} as `Authorization: Bearer TOKEN`. Ctrl-C stops the server.")

        asyncio.run(serve(app, site, ready=ready))
