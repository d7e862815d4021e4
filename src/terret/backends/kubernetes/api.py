"""The way to a cluster's API server: the user's kubeconfig, or else the pod's own service account."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from terret.base.errors import RunError, TerretError

if TYPE_CHECKING:
    from lightkube import Client
    from lightkube.config.kubeconfig import SingleConfig

GROUP = "terret.dev"
_MANAGER = "terret"


def load_config(context: str | None = None) -> "SingleConfig":
    """Its namespace is the one that Terret works in. A `context` that is gone gives way to the current one."""
    try:
        from lightkube import ConfigError
    except ImportError:
        advice = "Install Terret with its extra: `uv tool install '.[kubernetes]'` in its clone."
        raise TerretError("missing-extra", "The Kubernetes backend is not installed.", advice) from None

    from terret.backends.kubernetes.kubeconfig import read_kubeconfig

    try:
        contexts = read_kubeconfig()
        config = contexts.get(context if context in contexts.contexts else None)
    except TerretError:  # its message may quote the file, and so perhaps a token
        config, reason = None, ": the kubeconfig is not YAML."
    except (ConfigError, OSError, KeyError, TypeError, AttributeError, ValueError) as error:
        config, reason = None, f": {error}"
    else:
        reason = "."
    if config is None:
        advice = "Set KUBECONFIG, or choose a context with `kubectl config use-context`."
        raise TerretError("no-cluster", f"No Kubernetes cluster is configured{reason}", advice)
    return config


def connect() -> "Client":
    config = load_config()
    from lightkube import Client

    return Client(config, field_manager=_MANAGER)


@contextlib.contextmanager
def asking(what: str) -> Iterator[None]:
    """Turns the API server's refusals and silences into RunError. `what` follows "could not"."""
    import httpx2
    from lightkube import ApiError

    try:
        yield
    except ApiError as error:
        advice = "Check the namespace, your rights in it, and the installation: `terret cluster manifests -h`."
        raise RunError("integration", f"The cluster could not {what}: {error.status.message}", advice) from None
    except httpx2.HTTPError as error:
        message = f"The cluster did not answer when asked to {what}: {error or type(error).__name__}"
        raise RunError("integration", message, "Check the connection with `kubectl cluster-info`.") from None
