"""Typing a command on a terminal, with the answers to its questions typed ahead."""

import os
import pty
import subprocess


def on_terminal(user, *arguments, cwd, typed="", env=None):
    """The exit code, and all that the terminal showed."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([*user.launcher, *arguments], cwd=cwd, env=user.env | (env or {}), **streams) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:
            os.close(ours)
    return process.returncode, shown.decode(errors="replace")
