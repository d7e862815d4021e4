"""The part of the operating system that a sandbox sees."""

import os
from pathlib import Path

from terret.backends.sandbox import Mount

SYSTEM_FOLDERS = tuple(
    Path(name)
    for name in ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/home/linuxbrew")
)
USER_NAME = "agent"

# /etc also holds secrets, which a root user could read, so it is listed piece by piece.
_ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "timezone", "os-release"),
    *("debian_version", "locale.alias", "mime.types", "protocols", "services", "terminfo", "fonts", "perl"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs", "crypto-policies"),
    *("ssl/ca-bundle.pem", "ca-certificates/extracted", "pki/tls/cert.pem"),
    *("java*", "python3*", "maven/m2.conf", "maven/logging"),
)
_ELSEWHERE = (Path("/sys/devices/system/cpu"), Path("/var/lib/ca-certificates"))


def system_mounts(scratch: Path, home: str) -> list[Mount]:
    """Programs and libraries, read-only, with an /etc that knows one user and one host."""
    mounts = [
        Mount(Path(os.readlink(folder)), folder, "link") if folder.is_symlink() else Mount(folder, folder)
        for folder in SYSTEM_FOLDERS
        if folder.exists()
    ]
    mounts += [Mount(path, path) for pattern in _ETC for path in Path("/etc").glob(pattern) if path.exists()]
    mounts += [Mount(path, path) for path in _ELSEWHERE if path.exists()]
    written = {
        "passwd": f"{USER_NAME}:x:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n",
        "group": f"{USER_NAME}:x:{os.getgid()}:\n",
        "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    }
    for name, text in written.items():
        (scratch / name).write_bytes(os.fsencode(text))
        mounts.append(Mount(scratch / name, Path("/etc", name)))
    (scratch / "shm").mkdir()
    return [*mounts, Mount(scratch / "shm", Path("/dev/shm"), "write")]
