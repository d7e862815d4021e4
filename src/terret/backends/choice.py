"""Choosing where a run's processes go."""

from terret.backends.kubernetes.settings import in_cluster
from terret.backends.local import local_backend
from terret.backends.sandbox import Backend


def choose_backend(sandboxed: bool, run_id: str, timeout: float) -> Backend:
    """In the gateway's pod, each gets a pod of its own even if no sandbox is wanted. `timeout` is for one launch."""
    if not in_cluster():
        return local_backend(sandboxed)
    from terret.backends.kubernetes.backend import Kubernetes

    return Kubernetes(run_id, timeout)
