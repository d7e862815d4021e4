"""Whether this machine can make a sandbox, and what to do if it cannot."""

import shutil
import subprocess
import sys
from pathlib import Path

from terret.base.errors import RunError

ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_OR_UNSANDBOXED = "Or pass --no-sandbox to run the agent with your own rights, on a copy."
_RESTRICTIONS = {
    "kernel/apparmor_restrict_unprivileged_userns": (
        "1",
        "AppArmor restricts user namespaces. Allow them for bubblewrap: write `profile bwrap {bwrap} "
        "flags=(unconfined) {{ userns, }}` to /etc/apparmor.d/bwrap, "
        "then `sudo apparmor_parser -r /etc/apparmor.d/bwrap`.",
    ),
    "kernel/unprivileged_userns_clone": ("0", "Run `sudo sysctl kernel.unprivileged_userns_clone=1`."),
    "user/max_user_namespaces": ("0", "Run `sudo sysctl user.max_user_namespaces=15000`."),
}


def working_bubblewrap() -> str:
    """The path of a `bwrap` that has just made a sandbox."""
    if sys.platform != "linux":
        raise _unavailable("it needs Linux", "Run Terret in a Linux virtual machine or container.")
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise _unavailable("bubblewrap is not installed", "Install it, for example `sudo apt install bubblewrap`.")
    if problem := _try(bwrap):
        raise _unavailable(problem, _remedy(bwrap))
    return bwrap


def overlays_work(bwrap: str, scratch: Path) -> bool:
    """Overlays need bubblewrap 0.11 that is not setuid, and a file system under `scratch` that can hold one."""
    lower, upper, work = (scratch / "overlay-probe" / name for name in ("lower", "upper", "work"))
    for folder in (lower, upper, work):
        folder.mkdir(parents=True)
    return not _try(bwrap, "--overlay-src", str(lower), "--overlay", str(upper), str(work), str(lower))


def _try(bwrap: str, *options: str) -> str:
    done = subprocess.run(
        [bwrap, *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", *options, "/bin/sh", "-c", ":"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={},
    )
    return (done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}") if done.returncode else ""


def _remedy(bwrap: str) -> str:
    for name, (restricted, remedy) in _RESTRICTIONS.items():
        setting = Path("/proc/sys", name)
        if setting.exists() and setting.read_text().strip() == restricted:
            return remedy.format(bwrap=bwrap)
    return "Allow unprivileged user namespaces; a container needs a seccomp profile that permits them."


def _unavailable(reason: str, remedy: str) -> RunError:
    return RunError("startup", f"The sandbox cannot start: {reason.rstrip('.')}.", f"{remedy} {_OR_UNSANDBOXED}")
