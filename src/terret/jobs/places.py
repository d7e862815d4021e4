"""Where jobs are kept. An agent's own sandbox may leave only some of these folders writable."""

import os
import stat
import zlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from terret.base.errors import RefusedError, TerretError
from terret.base.git import Repository, find_repository
from terret.base.locations import home_folder, terret_home
from terret.base.state import STATE_FOLDER, ignore_itself, refuse_foreign_state, state_folder

_NAME = "jobs"


class Places(NamedTuple):
    worktree: Path
    """The top of the worktree, or the working folder outside a repository."""
    repository: Repository | None

    @classmethod
    def around(cls, folder: Path) -> "Places":
        try:
            repository = find_repository(folder)
        except TerretError:
            return cls(folder.resolve(), None)
        return cls(repository.root, repository)

    def existing(self) -> list[Path]:
        """The folders that hold jobs. Nothing is created."""
        found = []
        for folder in self._candidates():
            if os.path.lexists(folder) and (folder != self._temporary() or _is_private(folder.parent)):
                if self.repository and folder.parent.name == STATE_FOLDER:
                    refuse_foreign_state(folder.parent.parent)
                found.append(folder)
        return found

    def writable(self) -> Path:
        """The first folder that can take a new job, made if need be."""
        for folder in self._candidates():
            try:
                self._create(folder)
            except OSError:
                continue
            if os.access(folder, os.W_OK):
                return folder
        raise RefusedError(
            "nowhere-to-log",
            f"No folder can take the job's log: tried {', '.join(map(str, self._candidates()))}.",
            "Make one of them writable, or set TMPDIR.",
        )

    def _candidates(self) -> list[Path]:
        first = self.repository.main_root / STATE_FOLDER / _NAME if self.repository else home_store()
        return list(dict.fromkeys([first, self.worktree / STATE_FOLDER / _NAME, self._temporary()]))

    def _temporary(self) -> Path:
        name = f"terret-{os.getuid()}-{zlib.crc32(os.fsencode(self.worktree)):08x}"
        return Path(os.environ.get("TMPDIR") or "/tmp").absolute() / name / _NAME

    def _create(self, folder: Path) -> None:
        if folder == self._temporary():
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            if not _is_private(folder.parent):
                raise PermissionError(folder.parent)
            folder.mkdir(exist_ok=True)
        elif self.repository:
            # Seen as a repository of its own, a linked worktree gets its own state folder.
            alone = replace(self.repository, common_dir=self.repository.git_dir)
            state_folder(self.repository if folder.parent.parent == self.repository.main_root else alone, _NAME)
        elif folder == home_store():
            home_folder(_NAME)
        else:
            if folder.parent.is_symlink():
                raise PermissionError(folder.parent)
            folder.mkdir(parents=True, exist_ok=True)
            ignore_itself(folder.parent)


def home_store() -> Path:
    """For the jobs that were started outside any repository."""
    return terret_home() / _NAME


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
