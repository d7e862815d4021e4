"""Sets of files held in memory, so that every trial starts from the same bytes."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from terret.backends.dependencies import Dependency, find_dependencies
from terret.backends.listing import Listing
from terret.backends.snapshot import make_raw_git_dir
from terret.base.digests import digest_bytes, digest_json
from terret.base.errors import TerretError
from terret.base.files import remove_tree
from terret.base.git import git, git_line, split_blobs, split_paths
from terret.base.state import STATE_FOLDER
from terret.base.text import read_bytes

LINK, EXECUTABLE, PLAIN = "120000", "100755", "100644"
_SUBMODULE = "160000"
_MAX_FOLDER_BYTES = 256 * 1024 * 1024


@dataclass(frozen=True)
class File:
    content: bytes
    """For a link, its target."""
    mode: str = PLAIN


Files = Mapping[str, File]


def digest_files(files: Files) -> str:
    return digest_json({path: [file.mode, digest_bytes(file.content)] for path, file in files.items()})


def read_files(root: Path, paths: Iterable[str]) -> dict[str, File]:
    """Follows no link."""
    files, room = {}, _MAX_FOLDER_BYTES
    for path in paths:
        if (place := root / path).is_symlink():
            files[path] = File(os.fsencode(os.readlink(place)), LINK)
        else:
            content = read_bytes(place, _MAX_FOLDER_BYTES)
            files[path] = File(content, EXECUTABLE if place.stat().st_mode & 0o100 else PLAIN)
        if (room := room - len(files[path].content)) < 0:
            message = f"{root} holds more than {_MAX_FOLDER_BYTES // 2**20} MiB."
            raise TerretError("file-too-large", message, "List what the task does not need in its .gitignore.")
    return files


def read_project(folder: Path) -> tuple[dict[str, File], tuple[Dependency, ...]]:
    """The files that the folder's own `.gitignore` leaves, and apart from them its installed dependencies."""
    with tempfile.TemporaryDirectory() as scratch:
        env = make_raw_git_dir(Path(scratch))
        litter = (f"--exclude={name}" for name in ("__pycache__/", f"/{STATE_FOLDER}"))
        paths = split_paths(git(folder, "ls-files", "-z", "--others", "--exclude-standard", *litter, env=env))
    dependencies = find_dependencies(folder, Listing(files=paths), Path())
    paths = [path for path in paths if not path.startswith(tuple(f"{each.path}/" for each in dependencies))]
    if nested := next((path for path in paths if path.endswith("/")), None):
        raise TerretError("bad-task", f"{folder / nested} is a git repository of its own.", "Remove its .git.")
    for path in paths:
        if (folder / path).is_symlink() and not Path(os.path.realpath(folder / path)).is_relative_to(folder):
            raise TerretError("outside-folder", f"{folder / path} links out of {folder}.", "Replace it with a copy.")
    return read_files(folder, paths), tuple(dependencies)


def commit_id(root: Path, revision: str) -> str:
    found = "\0" not in revision and git_line(
        root, "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}", check=False
    )
    if not found:
        advice = "Check the name. A shallow clone needs `git fetch --unshallow`."
        raise TerretError("unknown-revision", f"{root} has no commit {revision}.", advice)
    return found


def read_commit(root: Path, revision: str, wanted: Callable[[str], bool] = lambda _: True) -> dict[str, File]:
    """A commit's raw files, with those of the submodules that are checked out."""
    files: dict[str, File] = {}
    blobs = []
    for entry in split_paths(git(root, "ls-tree", "-rz", "--full-tree", revision)):
        description, _, path = entry.partition("\t")
        mode, _, name = description.split(" ")
        if mode != _SUBMODULE:
            blobs += [(path, mode, name)] if wanted(path) and not path.startswith(f"{STATE_FOLDER}/") else []
        elif (root / path / ".git").exists() and git(root / path, "cat-file", "-t", name, check=False):
            inner = read_commit(root / path, name, lambda inside, at=path: wanted(f"{at}/{inside}"))  # type: ignore[misc]
            files |= {f"{path}/{inside}": file for inside, file in inner.items()}
    output = git(root, "cat-file", "--batch", stdin="".join(f"{name}\n" for *_, name in blobs).encode())
    for (path, mode, _), content in zip(blobs, split_blobs(output), strict=True):
        if content is None:
            raise TerretError("unknown-revision", f"{root} lacks {path} of commit {revision}.", "Run `git fetch`.")
        files[path] = File(content, mode if mode in (LINK, EXECUTABLE) else PLAIN)
    return files


def write_repository(folder: Path, files: Files) -> None:
    """Makes a repository of one commit, which shares no object with any other. A later path replaces one in its way."""
    env = make_raw_git_dir(folder / ".git")
    stream = [b"commit refs/heads/main\ncommitter Terret <trial@terret.invalid> 946684800 +0000\ndata 6\nStart\n"]
    for path, file in files.items():
        quoted = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
        stream += [b'M %s inline "%s"\ndata %d\n' % (file.mode.encode(), quoted, len(file.content)), file.content]
    git(folder, "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", stdin=b"".join(stream), env=env)
    git(folder, "read-tree", "--reset", "-u", "HEAD", env=env)


def lay_over(root: Path, files: Files) -> None:
    """Writes into a tree that an agent shaped: whatever stands in the way is removed, and never followed."""
    for path, file in files.items():
        for parent in reversed(Path(path).parents[:-1]):
            if (root / parent).is_symlink() or (root / parent).is_file():
                (root / parent).unlink()
            (root / parent).mkdir(exist_ok=True)
        target = root / path
        remove_tree(target) if target.is_dir() and not target.is_symlink() else target.unlink(missing_ok=True)
        if file.mode == LINK:
            target.symlink_to(os.fsdecode(file.content))
        else:
            target.write_bytes(file.content)
            target.chmod(0o755 if file.mode == EXECUTABLE else 0o644)
