"""A task's prompt: what a commit's message asks for, less whatever shows how it was done."""

import re

_MIN_WORDS = 3
_MIN_QUOTED = 12
_MAX_CHARACTERS = 4000
_PATCH = re.compile(r"^\s*(diff --git |--- a/|@@ -\d).*", re.MULTILINE | re.DOTALL)
_BLOCK = re.compile(r"^\s*(```|~~~).*?(^\s*\1|\Z)", re.MULTILINE | re.DOTALL)
_POINTERS = re.compile(
    r"^([\w-]+-(by|id|on|to)|cc|link):.*$|^\(cherry picked from .*$|^#( Conflicts:|\t.*)$"
    r"|https?://\S+/(commit|pull|compare|merge_requests)/\S+|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}\b| ?\(#\d+\)$",
    re.MULTILINE | re.IGNORECASE,
)
_INLINE = re.compile(r"`+([^`\n]+)`+")
_NAME = re.compile(r"[\w./:-]+(\(\))?")
_CODE = re.compile(r"[=(\[{<>]|^(return|raise|import|yield|throw) ")
_HIDDEN = "[…]"
_LEAD = "Make the change that this describes. Tests that you cannot see will check it."


def prompt_from(message: str, added: list[str], before: str) -> str | None:
    """`added` are the solution's new lines, and `before` its files' old text. None if too little is left to go by."""
    new_code, old_code = _squeeze("\n".join(added)), _squeeze(before)
    lines = {line.strip().rstrip(",:;{") for line in added if _CODE.search(line.strip())}
    lines = {line for line in lines if len(line) >= _MIN_QUOTED and _squeeze(line) not in old_code}

    def is_solution(code: str) -> bool:
        return not _NAME.fullmatch(code) and _squeeze(code) in new_code and _squeeze(code) not in old_code

    text = _POINTERS.sub("", _PATCH.sub("", message))
    text = _BLOCK.sub(
        lambda block: "" if any(_squeeze(line) in _squeeze(block[0]) for line in lines) else block[0], text
    )
    text = _INLINE.sub(lambda span: _HIDDEN if is_solution(span[1]) else span[0], text)
    for line in sorted(lines, key=len, reverse=True):
        text = re.sub(r"\s*".join(map(re.escape, _squeeze(line))), _HIDDEN, text)
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.splitlines())).strip()[:_MAX_CHARACTERS]
    return f"{_LEAD}\n\n{text}\n" if len(re.findall(r"[^\W\d]{2,}|[\u3040-\u9fff]", text)) >= _MIN_WORDS else None


def _squeeze(text: str) -> str:
    return "".join(text.split())
