"""Claude Code for the tests: installed once by the real command, then shared."""

import os
import shutil

from terret.base.files import locked
from tests.support.user import PROJECT

_SHARED_HOME = PROJECT / ".tools" / "test-runtimes"
_NETWORK_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY")


def installer_env():
    """What package managers need to reach their registry, with caches that outlive a test."""
    caches = {"npm_config_cache": PROJECT / ".tools/npm-cache", "UV_CACHE_DIR": PROJECT / ".tools/uv-cache"}
    return {name: os.environ[name] for name in _NETWORK_VARIABLES if name in os.environ} | {
        name: str(path) for name, path in caches.items()
    }


def give_claude(user):
    _SHARED_HOME.mkdir(parents=True, exist_ok=True)
    env = installer_env() | {"TERRET_HOME": str(_SHARED_HOME)}
    with locked(_SHARED_HOME / "tests.lock"):
        if not next(r for r in user.json("runtime", "list", env=env) if r["name"] == "claude")["ready"]:
            user.terret("runtime", "add", "claude", "--yes", env=env)
    (user.terret_home / "runtimes").mkdir(parents=True, exist_ok=True)
    (user.terret_home / "runtimes/claude").symlink_to(_SHARED_HOME / "runtimes/claude")
    shutil.copy(_SHARED_HOME / "approvals.json", user.terret_home)
