"""The operating system's share of the image: a shell, git, the usual commands and their libraries."""

import os
import re
import shutil
import ssl
import subprocess
import zoneinfo
from collections.abc import Iterable, Iterator
from pathlib import Path

from terret.backends.kubernetes.settings import IMAGE_USER
from terret.base.errors import RefusedError
from terret.base.git import git_line
from terret.controller.cluster.image.archive import Content, Files, Folder, Link

_NEEDED = "sh git tar find xargs env cat cp mv rm mkdir chmod dirname".split()  # noqa: SIM905
_USUAL = """bash ssh awk sed grep diff cmp patch gzip basename cut date df du echo expr false head id ln ls mkfifo
mktemp nproc od printf pwd readlink realpath rmdir seq sha256sum sleep sort stat tail tee test timeout touch tr true
truncate uname uniq wc whoami yes""".split()  # noqa: SIM905
_SYSTEM_PATH = "/usr/bin:/bin"
_MERGED = ("bin", "sbin", "lib", "lib64")
_LIBRARY = re.compile(r"^\t(?:\S+ => )?(/.+) \(0x[0-9a-f]+\)$", re.MULTILINE)
_ETC = {
    "passwd": f"root:x:0:0::/root:/bin/sh\nagent:x:{IMAGE_USER}:{IMAGE_USER}::/home/agent:/bin/sh\n",
    "group": f"root:x:0:\nagent:x:{IMAGE_USER}:\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


def system_files() -> Files:
    files: Files = {f"/{name}": Link(f"usr/{name}") for name in _MERGED}
    files |= {f"/usr/{name}": Folder() for name in _MERGED}
    files |= {"/tmp": Folder(0o1777), "/workspace": Folder(owner=IMAGE_USER), "/home/agent": Folder(owner=IMAGE_USER)}
    files |= {f"/etc/{name}": Content(text.encode()) for name, text in _ETC.items()}
    programs = {f"/usr/bin/{name}": path for name in (*_NEEDED, *_USUAL) if (path := _find(name))}
    if missing := [name for name in _NEEDED if f"/usr/bin/{name}" not in programs]:
        message = f"This machine has no {', '.join(missing)} to put into the image."
        raise RefusedError("missing-program", message, "Install it, or build the Containerfile instead.")
    programs |= {_merged(path): path for path in files_under(Path(git_line(Path("/"), "--exec-path")))}
    files |= programs | libraries(programs.values())
    for folder in (Path("/usr/share/git-core/templates"), Path("/usr/lib/locale/C.utf8"), *_time_zones()):
        files |= {str(path): path for path in files_under(folder)}
    if authorities := ssl.get_default_verify_paths().openssl_cafile:
        bundles = (Path("/etc/ssl/certs/ca-certificates.crt"), Path("/etc/pki/tls/certs/ca-bundle.crt"))
        files |= {_merged(path): path for path in (Path(authorities), *bundles) if path.is_file()}
    return files


def needed_libraries(programs: Iterable[Path]) -> list[Path]:
    """What the loader finds for them here."""
    distinct = sorted({os.path.realpath(program) for program in programs})
    env = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
    # It fails if one of them is a script or is static, and still lists the libraries of the others.
    listed = subprocess.run([_find("ldd") or "ldd", *distinct], env=env, capture_output=True, text=True).stdout
    return sorted({Path(os.path.normpath(path)) for path in _LIBRARY.findall(listed)})


def libraries(programs: Iterable[Path]) -> Files:
    """Those that they need, at places where the loader finds them in the image."""
    files: Files = {}
    for library in needed_libraries(programs):
        if place := system_place(library):
            files[place] = library
        elif not any(part.endswith("-packages") for part in library.parts):  # a wheel brings its own
            files[f"/usr/local/lib/{library.name}"] = library
            files[f"/usr/lib/{library.name}"] = Link(f"../local/lib/{library.name}")
    return files


def system_place(library: Path) -> str | None:
    """Its path in the image, if it is the operating system's."""
    return _merged(library) if _merged(library).startswith("/usr/lib") else None


def files_under(folder: Path, without: Iterable[str] = ()) -> Iterator[Path]:
    """`without` names folders, at any depth."""
    for parent, folders, names in os.walk(folder):
        folders[:] = set(folders).difference(without)
        yield from (path for name in names if (path := Path(parent, name)).is_file())


def _find(name: str) -> Path | None:
    found = shutil.which(name, path=_SYSTEM_PATH) or shutil.which(name)
    return Path(found) if found else None


def _time_zones() -> list[Path]:
    return [Path(folder) for folder in zoneinfo.TZPATH if os.path.isdir(folder)][:1]


def _merged(path: Path) -> str:
    return f"/usr{path}" if path.parts[1] in _MERGED else str(path)
