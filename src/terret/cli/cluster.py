"""`terret cluster`."""

import click

from terret.backends.kubernetes.settings import in_cluster
from terret.base.errors import TerretError
from terret.cli import cluster_image
from terret.cli.output import json_option, print_json, say


@click.group("cluster")
def command() -> None:
    """Install Terret in a Kubernetes cluster."""


@command.command()
@click.option("--image", required=True, metavar="NAME@DIGEST", help="Terret's image, as the cluster can pull it.")
@click.option("--namespace", metavar="NAME", help="The namespace to serve, which must exist. Default: kubectl's own.")
@json_option
def manifests(image: str, namespace: str | None, as_json: bool) -> None:
    """Print the CRDs, the roles, the gateway and the controller, for `kubectl apply -f -`."""
    from terret.controller.cluster.installation import as_text, installation

    documents = installation(image, namespace)
    if as_json:
        print_json({"apiVersion": "v1", "kind": "List", "items": documents})
    else:
        say(as_text(documents))


@command.command(hidden=True)
def gateway() -> None:
    """The gateway's own process."""
    if not in_cluster():
        raise TerretError("no-cluster", "The gateway runs only in its pod.", "See `terret cluster manifests -h`.")
    from terret.controller.cluster.gateway import run_gateway

    run_gateway()


command.add_command(cluster_image.command)
