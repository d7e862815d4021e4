"""A process that a test starts in the background, and that ends with the test, as do its descendants."""

import contextlib
import signal
import subprocess

import psutil

from tests.support.running import alive


class BackgroundProcess:
    """A subclass defines `start`, which calls `_spawn`."""

    def __init__(self):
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
            with contextlib.suppress(psutil.Error):
                process.kill()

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

    def _spawn(self, command, cwd, env, log, wait_until_ready):
        self.process = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            wait_until_ready()
        except BaseException:
            self.kill()
            raise
