"""The copy's own `.git`: the user's branches, tags and index, with none of their hooks, remotes or configuration."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from terret.backends.snapshot import make_git_dir
from terret.base.git import Repository, git, git_line

# The copy keeps modification times, so with these the user's index still fits and `git status` reads no file.
_CONFIG = "checkStat = minimal\ntrustctime = false\n[user]\nname = Terret agent\nemail = agent@terret.invalid\n"
_LITTER = b"__pycache__/\n*.py[co]\n"


def save_history(repository: Repository, folder: Path) -> str:
    """Writes the git folder that each copy of a run starts with, and returns the repository's object format."""
    root = repository.root
    settings = _settings(root, "extensions.objectformat", "core.autocrlf", "core.excludesfile")
    object_format = settings.get("extensions.objectformat", "sha1").lower()
    autocrlf = settings.get("core.autocrlf", "false").lower()
    make_git_dir(folder, object_format, config=f"autocrlf = {autocrlf if autocrlf.isalnum() else 'false'}\n{_CONFIG}")

    branch = git_line(root, "symbolic-ref", "-q", "HEAD", check=False)
    head = f"ref: {branch}" if branch else git_line(root, "rev-parse", "HEAD")
    (folder / "HEAD").write_bytes(os.fsencode(f"{head}\n"))
    refs = git(root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags")
    (folder / "packed-refs").write_bytes(refs)
    kept = [repository.git_dir / "index", *repository.git_dir.glob("sharedindex.*"), repository.common_dir / "shallow"]
    kept += [repository.git_dir / name for name in ("MERGE_HEAD", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD")]
    for file in filter(Path.is_file, kept):
        shutil.copy2(file, folder / file.name)

    default_ignores = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    ignores = root / os.path.expanduser(settings.get("core.excludesfile", default_ignores))
    lists = [file.read_bytes() for file in (ignores, repository.common_dir / "info/exclude") if os.path.isfile(file)]
    (folder / "info/exclude").write_bytes(b"\n".join([_LITTER, *lists, b""]))
    return object_format


def give_history(saved: Path, copy: Path, object_folders: Sequence[Path], ignored: Sequence[str]) -> None:
    """`object_folders` are given as the agent will see them."""
    shutil.copytree(saved, copy / ".git")
    (copy / ".git/objects/info/alternates").write_bytes(b"".join(os.fsencode(f"{path}\n") for path in object_folders))
    with open(copy / ".git/info/exclude", "ab") as file:
        file.writelines(os.fsencode(f"{_exact_pattern(path)}\n") for path in ignored)


def _exact_pattern(path: str) -> str:
    """The ignore pattern that matches just this path from the root."""
    return "/" + "".join(f"\\{character}" if character in "\\*?[ " else character for character in path)


def _settings(root: Path, *names: str) -> dict[str, str]:
    found = git_line(root, "config", "-z", "--get-regexp", f"^({'|'.join(names)})$", check=False)
    return {name: value for name, _, value in (entry.partition("\n") for entry in found.split("\0"))}
