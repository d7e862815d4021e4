"""Where a link leads by the hub's conventions, and how to write one."""

import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote, unquote

from terret.hub.markdown import Link, parse_markdown

MAX_CLIMB = 2
"""How many folders a relative link in a hub may go up."""

_ELSEWHERE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")


class Target(NamedTuple):
    path: str
    """From the repository's root, which is `.`. It starts with `..` if it leads out of the repository."""
    fragment: str
    climb: int
    """How many folders the link goes up, as written."""


def resolve_link(file: str, target: str) -> Target | None:
    """Where `target` in `file` leads, or None for a URL. A leading `/` is the repository's root. No disk is read."""
    if not target or _ELSEWHERE.match(target):
        return None
    address, _, fragment = target.partition("#")
    path = unquote(address.partition("?")[0])
    if not path:
        return Target(file, unquote(fragment), 0)
    joined = path if path.startswith("/") else f"{file.rpartition('/')[0]}/{path}"
    climb = posixpath.normpath(path).split("/").count("..") if ".." in path else 0
    return Target(posixpath.normpath(joined.lstrip("/")), unquote(fragment), climb)


def link_to(file: str, path: str, fragment: str = "") -> str:
    """The target by which `file` links to `path`: relative if that is near, and otherwise from the root."""
    relative = posixpath.relpath(f"/{path}", f"/{posixpath.dirname(file)}")
    address = relative if relative.split("/").count("..") <= MAX_CLIMB else posixpath.normpath(f"/{path}")
    return _escaped(address) + (f"#{_escaped(fragment)}" if fragment else "")


def rewrite_links(text: str, new_target: Callable[[Link], str | None]) -> str:
    """Replaces each target for which `new_target` returns one. Every other character stays."""
    for link in sorted(parse_markdown(text).links, key=lambda link: -link.start):
        if (target := new_target(link)) is not None:
            text = text[: link.start] + target + text[link.end :]
    return text


def _escaped(text: str) -> str:
    return re.sub(r"""[\s%#?()<>"'\\|&]""", lambda match: quote(match[0], safe=""), text)
