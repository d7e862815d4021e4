"""`terret cluster image`."""

from pathlib import Path

import click

from terret.cli import suggestions
from terret.cli.output import json_option, print_json, say


@click.command("image")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="terret-image.tar",
    show_default=True,
    help="The OCI archive to write.",
)
@click.option(
    "--name",
    metavar="NAME",
    default="localhost/terret",
    show_default=True,
    help="The name under which you will store it.",
)
@click.option(
    "--runtime",
    "runtimes",
    multiple=True,
    metavar="NAME",
    help="Put in a vendor's agent, as `terret runtime add` installed it here. Repeatable.",
    shell_complete=suggestions.runtimes,
)
@json_option
def command(out: Path, name: str, runtimes: tuple[str, ...], as_json: bool) -> None:
    """Build Terret's image from this machine's Python and git, with no Docker.

    It prints NAME@DIGEST, for `terret cluster manifests --image`.
    """
    from terret.controller.cluster.image.build import build_image

    image = build_image(out, name, runtimes)
    if as_json:
        print_json({"image": image, "file": str(out.absolute())})
    else:
        say(image)
