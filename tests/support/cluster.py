"""The test cluster, as seen from inside it: kubectl, namespaces and images."""

import contextlib
import functools
import hashlib
import json
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import yaml

from terret.base.locks import locked
from terret.controller.cluster.image import archive, build, python, system
from terret.controller.cluster.image.archive import Content, Layer, Link, write_archive, write_layer
from tests.support.user import PROJECT

PATIENCE_SECONDS = 240
_LAYERS = PROJECT / ".tools/image-layers"


def node_address():
    """At which a pod reaches a server that a test starts."""
    assert "NODE_IP" in os.environ, "These tests run inside the test cluster: use `make test-cluster`."
    return os.environ["NODE_IP"]


def kubectl(*arguments, stdin=None, check=True):
    node_address()  # never the cluster of whoever runs the tests
    done = subprocess.run(["kubectl", *map(str, arguments)], input=stdin, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done.stdout if check else done


def eventually(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.25)
    return value


class Namespace:
    def __init__(self, name, folder):
        self.name = name
        self.kubeconfig = folder / f"kubeconfig-{name}"
        """The administrator's, with this namespace as its own."""
        config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
        config["contexts"][0]["context"]["namespace"] = name
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def kubectl(self, *arguments, **options):
        return kubectl("-n", self.name, *arguments, **options)

    def apply(self, *documents):
        self.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(documents))

    def get(self, *what):
        """One object, or the list of a kind's objects."""
        found = json.loads(self.kubectl("get", *what, "-o", "json"))
        return found.get("items", found)


@contextlib.contextmanager
def new_namespace():
    name = f"test-{secrets.token_hex(3)}"
    kubectl("create", "namespace", name)
    try:
        with tempfile.TemporaryDirectory() as folder:
            namespace = Namespace(name, Path(folder))
            eventually(lambda: namespace.get("serviceaccounts"), "the default service account")
            yield namespace
    finally:
        kubectl("delete", "namespace", name, "--wait=false")


@functools.cache
def terret_image():
    """NAME@DIGEST of Terret's image, with the source as it is now."""
    return _load("terret", _base_layers(), _terret_files(), build.CONFIG)


def image_on_terret(name, files, entrypoint):
    """Terret's image with further files, given as text by path, and another entry point."""
    return _load(name, _base_layers(), _terret_files() | _programs(files), build.CONFIG | {"Entrypoint": entrypoint})


def busybox_image(name, script):
    """A stranger's image: it has no Python, and its entry point is a shell script."""
    busybox = Path(shutil.which("busybox")).resolve()
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    files = {f"/bin/{applet}": Link("busybox") for applet in applets} | {"/bin/busybox": busybox}
    files |= _programs({"/adapter": f"#!/bin/sh\n{script}"}) | {"/workspace": archive.Folder()}
    return _load(name, [], files, {"Entrypoint": ["/adapter"], "Env": ["PATH=/bin"]})


def _programs(texts):
    return {path: Content(text.encode(), 0o755) for path, text in texts.items()}


_terret_files = functools.cache(python.terret_files)


def _base_layers():
    """They are built once for each state of the lock and of the code that builds them."""
    inputs = [PROJECT / "uv.lock", *(Path(module.__file__) for module in (archive, python, system))]
    folder = _LAYERS / hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:16]
    _LAYERS.mkdir(parents=True, exist_ok=True)
    with locked(_LAYERS / "lock"):
        if not (folder / "digests").exists():
            for stale in filter(Path.is_dir, [*_LAYERS.iterdir()]):
                shutil.rmtree(stale)
            folder.mkdir()
            parts = (system.system_files(), python.python_files())
            layers = [write_layer(files, folder / str(number)) for number, files in enumerate(parts)]
            (folder / "digests").write_text(" ".join(layer.digest for layer in layers))
    return [Layer(folder / str(n), digest) for n, digest in enumerate((folder / "digests").read_text().split())]


def _load(name, layers, files, config):
    node_address()
    held = _ctr("content", "ls", "--quiet").split()
    layers = [replace(layer, enclosed=layer.digest not in held) for layer in layers]
    with tempfile.TemporaryDirectory() as scratch:
        top = write_layer(files, Path(scratch, "top"))
        tagged = f"test.invalid/{name}:{secrets.token_hex(6)}"
        digest = write_archive(file := Path(scratch, "image.tar"), tagged, [*layers, top], config)
        return load_archive(file, tagged, digest)


def load_archive(file, tagged, digest):
    """A pod can name an image by its digest only if the node knows it under that name too."""
    pinned = f"{tagged.rpartition(':')[0]}@{digest}"
    _ctr("images", "import", file)
    _ctr("images", "tag", "--force", tagged, pinned)
    return pinned


def _ctr(*arguments):
    done = subprocess.run(["ctr", "-n", "k8s.io", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
