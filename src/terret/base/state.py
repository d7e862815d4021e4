"""The repository's `.terret/` folder. Agents can write there, so nothing in it is trusted for kill, delete or exec."""

import os
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import Repository, git

STATE_FOLDER = ".terret"


def refuse_foreign_state(root: Path) -> None:
    """A folder that is tracked or is a link came with the repository, and could have been made to mislead."""
    folder = root / STATE_FOLDER
    if folder.is_symlink() or folder.is_file() or git(root, "ls-files", "-z", "--", f":(icase){STATE_FOLDER}"):
        raise TerretError(
            "bad-state-folder",
            f"{STATE_FOLDER} is tracked by git or is a link, so its content cannot be trusted.",
            f"Remove it: `git rm -r --cached {STATE_FOLDER}`, then delete the folder or link.",
        )


def state_folder(repository: Repository, name: str) -> Path:
    """One store's folder under `.terret/` in the main worktree, made on first use. It ignores itself."""
    refuse_foreign_state(repository.main_root)
    top = repository.main_root / STATE_FOLDER
    folder = top / name
    if folder.is_symlink():
        raise TerretError("bad-state-folder", f"{folder} is a link.", "Delete the link.")
    folder.mkdir(parents=True, exist_ok=True)
    ignore_itself(top)
    return folder


def ignore_itself(folder: Path) -> None:
    if not os.path.lexists(file := folder / ".gitignore"):
        from terret.base.files import write_atomic

        write_atomic(file, "*\n")
