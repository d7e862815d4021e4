"""Starting a controller for a test, and making sure that it ends."""

import contextlib

import psutil
import yaml

from tests.support.background import BackgroundProcess
from tests.support.running import alive, wait_for


def manifest(kind, name, /, **spec):
    return {"apiVersion": "terret.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def apply(user, folder, *manifests):
    file = user.folder / "manifests.yaml"
    file.write_text(yaml.safe_dump_all(manifests))
    return user.terret("resource", "apply", "-f", file, cwd=folder)


class RunningController(BackgroundProcess):
    """`with RunningController(user) as controller:` gives one that answers. `env` adds to the user's, such as keys."""

    def __init__(self, user, env=None):
        super().__init__()
        self.user = user
        self.env = user.env | (env or {})

    def start(self):
        command = [*self.user.launcher, "controller", "--local"]
        with open(self.user.folder / "controller.out", "a") as log:
            self._spawn(command, self.user.folder, self.env, log, lambda: wait_for(self._announced))

    def output(self):
        return (self.user.folder / "controller.out").read_text()

    def _announced(self):
        assert self.process.poll() is None, self.output()
        return f"as process {self.process.pid}." in self.output()


@contextlib.contextmanager
def ending_detached_controller(user):
    """For a test whose commands start a controller in the background."""
    try:
        yield
    finally:
        if pid := user.json("controller", "--status", code=None).get("pid"):
            process = psutil.Process(pid)
            process.terminate()
            try:
                wait_for(lambda: not alive([process]))
            finally:
                for survivor in alive([process]):
                    survivor.kill()
