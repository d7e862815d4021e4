"""Writing copies of Markdown: front matter that every vendor's parser accepts, and links that still work."""

import sys
from collections.abc import Mapping

import yaml

from terret.hub.layout import is_within
from terret.hub.links import MAX_CLIMB, link_to, resolve_link, rewrite_links
from terret.hub.markdown import Link

_FAR_AWAY = ".git/" * (MAX_CLIMB + 1)
"""A place so far from every file that links from it are written from the root."""


def with_front_matter(fields: Mapping[str, object], body: str, comment: str = "") -> str:
    """Each value is on one line where it can be, because some vendors read front matter by lines."""
    text = yaml.safe_dump(dict(fields), sort_keys=False, allow_unicode=True, width=sys.maxsize)
    remark = f"# {comment}\n" if comment else ""
    return f"---\n{text}{remark}---\n{body}"


def with_root_links(text: str, file: str, copied: str) -> str:
    """The text of `file`, with each relative link that leaves the file or folder `copied` written from the root."""

    def from_root(link: Link) -> str | None:
        target = resolve_link(file, link.target)
        if not target or link.target.startswith("/") or is_within(target.path, copied) or is_within(target.path, ".."):
            return None
        return link_to(_FAR_AWAY, target.path, target.fragment)

    return rewrite_links(text, from_root)
