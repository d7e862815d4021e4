"""Reading the SOURCE that a person types, and writing it down so that a clone can find it."""

import os
import posixpath
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from terret.base.errors import TerretError
from terret.skills.folder import SKILL_ENTRY_FILE
from terret.skills.lock_format import GIT_LOCATION, INNER_PATH, REF
from terret.skills.records import Source
from terret.skills.shelf import Shelf

_FORMS = "Give a folder, or a git URL with the skill's folder after a `#`, as in https://host/owner/repo#skills/pdf."
_REMOTE = re.compile(r"[^/]+:")
_WEB_PAGE = re.compile(r"(?P<url>https://[^/]+/[^/]+/.+?)(?:/-)?/(?:tree|blob)/(?P<ref>[^/]+)(?:/(?P<path>.*))?")
_INLINE_PATH = re.compile(r"(?P<url>.*?[^:/])(?://|(?<=\.git)/)(?P<path>.*)")
_OWNER = re.compile(r"(?:\w+://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?::\d+/|[:/])(?P<owner>[^/]+)/")


def parse_source(text: str, ref: str = "") -> Source:
    """A local location comes back absolute. A local repository is read as a folder unless git is asked for."""
    location, _, path = (text, "", "") if os.path.exists(text) else text.removeprefix("git+").partition("#")
    if location.startswith("file://"):
        source = _local(Path(unquote(location.removeprefix("file://"))), path, ref, as_git=True)
    elif _REMOTE.match(location) and not os.path.exists(location):
        source = _remote(location, path, ref)
    elif location:
        source = _local(Path(os.path.expanduser(location)), path, ref, as_git=bool(path or ref))
    else:
        raise TerretError("bad-source", "The source is empty.", _FORMS)
    return replace(source, ref=checked_ref(source.ref))


def checked_ref(ref: str) -> str:
    if ref and not REF.fullmatch(ref):
        raise TerretError("bad-source", f"{ref!r} is not a branch, a tag or a commit.", "Correct --ref.")
    return ref


def portable(source: Source, shelf: Shelf) -> Source:
    """Turns a location inside the project into one that holds in every clone."""
    if shelf.scope == "project" and Path(source.location).is_relative_to(shelf.root):
        return replace(source, location=f"./{Path(source.location).relative_to(shelf.root)}")
    return source


def absolute(source: Source, shelf: Shelf) -> Source:
    is_remote = source.kind == "git" and not source.location.startswith("./")
    return source if is_remote else replace(source, location=os.path.normpath(shelf.root / source.location))


def remote_owner(source: Source) -> str:
    """The account that a URL names, as in `github.com/anthropics`."""
    match = _OWNER.match(source.location) if source.kind == "git" else None
    return f"{match['host']}/{match['owner']}" if match else ""


def _remote(location: str, path: str, ref: str) -> Source:
    if re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", location):
        problem = "The URL holds a user name or a token, and the lock is shared."
        raise TerretError("secret-value", problem, "Leave it out, and let git's credential helper or SSH sign in.")
    if not path and (page := _WEB_PAGE.fullmatch(location)):
        location, path, ref = page["url"], unquote(page["path"] or ""), ref or page["ref"]
    elif not path and (inline := _INLINE_PATH.fullmatch(location)):
        location, path = inline["url"], inline["path"]
    if not GIT_LOCATION.fullmatch(location):
        shown = location.partition("?")[0]
        raise TerretError("bad-source", f"{shown!r} is not an https, ssh, git or file URL of a repository.", _FORMS)
    return Source("git", location.rstrip("/"), _inner(path), ref)


def _local(location: Path, path: str, ref: str, *, as_git: bool) -> Source:
    whole = Path(os.path.realpath(location)) / _inner(path)
    whole = whole.parent if whole.name == SKILL_ENTRY_FILE else whole
    repository = next((place for place in (whole, *whole.parents) if _is_repository(place)), None)
    if repository and (as_git or not os.path.exists(repository / ".git")):
        return Source("git", str(repository), _inner(str(whole.relative_to(repository))), ref)
    if not os.path.isdir(whole):
        raise TerretError("bad-source", f"{whole} is not a folder.", _FORMS)
    if ref:
        raise TerretError("bad-source", f"{whole} is not in a git repository.", "Leave out --ref.")
    return Source("folder", str(whole))


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git") or all(os.path.exists(folder / part) for part in ("HEAD", "objects", "refs"))


def _inner(path: str) -> str:
    inner = posixpath.normpath(path.strip("/"))
    inner = posixpath.dirname(inner) if posixpath.basename(inner) == SKILL_ENTRY_FILE else inner
    if inner in ("", "."):
        return ""
    if not INNER_PATH.fullmatch(inner):
        raise TerretError("bad-source", f"{path!r} is not a path inside the source.", _FORMS)
    return inner
