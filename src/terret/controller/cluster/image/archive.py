"""Writing layers, and the OCI archive that holds them."""

import io
import json
import os
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from terret.base.digests import digest_bytes, digest_file

_MEDIA = "application/vnd.oci.image."
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Content:
    data: bytes
    mode: int = 0o644


@dataclass(frozen=True)
class Folder:
    mode: int = 0o755
    owner: int = 0


Files = dict[str, Path | Link | Content | Folder]
"""By absolute path in the image. A `Path` is a file of this machine."""


@dataclass(frozen=True)
class Layer:
    file: Path
    digest: str
    enclosed: bool = True
    """An archive may leave out a layer that its receiver holds already."""


def write_layer(files: Files, file: Path) -> Layer:
    """The same files give the same digest."""
    folders: Files = {str(parent): Folder() for name in files for parent in PurePosixPath(name).parents[:-1]}
    first_names: dict[tuple[int, int], str] = {}
    with tarfile.open(file, "w", format=tarfile.GNU_FORMAT) as layer:
        for name, entry in sorted((folders | files).items()):
            member = tarfile.TarInfo(name.lstrip("/"))
            match entry:
                case Folder(mode, owner):
                    member.type, member.mode, member.uid, member.gid = tarfile.DIRTYPE, mode, owner, owner
                    layer.addfile(member)
                case Link(target):
                    member.type, member.linkname = tarfile.SYMTYPE, target
                    layer.addfile(member)
                case Content(data, mode):
                    member.mode = mode
                    _add_bytes(layer, member, data)
                case _:
                    _add_file(layer, member, entry, first_names)
    return Layer(file, digest_file(file))


def write_archive(file: Path, name: str, layers: Sequence[Layer], config: Mapping[str, Any]) -> str:
    """Returns the image's digest. `name` includes a tag."""
    machine = os.uname().machine
    rootfs = {"type": "layers", "diff_ids": [layer.digest for layer in layers]}
    platform = {"architecture": _ARCHITECTURES.get(machine, machine), "os": "linux"}
    with tarfile.open(file, "w") as archive:
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{_MEDIA}manifest.v1+json",
            "config": _add_blob(archive, "config", platform | {"config": config, "rootfs": rootfs}),
            "layers": [_add_layer(archive, layer) for layer in layers],
        }
        described = _add_blob(archive, "manifest", manifest)
        names = {"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name.rpartition(":")[2]}
        index = {"schemaVersion": 2, "manifests": [described | {"annotations": names}]}
        _add_bytes(archive, tarfile.TarInfo("index.json"), json.dumps(index).encode())
        _add_bytes(archive, tarfile.TarInfo("oci-layout"), b'{"imageLayoutVersion": "1.0.0"}')
    return str(described["digest"])


def _add_file(tar: tarfile.TarFile, member: tarfile.TarInfo, source: Path, first: dict[tuple[int, int], str]) -> None:
    status = source.stat()
    member.mode = 0o755 if status.st_mode & 0o100 else 0o644
    member.mtime = int(status.st_mtime)  # bytecode is valid only beside a source of the time that it records
    if (earlier := first.setdefault((status.st_dev, status.st_ino), member.name)) != member.name:
        member.type, member.linkname = tarfile.LNKTYPE, earlier
        return tar.addfile(member)
    member.size = status.st_size
    with open(source, "rb") as content:
        return tar.addfile(member, content)


def _add_bytes(tar: tarfile.TarFile, member: tarfile.TarInfo, data: bytes) -> None:
    member.size = len(data)
    tar.addfile(member, io.BytesIO(data))


def _add_blob(archive: tarfile.TarFile, kind: str, document: Mapping[str, Any]) -> dict[str, Any]:
    data = json.dumps(document).encode()
    digest = digest_bytes(data)
    _add_bytes(archive, _blob(digest), data)
    return {"mediaType": f"{_MEDIA}{kind}.v1+json", "digest": digest, "size": len(data)}


def _add_layer(archive: tarfile.TarFile, layer: Layer) -> dict[str, Any]:
    if layer.enclosed:
        _add_file(archive, _blob(layer.digest), layer.file, {})
    return {"mediaType": f"{_MEDIA}layer.v1.tar", "digest": layer.digest, "size": layer.file.stat().st_size}


def _blob(digest: str) -> tarfile.TarInfo:
    return tarfile.TarInfo(f"blobs/{digest.replace(':', '/')}")
