"""Reading the namespace's Secrets and ConfigMaps."""

import base64
import contextlib
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from terret.backends.kubernetes.api import asking, connect

if TYPE_CHECKING:
    from lightkube import Client


@functools.cache
def cluster() -> "Client":
    return connect()


def read_secret(name: str) -> dict[str, str] | None:
    from lightkube.resources.core_v1 import Secret

    with asking(f"read the Secret {name}"), _unless_missing():
        data = cluster().get(Secret, name).data or {}
        return {key: base64.b64decode(value).decode(errors="replace") for key, value in data.items()}
    return None


def read_config_map(name: str) -> dict[str, str] | None:
    from lightkube.resources.core_v1 import ConfigMap

    with asking(f"read the ConfigMap {name}"), _unless_missing():
        return dict(cluster().get(ConfigMap, name).data or {})
    return None


@contextlib.contextmanager
def _unless_missing() -> Iterator[None]:
    from lightkube import ApiError

    try:
        yield
    except ApiError as error:
        if error.status.code != 404:
            raise
