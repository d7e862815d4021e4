"""Both Containerfiles, built with buildah. TERRET_TEST_BASE and TERRET_TEST_NODE name other base images."""

import json
import os
import subprocess

import pytest

from tests.support.user import PROJECT

pytestmark = [pytest.mark.containerfile, pytest.mark.timeout(1800)]


def buildah(*arguments):
    done = subprocess.run(["buildah", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture
def build():
    """Builds a folder's Containerfile, and returns the image and a container of it. Both go with the test."""
    made = []

    def build(folder, **arguments):
        image = f"localhost/terret-test-{os.urandom(4).hex()}"
        buildah("build", "--tag", image, *(f"--build-arg={name}={value}" for name, value in arguments.items()), folder)
        made.append((image, buildah("from", image)))
        return made[-1]

    yield build
    for image, container in reversed(made):
        buildah("rm", container)
        buildah("rmi", image)


def entrypoint(image):
    return json.loads(buildah("inspect", "--type", "image", image))["OCIv1"]["config"]["Entrypoint"]


def test_the_images_hold_terret_an_agent_and_the_reference_adapter(user, build):
    bases = {name: value for name in ("BASE", "NODE") if (value := os.environ.get(f"TERRET_TEST_{name}"))}
    image, container = build(PROJECT, RUNTIMES="pi", **bases)

    def inside(*command):
        return buildah("run", container, "--", *command)

    assert (entrypoint(image), inside("id", "-u")) == (["terret"], "1000")
    assert inside("terret", "--version") == user.terret("--version").stdout.strip()
    inside("python", "-c", "import lightkube, terret.controller.cluster.gateway")
    inside("git", "init", "-q", "/workspace/repository")
    record = json.loads(inside("cat", "/opt/terret/runtimes/pi/installation.json"))
    assert inside(record["node"], "--version").startswith("v")

    image, container = build(PROJECT / "examples/reference-adapter", TERRET_IMAGE=image)
    assert entrypoint(image) == ["python", "/adapter.py"]
    assert inside("cat", "/adapter.py") == (PROJECT / "examples/reference-adapter/adapter.py").read_text().strip()
