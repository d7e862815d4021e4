"""Choosing how this machine runs a run's processes."""

from terret.backends.bubblewrap import Bubblewrap
from terret.backends.sandbox import Backend
from terret.backends.unsandboxed import Unsandboxed


def local_backend(sandboxed: bool) -> Backend:
    """Raises RunError if a sandbox is wanted and this machine cannot give one."""
    return Bubblewrap() if sandboxed else Unsandboxed()
