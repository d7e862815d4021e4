"""The archives that pass between a user and the gateway. Neither side trusts the other's."""

import gzip
import os
import shutil
import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.files import crosses_link

MAX_BYTES = 1024 * 1024 * 1024
MAX_UNPACKED_BYTES = 2 * MAX_BYTES
MAX_FILES = 250_000
_MAX_READ_BYTES = 1024 * 1024
_MAX_DEPTH = 100


def pack(archive: Path, parts: Mapping[str, Path]) -> None:
    """Each part that exists, a file or a folder, under its name. No link is followed."""
    with tarfile.open(archive, "w:gz", compresslevel=1, format=tarfile.GNU_FORMAT) as tar:
        for name, path in parts.items():
            below = (Path(parent, entry) for parent, folders, files in os.walk(path) for entry in (*folders, *files))
            for file in (path, *below):
                member = tarfile.TarInfo(Path(name, file.relative_to(path)).as_posix())
                if file.is_symlink():
                    member.type, member.linkname = tarfile.SYMTYPE, os.readlink(file)
                    tar.addfile(member)
                elif file.is_file():
                    status = file.stat()
                    member.size, member.mode, member.mtime = status.st_size, status.st_mode, int(status.st_mtime)
                    with open(file, "rb") as content:
                        tar.addfile(member, content)


def unpack(archive: Path, target: Path, links_in: str | None = None) -> None:
    """Writes plain files into the new folder `target`, and links only below its folder `links_in`."""
    target.mkdir(parents=True)
    links, room = [], MAX_UNPACKED_BYTES
    try:
        with _Decompressed(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
            for count, member in enumerate(tar, 1):
                parts = _parts(member.name)
                if (room := room - abs(member.size)) < 0 or count > MAX_FILES:
                    raise too_large()
                if member.issym() and parts[0] == links_in and parts[1:]:
                    links.append(member)
                elif member.type == tarfile.REGTYPE and member.sparse is None:
                    _write(tar, member, target / member.name)
                else:
                    raise _refused(f"{member.name!r} is not a plain file")
        for link in links:  # last, so that nothing is written through one
            if crosses_link(target, link.name):
                raise _refused(f"{link.name!r} lies behind a link")
            (target / link.name).parent.mkdir(parents=True, exist_ok=True)
            (target / link.name).symlink_to(link.linkname)
    except (tarfile.TarError, zlib.error, EOFError, OSError, ValueError, OverflowError, RecursionError) as error:
        raise _refused(getattr(error, "strerror", None) or str(error)) from None


def too_large() -> TerretError:
    limits = f"{MAX_FILES:,} files, {MAX_UNPACKED_BYTES >> 20:,} MB, or {MAX_BYTES >> 20:,} MB when packed"
    return TerretError("too-large", f"That is more than {limits}.", "Have git ignore what the agent does not need.")


class _Decompressed(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        # tarfile reads a long name at once, whatever length its header claims.
        if size is None or not 0 <= size <= _MAX_READ_BYTES or self.tell() > 2 * MAX_UNPACKED_BYTES:
            raise too_large()
        return super().read(size)


def _parts(name: str) -> list[str]:
    parts = name.split("/")
    if len(parts) > _MAX_DEPTH or any(part.lower() in ("", ".", "..", ".git") for part in parts):
        raise _refused(f"{name[:200]!r} is not a path that it may hold")
    return parts


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    content = tar.extractfile(member)
    assert content
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(0o755 if member.mode & 0o100 else 0o644)
    os.utime(path, (member.mtime, member.mtime))


def _refused(problem: str) -> TerretError:
    advice = "Check the disk, and that the cluster runs this version of Terret."
    return TerretError("bad-archive", f"The archive cannot be unpacked: {problem}.", advice)
