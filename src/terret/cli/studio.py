"""`terret studio`."""

from pathlib import Path

import click

from terret.base.errors import TerretError
from terret.cli.output import note, say

_USUAL_PORT = 7420
_CLUSTER_PATIENCE_SECONDS = 15
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("studio")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help=f"Default {_USUAL_PORT}. 0 takes a free one.")
@click.option("--model", metavar="PROVIDER:NAME", help="For runs and chats that name none.")
@click.option(
    "--harness", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Run this .harness file."
)
@click.option(
    "--source-root", type=_FOLDER, metavar="DIR", help="Where the harness's skill sources start. Default: its folder."
)
@click.option("--evidence", type=_FOLDER, metavar="DIR", help="A folder of comparisons to show.")
@click.option(
    "--backend",
    type=click.Choice(["local", "kubernetes"]),
    default="local",
    help="With kubernetes, it also shows the runs and sessions of your kubeconfig's namespace.",
)
def command(
    port: int | None,
    model: str | None,
    harness: Path | None,
    source_root: Path | None,
    evidence: Path | None,
    backend: str,
) -> None:
    """Start, watch and audit runs in a browser, and chat with agents.

    It serves this machine only, and needs the token in the address that it prints, or TERRET_TOKEN.
    It hosts the controller unless one runs already.
    """
    import asyncio

    from terret.runs.cluster.remote import Remote
    from terret.web.agui.service import Service
    from terret.web.serving import open_site
    from terret.web.studio import run_studio

    if evidence and not evidence.is_dir():
        advice = "Give the folder that `terret compare --out` wrote, or one that holds several."
        raise TerretError("not-found", f"There is no folder {evidence}.", advice)
    service = Service.for_command(harness, source_root, model)
    cluster = Remote(_CLUSTER_PATIENCE_SECONDS) if backend == "kubernetes" else None
    with open_site(port, usual_port=_USUAL_PORT) as site:

        def ready(hosted: bool) -> None:
            say(f"The studio is at {site.start_url()}")
            if not site.token_generated:
                note("The page asks for the token in TERRET_TOKEN.")
            if not hosted:
                note("It uses the controller that runs already, and so the keys which that was started with.")

        asyncio.run(run_studio(site, service, evidence.resolve() if evidence else None, ready, cluster))
