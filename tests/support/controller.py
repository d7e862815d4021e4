"""Starting a controller for a test, and making sure that it ends."""

import contextlib
import signal
import subprocess

import psutil
import yaml

from tests.support.running import alive, wait_for


def manifest(kind, name, /, **spec):
    return {"apiVersion": "terret.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def apply(user, folder, *manifests):
    file = user.folder / "manifests.yaml"
    file.write_text(yaml.safe_dump_all(manifests))
    return user.terret("resource", "apply", "-f", file, cwd=folder)


class RunningController:
    """`with RunningController(user) as controller:` gives one that answers. `env` adds to the user's, such as keys."""

    def __init__(self, user, env=None):
        self.user = user
        self.env = user.env | (env or {})
        self.process = None
        self._descendants = []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.stop()
        self.kill()
        for process in self.survivors():
            process.kill()

    def start(self):
        command = [*self.user.launcher, "controller", "--local"]
        with open(self.user.folder / "controller.out", "a") as output:
            self.process = subprocess.Popen(
                command,
                cwd=self.user.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            wait_for(self._announced)
        except BaseException:
            self.kill()
            raise

    def stop(self, number=signal.SIGTERM):
        """Returns the exit code."""
        if self.process.poll() is None:
            with contextlib.suppress(psutil.Error):
                self._descendants += psutil.Process(self.process.pid).children(recursive=True)
            self.process.send_signal(number)
        return self.process.wait(120)

    def kill(self):
        self.stop(signal.SIGKILL)

    def survivors(self):
        """Those of its descendants that are still alive since it was stopped or killed."""
        return alive(self._descendants)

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
