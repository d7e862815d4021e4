"""What the gateway's pod is told about the cluster, and what Terret's image holds. It is quick to import."""

import os
from pathlib import Path

from terret.base.errors import RunError

IMAGE_USER = 1000
IMAGE_PYTHON = Path("/opt/terret/bin/python")
IMAGE_RUNTIMES = Path("/opt/terret/runtimes")
"""Where an image may hold vendors' agents, as `terret runtime add` installs them."""


def in_cluster() -> bool:
    """Whether this process places runs in pods. If so, it must never execute what they or a repository wrote."""
    return os.environ.get("TERRET_BACKEND") == "kubernetes" and "TERRET_POD_IP" in os.environ


def own_address() -> str:
    return _required("TERRET_POD_IP")


def own_image() -> str:
    return _required("TERRET_IMAGE")


def _required(name: str) -> str:
    if not (value := os.environ.get(name)):
        raise RunError("startup", f"{name} is not set in the gateway's pod.", "Apply `terret cluster manifests` again.")
    return value
