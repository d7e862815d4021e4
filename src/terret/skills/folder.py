"""Reading an untrusted skill folder into memory, within bounds, and naming it by its content."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from terret.base.digests import digest_bytes, digest_json
from terret.base.errors import TerretError
from terret.base.files import remove_tree
from terret.base.text import read_bytes

SKILL_ENTRY_FILE = "SKILL.md"
MAX_SKILL_ENTRIES = 5_000
MAX_SKILL_BYTES = 64 * 1024 * 1024
MAX_SKILL_DEPTH = 32

# These differ from one checkout to the next or hold credentials, so they are neither locked nor copied.
_LEFT_OUT = re.compile(r"\.git|\.terret|__pycache__|\.DS_Store|\.env(\.(?!example$|sample$|template$).+)?")
_UNSAFE_IN_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def digest_content(content: bytes) -> str:
    """The digest of a file's content. Text has the same one in an LF and in a CRLF checkout."""
    return digest_bytes(_with_lf(content))


def _with_lf(content: bytes) -> bytes:
    # A checkout converts every line or none. One CR added by hand can change what a script does, so it counts.
    is_crlf_text = b"\0" not in content and content.count(b"\r") == content.count(b"\r\n") == content.count(b"\n")
    return content.replace(b"\r\n", b"\n") if is_crlf_text else content


@dataclass(frozen=True)
class SkillFile:
    path: str
    content: bytes
    executable: bool


@dataclass(frozen=True)
class SkillFolder:
    path: Path | None
    """Where it was read, or None if it was made from a single file."""
    files: tuple[SkillFile, ...]
    """Sorted by path. SKILL.md is one of them."""
    left_out: tuple[str, ...] = ()
    """What the folder also holds but is no part of the skill, such as `.git`."""

    @cached_property
    def entry(self) -> SkillFile:
        return next(file for file in self.files if file.path == SKILL_ENTRY_FILE)

    @cached_property
    def file_digests(self) -> Mapping[str, str]:
        return {file.path: digest_content(file.content) for file in self.files}

    @property
    def digest(self) -> str:
        """Covers paths and contents. Modes are left out because archives and Windows checkouts lose them."""
        return digest_json(self.file_digests)

    def changes_since(self, file_digests: Mapping[str, str]) -> dict[str, Literal["added", "removed", "changed"]]:
        now = self.file_digests
        return {
            path: "added" if path not in file_digests else "removed" if path not in now else "changed"
            for path in sorted({*now, *file_digests})
            if now.get(path) != file_digests.get(path)
        }


def describe_changes(changes: Mapping[str, str], most: int) -> str:
    """The result of `changes_since` as a clause that names at most `most` files."""
    clauses = [f"{path} was {change}" for path, change in changes.items()]
    if len(clauses) > most:
        clauses[most:] = [f"and {len(clauses) - most} more"]
    return ", ".join(clauses)


def read_skill_source(root: Path, source: str) -> SkillFolder:
    """Reads the folder or file at `source`, which must stay inside `root`. A single file becomes the SKILL.md."""
    relative = posixpath.normpath(source)
    advice = "Give a path inside the source root, or choose another root with --source-root."
    if posixpath.isabs(relative) or relative.partition("/")[0] == "..":
        raise _refuse(f"{source} is not a relative path inside the source root.", advice)
    real_root = Path(os.path.realpath(root))
    path = Path(os.path.realpath(real_root / relative))
    if not path.is_relative_to(real_root):
        raise _refuse(f"{source} leads through a link out of the source root.", advice)
    if _is_left_out(path.relative_to(real_root)):
        raise _refuse(f"{source} may hold credentials or local state, so it is never a skill.", "Name another source.")
    if not os.path.lexists(path):
        raise _refuse(f"{source} does not exist in {real_root}.", "Correct the path, or pass --source-root.")
    if os.path.isdir(path):
        return read_skill_folder(path)
    return SkillFolder(None, (_read_file(path, SKILL_ENTRY_FILE),))


def read_skill_folder(folder: Path) -> SkillFolder:
    """Reads every file. A link is read as its target if that is in the folder, and refused otherwise."""
    top = Path(os.path.realpath(folder))
    if not os.path.lexists(top / SKILL_ENTRY_FILE):
        raise _refuse(f"{folder} has no {SKILL_ENTRY_FILE}.", "Add one, with that exact name.")
    files, left_out, size = [], [], 0
    for count, (relative, path) in enumerate(_walk(top, "", (top,)), start=1):
        if path is None:
            left_out.append(relative)
        elif not os.path.isdir(path):
            files.append(_read_file(path, relative))
            size += len(files[-1].content)
        if count > MAX_SKILL_ENTRIES or size > MAX_SKILL_BYTES:
            raise _refuse(
                f"{folder} holds more than {MAX_SKILL_ENTRIES:,} files and folders or {MAX_SKILL_BYTES:,} bytes.",
                "Keep only the skill's own files in it.",
            )
    if all(file.path != SKILL_ENTRY_FILE for file in files):
        raise _refuse(f"{folder} has no file named {SKILL_ENTRY_FILE}.", "Add one, with that exact name.")
    return SkillFolder(top, tuple(sorted(files, key=lambda file: file.path)), tuple(left_out))


def write_skill_folder(skill: SkillFolder, folder: Path) -> None:
    """Creates `folder`, which must not exist, with plain files that have the skill's digest. Fails with OSError."""
    folder.mkdir(parents=True)
    try:
        for file in skill.files:
            path = folder / file.path
            path.parent.mkdir(parents=True, exist_ok=True)
            # The kernel would take the CR of a CRLF checkout for part of the interpreter's name.
            path.write_bytes(_with_lf(file.content) if file.content.startswith(b"#!") else file.content)
            path.chmod(0o755 if file.executable else 0o644)
    except BaseException:
        remove_tree(folder)
        raise


def _walk(top: Path, prefix: str, trail: tuple[Path, ...]) -> Iterator[tuple[str, Path | None]]:
    """Each entry below the last folder of `trail`, with its real path, or with None if it is left out."""
    if len(trail) > MAX_SKILL_DEPTH:
        raise _refuse(f"{top} is more than {MAX_SKILL_DEPTH} folders deep.", "Keep only the skill's own files in it.")
    try:
        names = sorted(os.listdir(trail[-1]))
    except OSError as failure:
        raise _unreadable(trail[-1], failure) from None
    for name in names:
        relative = prefix + name
        if _LEFT_OUT.fullmatch(name):
            yield relative, None
            continue
        if _UNSAFE_IN_NAME.search(name):
            raise _refuse(f"The name {relative!a} in {top} is not plain UTF-8 text.", "Rename the file.")
        path = Path(os.path.realpath(trail[-1] / name))
        if not path.is_relative_to(top) or _is_left_out(path.relative_to(top)):
            raise _refuse(f"{top / relative} is a link out of the skill.", "Replace the link with a copy.")
        if path in trail or not os.path.exists(path):
            raise _refuse(f"{top / relative} is a link that loops or leads nowhere.", "Remove the link.")
        yield relative, path
        if os.path.isdir(path):
            yield from _walk(top, relative + "/", (*trail, path))


def _read_file(path: Path, relative: str) -> SkillFile:
    try:
        mode = path.lstat().st_mode
    except OSError as failure:
        raise _unreadable(path, failure) from None
    if not stat.S_ISREG(mode):
        raise _refuse(f"{path} is not a regular file.", "Remove it from the skill.")
    return SkillFile(relative, read_bytes(path, MAX_SKILL_BYTES), bool(mode & stat.S_IXUSR))


def _is_left_out(relative: Path) -> bool:
    return any(_LEFT_OUT.fullmatch(part) for part in relative.parts)


def _unreadable(path: Path, failure: OSError) -> TerretError:
    return _refuse(f"{path} cannot be read: {failure.strerror}.", "Check its permissions.")


def _refuse(message: str, next: str) -> TerretError:
    return TerretError("bad-skill", message, next)
