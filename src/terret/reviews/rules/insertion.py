"""Adding a rule to an AGENTS.md, and changing no other byte of it."""

import re

from markdown_it import MarkdownIt

from terret.base.text import edit_text

_RULES_HEADING = re.compile(r"(?:(?:project|coding|code|general|other)\s+)?(?:rules|conventions|guidelines)\b", re.I)
_SYNCED = re.compile(r"<!-- terret sync: (?!end)")


def with_rule(content: bytes, rule: str) -> bytes:
    return edit_text(content, lambda text: _insert(text, rule))


def _insert(text: str, rule: str) -> str:
    """At the end of the section of rules, which is made if there is none. What `sync` wrote stays last."""
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)
    ends = re.findall(r"\r\n|\r|\n", text)
    end = max(ends, key=ends.count, default="\n")
    own = next((at for at, line in enumerate(lines) if _SYNCED.match(line)), len(lines))
    at, added = _place(lines[:own], rule)
    while at and not lines[at - 1].strip():
        at -= 1
    if at and not lines[at - 1].endswith(("\n", "\r")):
        lines[at - 1] += end
    added = added if at else added[1:]
    apart = [""] * (at < len(lines) and bool(lines[at].strip()))
    return "".join([*lines[:at], *(line + end for line in (*added, *apart)), *lines[at:]])


def _place(lines: list[str], rule: str) -> tuple[int, list[str]]:
    tokens = MarkdownIt("commonmark").disable("inline").parse("".join(lines))
    blocks = [(at, token) for at, token in enumerate(tokens) if token.level == 0 and token.map]
    headings = [at for at, token in blocks if token.type == "heading_open"]
    start = next((at for at in reversed(headings) if _RULES_HEADING.match(tokens[at + 1].content)), None)
    if start is None and len(headings) > 1:
        return len(lines), ["", "## Rules", "", f"- {rule}"]
    stop = next((at for at in headings if start is not None and at > start), len(tokens))
    section = [token for at, token in blocks if (start or 0) <= at < stop]
    lists = [token for token in section if token.type == "bullet_list_open"]
    if lists and lists[-1].map and (start is not None or lists[-1] is section[-1]):
        return lists[-1].map[1], [f"{lists[-1].markup} {rule}"]
    last = section[-1].map[1] if section and section[-1].map else 0
    return last, ["", *["## Rules", ""] * (start is None), f"- {rule}"]
