import os
from unittest import mock

import yaml

from terret.control.registry import find_runtime
from terret.runtimes.described import approve_described
from tests.support.user import write_files


def describe(user, name, sources, **spec):
    """Applies an AgentRuntime whose manifest lies beside its `sources`, and returns that folder."""
    folder = user.folder / name
    manifest = {
        "apiVersion": "terret.dev/v1alpha1",
        "kind": "AgentRuntime",
        "metadata": {"name": name},
        "spec": {**({"files": list(sources)} if sources else {}), **spec},
    }
    write_files(folder, {**sources, "runtime.yaml": yaml.safe_dump(manifest)})
    user.terret("resource", "apply", "-f", folder / "runtime.yaml")
    return folder


def approve_unchecked(user, name):
    """Spares a test the conformance suite's runs."""
    with mock.patch.dict(os.environ, TERRET_HOME=str(user.terret_home)):
        approve_described(find_runtime(name))


def listed(user, name):
    return next(runtime for runtime in user.json("runtime", "list") if runtime["name"] == name)


def statuses(document):
    return {check["name"]: check["status"] for check in document["checks"]}
