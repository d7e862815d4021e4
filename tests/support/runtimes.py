"""Vendors' runtimes for the tests: each is installed once by the real command, then shared.

`python -m tests.support.runtimes [--all]` installs them beforehand, so that no test's time limit has to cover that.
"""

import functools
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from terret.base import approvals
from terret.base.locks import locked
from terret.runtimes.catalogue import BUILTIN, CATALOGUE, catalogue_entry
from terret.runtimes.installation import inspect_runtime
from tests.support.user import PROJECT, User

SHARED_HOME = PROJECT / ".tools" / "test-runtimes"
QUICK = ("claude", "codex", "opencode")
"""The only vendors that a test may use without the mark `slow`."""
_NETWORK_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY")


def quick_or_slow(names):
    """Parameters for a test of each of these runtimes."""
    return [pytest.param(name, marks=[] if name in (BUILTIN, *QUICK) else pytest.mark.slow) for name in names]


def installer_env():
    """What package managers need to reach their registry, with caches that outlive a test."""
    caches = {"npm_config_cache": PROJECT / ".tools/npm-cache", "UV_CACHE_DIR": PROJECT / ".tools/uv-cache"}
    return {name: os.environ[name] for name in _NETWORK_VARIABLES if name in os.environ} | {
        name: str(path) for name, path in caches.items()
    }


def _at_home(home):
    return mock.patch.dict(os.environ, TERRET_HOME=str(home))


@functools.cache
def shared_runtime(name):
    """The ready `Runtime` in the shared home."""
    SHARED_HOME.mkdir(parents=True, exist_ok=True)
    with locked(SHARED_HOME / f"tests-{name}.lock"), _at_home(SHARED_HOME):
        if (runtime := inspect_runtime(catalogue_entry(name))).state == "ready":
            return runtime
        print(f"==> Installing and checking {runtime.entry.title} for the tests", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            env = installer_env() | {"TERRET_HOME": str(SHARED_HOME)}
            User(Path(folder)).terret("runtime", "add", name, "--yes", env=env)
        return inspect_runtime(catalogue_entry(name))


def give_runtime(user, name):
    """Leaves `user` as `terret runtime add NAME --yes` would."""
    if name == BUILTIN:
        return
    runtime = shared_runtime(name)
    (user.terret_home / "runtimes").mkdir(parents=True, exist_ok=True)
    (user.terret_home / "runtimes" / name).symlink_to(runtime.folder)
    with _at_home(user.terret_home):
        approvals.approve("runtime", runtime.digest, name)


if __name__ == "__main__":
    for vendor in [name for name in CATALOGUE if name != BUILTIN] if "--all" in sys.argv else QUICK:
        shared_runtime(vendor)
