"""Runs the `terret` command on two small disks of its own, and makes it meet a fault at a chosen write.

    unshare --mount python forker.py DISK...

Each line of input asks for one command. That is a fork of this process, so Python starts once for hundreds of them.
"""

import collections
import contextlib
import importlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import zlib

from terret.cli.main import main
from terret.jobs.processes import adopt_orphans

_PRELOADED = "cli.task cli.skill cli.sync cli.run cli.runs cli.live runs.pipeline runs.turn hub.sync.engine"
_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink", "os.chmod", "subprocess.Popen"}
_DISK = "size=16m,nr_inodes=3000"
_BALLAST = "ballast"


def fill(disk, inodes_too):
    """A tmpfs without blocks still takes folders and empty files. Without inodes it refuses them, as ext4 does."""
    assert disk in DISKS and os.path.ismount(disk)
    os.mkdir(ballast := f"{disk}/{_BALLAST}")
    with open(f"{ballast}/blocks", "wb") as file:
        while (status := os.statvfs(disk)).f_bavail:
            with contextlib.suppress(OSError):  # a child took some meanwhile
                os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, status.f_bavail * status.f_frsize)
    with contextlib.suppress(OSError):
        for number in range(os.statvfs(disk).f_ffree if inodes_too else 0):
            os.mknod(f"{ballast}/{number}")


class Tripwire:
    """Names each write by the calls that lead to it and by how often they have, and logs it."""

    def __init__(self, fault, log):
        self._fault, self._log = fault, log
        self._counts = collections.Counter()
        self._process = os.getpid()
        self._tripped = False

    def set(self):
        def connect(*arguments, **options):
            database = plain(*arguments, **options)
            database.set_trace_callback(self._statement)
            return database

        plain, sqlite3.connect = sqlite3.connect, connect
        sys.addaudithook(self._audit)

    def _statement(self, text):
        if (verb := text.split()[0]) in ("INSERT", "UPDATE", "DELETE", "COMMIT"):
            self._reach(verb, "")

    def _audit(self, event, arguments):
        if event == "open" and arguments[2] & os.O_CREAT and not isinstance(arguments[0], int):
            self._reach("open", arguments[0])
            if os.path.isabs(arguments[0]):
                self._reach("opened", arguments[0], lambda: os.close(os.open(arguments[0], arguments[2], 0o666)))
        elif event in _CHANGES and not (event == "os.mkdir" and os.path.exists(arguments[0])):
            self._reach(event, arguments[0])

    def _reach(self, event, subject, first_step=lambda: None):
        if self._tripped or os.getpid() != self._process or "__pycache__" in str(subject):
            return
        frame, calls = sys._getframe(), []
        while frame := frame.f_back:
            if (module := frame.f_globals.get("__name__", "")).startswith("terret."):
                calls.append(f"{module}:{frame.f_lineno}")
        site = f"{event} {calls[0] if calls else ''} {zlib.crc32(str(calls).encode()):08x}"
        self._counts[site] += 1
        os.write(self._log, json.dumps([site, self._counts[site], str(subject)]).encode() + b"\n")
        if self._fault and self._fault["at"] == [site, self._counts[site]]:
            self._tripped = True
            if disk := self._fault.get("fill"):
                fill(disk, self._fault["inodes"])
            else:
                with contextlib.suppress(OSError):
                    first_step()
                os.kill(self._process, signal.SIGKILL)


def next_command():
    """Returns only in a fork, which is to be the command."""
    for line in sys.stdin:
        request = json.loads(line)
        files = [os.memfd_create(name) for name in ("stdout", "stderr", "writes")]
        if not (child := os.fork()):
            for number, file in enumerate([os.open(os.devnull, os.O_RDONLY), *files[:2]]):
                os.dup2(file, number)
            return request, files[2]
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with contextlib.suppress(ChildProcessError):
            while os.wait():  # whatever a killed command started has to end by itself
                pass
        texts = [os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace") for file in files]
        for file in files:
            os.close(file)
        os.write(1, json.dumps([code, *texts]).encode() + b"\n")
    sys.exit()


if __name__ == "__main__":
    DISKS = sys.argv[1:]
    for folder in DISKS:
        subprocess.run(["mount", "-t", "tmpfs", "-o", _DISK, "tmpfs", folder], check=True)
    for name in _PRELOADED.split():
        importlib.import_module(f"terret.{name}")
    adopt_orphans()
    request, log = next_command()
    os.chdir(request["cwd"])
    if (argv := request["argv"])[0] != "terret":
        os.execvp(argv[0], argv)
    sys.argv = argv
    Tripwire(request["fault"], log).set()
    main()
