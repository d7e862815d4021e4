"""Files over a channel. Neither end follows a link, and the receiver trusts nothing that it is sent."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator

from terret.backends.kubernetes.inside.wire import CHUNK, Channel, LinkError

MAX_BYTES = 2 * 1024**3
MAX_ENTRIES = 200_000
"""Of what comes back from one folder."""
GIT = ".git"

_MAX_PATH = 3500
_MAX_DEPTH = 200
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def scan(root: str, left_out: str | None = None) -> Iterator[tuple[str, os.stat_result]]:
    """Files, links and folders, each folder before what it holds. With `left_out`, it unlocks what is unreadable."""
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            for entry in list(os.scandir(os.path.join(root, folder))):
                if entry.name.lower() == left_out or not (status := _status(entry, unlock=bool(left_out))):
                    continue
                path = os.path.join(folder, entry.name)
                yield path, status
                if stat.S_ISDIR(status.st_mode):
                    waiting.append(path)


def _status(entry: os.DirEntry[str], unlock: bool) -> os.stat_result | None:
    try:
        status = entry.stat(follow_symlinks=False)
    except FileNotFoundError:
        return None
    needed = {stat.S_IFREG: 0o400, stat.S_IFDIR: 0o500, stat.S_IFLNK: 0}.get(stat.S_IFMT(status.st_mode))
    if unlock and needed and status.st_mode & needed != needed:
        os.chmod(entry.path, status.st_mode | needed)
    return None if needed is None else status


def send_entries(channel: Channel, root: str, entries: Iterable[tuple[str, os.stat_result]]) -> None:
    """Ends the list with an empty message."""
    for path, status in entries:
        with contextlib.suppress(FileNotFoundError):
            if stat.S_ISDIR(status.st_mode):
                channel.send({"path": path, "kind": "folder"}, flush=False)
            elif stat.S_ISLNK(status.st_mode):
                channel.send({"path": path, "kind": "link", "to": os.readlink(os.path.join(root, path))}, flush=False)
            else:
                send_file(channel, path, os.path.join(root, path))
    channel.send({})


def send_file(channel: Channel, path: str, source: str) -> None:
    with open(os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        entry = {"path": path, "kind": "file", "size": (left := status.st_size), "time": status.st_mtime_ns}
        channel.send(entry | {"executable": bool(status.st_mode & 0o100)}, flush=False)
        while left:
            data = file.read(min(left, CHUNK)) or bytes(min(left, CHUNK))  # it may shrink while it is read
            left -= channel.writer.write(data)


def receive_entries(channel: Channel, root: str, trusted: bool) -> list[str]:
    """Returns the paths of the files. A sender that is not trusted is bounded, and cannot touch any `.git`."""
    files, room, count = [], MAX_BYTES, 0
    while entry := channel.receive():
        path, kind, size = entry.get("path"), entry.get("kind"), entry.get("size", 0)
        if not isinstance(path, str) or type(size) is not int or size < 0:
            raise LinkError("it sent a malformed entry")
        room, count = room - size, count + 1
        if not trusted and (room < 0 or count > MAX_ENTRIES):
            raise LinkError("it sent more than may come back")
        try:
            *folders, name = _parts(path, trusted)
            with _opened(root, folders) as folder:
                _write(channel, entry, folder, name, trusted)
        except (ValueError, TypeError, KeyError, RecursionError):
            raise LinkError("it sent a malformed entry") from None
        if kind == "file":
            files.append(path)
    return files


def _parts(path: str, trusted: bool) -> list[str]:
    parts = path.split("/")
    too_long = len(os.fsencode(path)) > _MAX_PATH or len(parts) > _MAX_DEPTH
    if not {"", ".", ".."}.isdisjoint(parts) or (not trusted and (too_long or GIT in map(str.lower, parts))):
        raise LinkError(f"it sent the path {path[:200]!r}")
    return parts


@contextlib.contextmanager
def _opened(root: str, folders: list[str]) -> Iterator[int]:
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in folders:
            outer, descriptor = descriptor, os.open(name, _FOLDER, dir_fd=descriptor)
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)


def _write(channel: Channel, entry: dict[str, object], folder: int, name: str, trusted: bool) -> None:
    kind = entry["kind"]
    try:
        os.unlink(name, dir_fd=folder)
    except FileNotFoundError:
        pass
    except IsADirectoryError:
        if kind == "folder":
            return
        shutil.rmtree(name, dir_fd=folder)
    if kind == "folder":
        os.mkdir(name, dir_fd=folder)
    elif kind == "link":
        os.symlink(str(entry["to"]), name, dir_fd=folder)
    elif kind == "file":
        mode, left = 0o755 if entry["executable"] else 0o644, int(str(entry["size"]))
        with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder), "wb") as file:
            while left:
                if not (data := channel.reader.read(min(left, CHUNK))):
                    raise LinkError("the connection ended")
                left -= file.write(data)
            # An old time could make a changed file pass for unchanged, so only a trusted one is kept.
            if trusted and isinstance(time := entry["time"], int):
                file.flush()
                os.utime(file.fileno(), ns=(time, time))
    elif kind != "gone":
        raise ValueError(kind)
