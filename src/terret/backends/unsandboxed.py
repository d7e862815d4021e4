"""`--no-sandbox`: processes still get the copy, a clean environment and the gateway, but nothing confines them."""

import os
import socket
import subprocess
from pathlib import Path

from terret.backends.own_python import module_command
from terret.backends.sandbox import Door, Launch, Mount, Stream
from terret.backends.shells import Shells
from terret.base.files import crosses_link


class _Door:
    def __init__(self) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def listener(self) -> socket.socket | None:
        return self._socket

    def close(self) -> None:
        self._socket.close()


class _Process:
    def __init__(self, popen: subprocess.Popen[bytes], lifeline: int, shells: Shells) -> None:
        self.popen = popen
        self._shells = shells
        self._lifeline = os.fdopen(lifeline, "wb")

    def open_shell(self) -> socket.socket:
        return self._shells.open()

    def overrun(self) -> str | None:
        return None

    def kill(self) -> None:
        self._shells.close()
        self._lifeline.close()
        self.popen.wait()

    def fault(self) -> None:
        return None


class Unsandboxed:
    enforced: tuple[str, ...] = ()
    image_python: Path | None = None

    def seen(self, mount: Mount) -> Path:
        return mount.source

    def open_door(self) -> Door:
        return _Door()

    def start(self, launch: Launch, streams: tuple[Stream, Stream, Stream], door: Door | None = None) -> _Process:
        _link_nested(launch)
        theirs, ours = os.pipe()
        shells = Shells()
        descriptors = [theirs, shells.theirs.fileno()]
        try:
            popen = subprocess.Popen(
                [*module_command("terret.backends.keeper", self), *map(str, descriptors), *launch.argv],
                cwd=launch.cwd,
                env=launch.env,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                pass_fds=descriptors,
                start_new_session=True,
            )
        except BaseException:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
            shells.theirs.close()
        return _Process(popen, ours, shells)


def _link_nested(launch: Launch) -> None:
    """Links stand in for the mounts inside the copy and the home: dependency folders and toolchains."""
    own = [mount for mount in launch.mounts if mount.source.is_relative_to(launch.scratch.parent)]
    own.sort(key=lambda mount: len(mount.target.parts), reverse=True)
    for mount in launch.mounts:
        outer = next((o for o in own if mount.target.is_relative_to(o.target)), None)
        if outer is None or mount in own or mount.mode in ("cache", "hide"):
            continue
        relative = mount.target.relative_to(outer.target)
        if not crosses_link(outer.source, relative) and not (outer.source / relative).exists():
            (outer.source / relative).parent.mkdir(parents=True, exist_ok=True)
            (outer.source / relative).symlink_to(mount.source)
