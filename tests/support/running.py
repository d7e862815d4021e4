"""Waiting for things to happen, and a `terret run` to do something to while it goes on."""

import contextlib
import json
import subprocess
import time

import psutil


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


class BusyRun:
    """A run whose agent has written partial.txt, started a daemon, and now waits in a long command."""

    def __init__(self, user, repo, *options):
        work = "echo half > partial.txt; (setsid sleep 601 >/dev/null 2>&1 &); sleep 602"
        model = user.script({"when": {"last": "Go on"}, "say": "Resumed."}, {"shell": work})
        self.process = subprocess.Popen(
            [*user.launcher, "run", "Work for long", "--json", "--model", model, *options],
            cwd=repo,
            env=user.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.descendants = []

    def __enter__(self):
        wait_for(self._sleeping)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        for process in alive(self.descendants):
            process.kill()

    def survivors(self):
        return alive(self.descendants)

    def receipt(self):
        return json.loads(self.process.communicate(timeout=120)[0])

    def _sleeping(self):
        assert self.process.poll() is None, self.process.stdout.read()
        with contextlib.suppress(psutil.Error):
            self.descendants = psutil.Process(self.process.pid).children(recursive=True)
            commands = [process.cmdline() for process in self.descendants]
            return ["sleep", "601"] in commands and ["sleep", "602"] in commands
        return False
