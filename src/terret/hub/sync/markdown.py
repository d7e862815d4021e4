"""Writing Markdown with front matter that every vendor's parser accepts."""

import sys
from collections.abc import Mapping

import yaml


def with_front_matter(fields: Mapping[str, object], body: str, comment: str = "") -> str:
    """Each value is on one line where it can be, because some vendors read front matter by lines."""
    text = yaml.safe_dump(dict(fields), sort_keys=False, allow_unicode=True, width=sys.maxsize)
    remark = f"# {comment}\n" if comment else ""
    return f"---\n{text}{remark}---\n{body}"


def links_note(folder: str) -> str:
    """For the end of a copy, whose relative links would lead nowhere."""
    return f"\nRelative links in this text start from the repository's folder `{folder or '.'}`.\n"
