"""One job's files. Agents can write there, so each is opened through a descriptor and no link is followed.

job.json      what was started
output.log    the raw output; its supervisor holds a lock on it for as long as the job runs
result.json   the summary
unread        present until the result has been given to someone
cancel        a request to the supervisor
"""

import contextlib
import json
import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from terret.base.errors import newer_format
from terret.base.locks import take_lock

JOB, LOG, RESULT, UNREAD, CANCEL = "job.json", "output.log", "result.json", "unread", "cancel"
_SWEPT = "swept"
_VERSION = 1
_MAX_RECORD_BYTES = 48 * 1024 * 1024
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def is_job_id(name: str) -> bool:
    return re.fullmatch("[0-9a-f]{8}", name) is not None


@contextlib.contextmanager
def open_store(store: Path) -> Iterator[int]:
    """A descriptor for a folder of jobs, unless it or the state folder around it is a link."""
    parent = os.open(store.parent, _FOLDER)
    try:
        descriptor = os.open(store.name, _FOLDER, dir_fd=parent)
    finally:
        os.close(parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def job_folders(store: Path) -> list[Path]:
    try:
        with open_store(store) as descriptor:
            return [store / name for name in os.listdir(descriptor) if is_job_id(name)]
    except OSError:
        return []


def claim_sweep(store: Path) -> bool:
    """True at most once a minute: looking through all the jobs takes longer than a short one runs."""
    try:
        with open_store(store) as descriptor:
            with contextlib.suppress(FileNotFoundError):
                if abs(time.time() - os.stat(_SWEPT, dir_fd=descriptor, follow_symlinks=False).st_mtime) < 60:
                    return False
                os.unlink(_SWEPT, dir_fd=descriptor)
            os.close(os.open(_SWEPT, os.O_CREAT | os.O_EXCL, 0o600, dir_fd=descriptor))
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        with open_store(path.parent) as store:
            self._descriptor = os.open(path.name, _FOLDER, dir_fd=store)

    @classmethod
    def create(cls, store: Path) -> "JobFolder":
        with open_store(store) as descriptor:
            while True:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name := os.urandom(4).hex(), 0o700, dir_fd=descriptor)
                    return cls(store / name)

    def __enter__(self) -> "JobFolder":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def new_file(self, name: str) -> int:
        return os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self._descriptor)

    def open(self, name: str) -> BinaryIO:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._descriptor)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(f"{self.path / name} is not a regular file")
        return open(descriptor, "rb")

    def status(self, name: str) -> os.stat_result | None:
        try:
            return os.stat(name, dir_fd=self._descriptor, follow_symlinks=False)
        except OSError:
            return None

    def mark(self, name: str) -> None:
        with contextlib.suppress(FileExistsError):
            os.close(self.new_file(name))

    def take(self, name: str) -> bool:
        """Removes a mark. Of several callers at once, just one gets True."""
        try:
            os.unlink(name, dir_fd=self._descriptor)
        except OSError:
            return False
        return True

    def write(self, name: str, record: dict[str, Any]) -> None:
        draft = f"{name}.{os.urandom(4).hex()}.tmp"
        try:
            with open(self.new_file(draft), "w") as file:
                file.write(json.dumps({"version": _VERSION, **record}))
            os.replace(draft, name, src_dir_fd=self._descriptor, dst_dir_fd=self._descriptor)
        except OSError:
            self.take(draft)
            raise

    def read(self, name: str) -> dict[str, Any] | None:
        """None for a record that is missing or damaged. Raises TerretError for one of a newer version."""
        try:
            with self.open(name) as file:
                record = json.loads(file.read(min(os.fstat(file.fileno()).st_size, _MAX_RECORD_BYTES)))
        except (OSError, ValueError, RecursionError):
            return None
        version = record.get("version") if isinstance(record, dict) else None
        if isinstance(version, int) and version > _VERSION:
            raise newer_format(self.path / name)
        return record if version == _VERSION else None

    def is_running(self) -> bool:
        try:
            with self.open(LOG) as log:
                return not take_lock(log, shared=True)
        except OSError:
            return False
