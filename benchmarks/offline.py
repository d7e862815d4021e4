"""A bare agent has no sandbox, so a benchmark that starts one first moves to a network with nothing but loopback."""

import os
import subprocess
import sys


def run_again_offline() -> int:
    """Runs this script again with `--offline`. Whatever an agent leaves running ends with it."""
    isolation = ["--unshare-net", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
    isolation += ["--unshare-user", "--uid", str(os.getuid() or 1000)]
    command = ["bwrap", "--dev-bind", "/", "/", *isolation, sys.executable, *sys.argv, "--offline"]
    return subprocess.run(command).returncode
