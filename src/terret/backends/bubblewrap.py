"""The local sandbox: private namespaces, no network, and only the mounts that a launch lists."""

import contextlib
import os
import socket
import subprocess
import time
from pathlib import Path

from terret.backends import own_python
from terret.backends.sandbox import Door, Launch, Limits, Mount, Stream
from terret.backends.shells import Shells
from terret.backends.support import ISOLATION, overlays_work, working_bubblewrap
from terret.backends.system import system_mounts
from terret.base.errors import RunError
from terret.base.files import crosses_link

_PORT = 29170
_INIT = Mount(Path(__file__).with_name("sandbox_init.py"), Path("/terret/init.py"))
_TASKS_PER_PROCESS = 8
"""The kernel's limit counts threads. It stops a fork bomb between two looks at the process tree."""
_SECONDS_BETWEEN_LOOKS = 0.25
_C_LIBRARY_VARIABLES = ("LD_", "GCONV_", "GLIBC_", "MALLOC_", "LOCPATH", "NLSPATH")
"""These would make bubblewrap itself, which starts outside the sandbox, load or write files."""


class _Door:
    url = f"http://127.0.0.1:{_PORT}"

    def __init__(self) -> None:
        self._ours, self.theirs = socket.socketpair()
        self._listener: socket.socket | None = None

    def listener(self) -> socket.socket | None:
        if self._listener is None and (descriptors := socket.recv_fds(self._ours, 1, 1)[1]):
            os.set_inheritable(descriptors[0], False)
            self._listener = socket.socket(fileno=descriptors[0])
        return self._listener

    def close(self) -> None:
        for end in (self._ours, self.theirs, self._listener):
            if end is not None:
                end.close()


class _Process:
    def __init__(self, popen: subprocess.Popen[bytes], limits: Limits, shells: Shells) -> None:
        self.popen = popen
        self._shells = shells
        self._limits = limits
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS

    def open_shell(self) -> socket.socket:
        return self._shells.open()

    def overrun(self) -> str | None:
        if time.monotonic() < self._next_look or self.popen.poll() is not None:
            return None
        from terret.backends.limits import passed_limit

        passed = passed_limit(self.popen.pid, self._limits)
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        return passed

    def kill(self) -> None:
        import psutil

        self._shells.close()
        # bubblewrap outlives its process 1, and the kernel lets that one go only after all the others.
        while self.popen.poll() is None:
            with contextlib.suppress(psutil.Error):
                for init in psutil.Process(self.popen.pid).children():
                    init.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.popen.wait(0.1)

    def fault(self) -> None:
        return None


class Bubblewrap:
    enforced: tuple[str, ...] = ("network", "credentials", "workspace")
    image_python: Path | None = None

    def __init__(self) -> None:
        self._bwrap = working_bubblewrap()
        self._overlays: bool | None = None

    def seen(self, mount: Mount) -> Path:
        return mount.target

    def open_door(self) -> Door:
        return _Door()

    def start(self, launch: Launch, streams: tuple[Stream, Stream, Stream], door: Door | None = None) -> _Process:
        doors = [door.theirs] if isinstance(door, _Door) else []
        options = [*ISOLATION, "--as-pid-1", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
        for number, mount in enumerate(_arrange(launch)):
            options += self._options(mount, launch.scratch / f"layer-{number}")
        options += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(launch.cwd)]
        inner = {name: value for name, value in launch.env.items() if name.startswith(_C_LIBRARY_VARIABLES)}
        options += [word for variable in inner.items() for word in ("--setenv", *variable)]
        shells = Shells()
        init = [str(own_python.interpreter()), "-I", "-S", str(_INIT.target), str(shells.theirs.fileno())]
        init += [str(doors[0].fileno() if doors else -1), str(_PORT), str(launch.limits.processes * _TASKS_PER_PROCESS)]
        popen = subprocess.Popen(
            [self._bwrap, *options, *init, *launch.argv],
            env={name: value for name, value in launch.env.items() if name not in inner},
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            pass_fds=[end.fileno() for end in (shells.theirs, *doors)],
            start_new_session=True,
        )
        for end in (shells.theirs, *doors):
            end.close()
        return _Process(popen, launch.limits, shells)

    def _options(self, mount: Mount, layer: Path) -> list[str]:
        source, target = str(mount.source), str(mount.target)
        plain = {"read": "--ro-bind", "write": "--bind", "link": "--symlink"}
        if mount.mode in plain:
            return [plain[mount.mode], source, target]
        if mount.mode == "hide":
            layer.touch()
            return ["--ro-bind", str(layer), target]
        if self._overlays is None:
            self._overlays = overlays_work(self._bwrap, layer.parent)
        if self._overlays:
            (layer / "upper").mkdir(parents=True)
            (layer / "work").mkdir()
            return ["--overlay-src", source, "--overlay", str(layer / "upper"), str(layer / "work"), target]
        if mount.mode == "cache":
            return []
        copied = subprocess.run(["cp", "-a", "--reflink=auto", f"{source}/.", layer], capture_output=True)
        if copied.returncode:
            detail = copied.stderr.decode(errors="replace").strip()[-500:]
            raise RunError("startup", f"{source} could not be copied: {detail}", "Check its permissions and the disk.")
        return ["--bind", str(layer), target]


def _arrange(launch: Launch) -> list[Mount]:
    """All mounts, outer ones first."""
    wanted = [
        *system_mounts(launch.scratch, launch.env["HOME"]),
        _INIT,
        *launch.mounts,
    ]
    arranged: list[Mount] = []
    for mount in sorted({mount.target: mount for mount in wanted}.values(), key=lambda m: len(m.target.parts)):
        outer = next((o for o in reversed(arranged) if mount.target.is_relative_to(o.target)), None)
        if outer is not None:
            relative = mount.target.relative_to(outer.target)
            if outer.mode != "link" and outer.source / relative == mount.source and mount.mode == outer.mode:
                continue
            # Before 0.12, bubblewrap follows a link on the way to a mount point, even out of the sandbox.
            if outer.mode == "link" or crosses_link(outer.source, relative):
                continue
        arranged.append(mount)
    return arranged
