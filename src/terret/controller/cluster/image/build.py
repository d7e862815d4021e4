"""Terret's image, laid out as the Containerfile lays it out."""

import os
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from terret.backends.kubernetes.settings import IMAGE_USER
from terret.base.errors import RefusedError, TerretError
from terret.controller.cluster.image.archive import write_archive, write_layer
from terret.controller.cluster.image.python import ENVIRONMENT, python_files, terret_files
from terret.controller.cluster.image.runtimes import runtime_layers
from terret.controller.cluster.image.system import system_files

CONFIG = {
    "User": f"{IMAGE_USER}:{IMAGE_USER}",
    "Env": [f"PATH={ENVIRONMENT}/bin:/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8"],
    "Entrypoint": ["terret"],
}
_NAME = re.compile(r"([a-z0-9][a-z0-9.:-]*(?:/[a-z0-9][a-z0-9._-]*)+)(:\w[\w.-]{0,127})?", re.ASCII)


def build_image(file: Path, name: str, runtimes: Sequence[str] = ()) -> str:
    """Writes an OCI archive, whole or not at all, and returns NAME@DIGEST."""
    if not (parts := _NAME.fullmatch(name)):
        raise TerretError("usage", f"{name!r} is no image name.", "Write it as REGISTRY/REPOSITORY or with a :TAG.")
    if sys.platform != "linux":
        message = "The image is made of this machine's files, and this machine does not run Linux."
        raise RefusedError("not-linux", message, "Build the Containerfile instead.")
    vendors = runtime_layers(runtimes)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".terret-image-") as scratch:
        parts_of_image = (system_files(), python_files(), *vendors, terret_files())
        layers = [write_layer(files, Path(scratch, str(number))) for number, files in enumerate(parts_of_image)]
        digest = write_archive(draft := Path(scratch, "image"), parts[1] + (parts[2] or ":latest"), layers, CONFIG)
        os.replace(draft, file)
    return f"{parts[1]}@{digest}"
