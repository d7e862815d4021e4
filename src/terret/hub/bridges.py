"""Whether a vendor's own rule file, such as CLAUDE.md, leads to the AGENTS.md beside it."""

import os
import re
from pathlib import Path
from typing import Literal

from terret.base.errors import TerretError
from terret.base.text import read_text
from terret.hub.layout import RULES_FILE

BRIDGE_FILES = ("CLAUDE.md", "GEMINI.md")

Bridge = Literal["absent", "symlink", "import", "text-link", "separate"]
"""`text-link` is a symbolic link that was checked out as a file holding its target's name. No vendor follows it."""

_IMPORT = re.compile(r"(?<!\S)@(?:\./)?AGENTS\.md(?!\S)")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")
_QUOTED = re.compile(r"<!--.*?(?:-->|\Z)|``[^\n]*?``|`[^`\n]*`", re.DOTALL)


def bridge_kind(path: Path) -> Bridge:
    """How the file at `path` relates to the AGENTS.md in its folder. One that cannot be read is `separate`."""
    if not os.path.lexists(path):
        return "absent"
    rules = path.with_name(RULES_FILE)
    # Either may be the link: many repositories keep the text in CLAUDE.md.
    if (path.is_symlink() or rules.is_symlink()) and os.path.realpath(path) == os.path.realpath(rules):
        return "symlink"
    try:
        text = read_text(path)
    except TerretError:
        return "separate"
    if text.strip() in (RULES_FILE, f"./{RULES_FILE}"):
        return "text-link"
    return "import" if imports_rules(text) else "separate"


def imports_rules(text: str) -> bool:
    """Whether Markdown holds an `@AGENTS.md` import. Vendors ignore one in code or in a comment."""
    prose, fence = [], ""
    for line in text.split("\n"):
        mark = _FENCE.fullmatch(line)
        if fence:
            fence = "" if mark and mark[1].startswith(fence) and not mark[2].strip() else fence
        elif mark and "`" not in mark[2]:
            fence = mark[1]
        elif not line.startswith(("    ", "\t")):
            prose.append(line)
    return bool(_IMPORT.search(_QUOTED.sub(" ", "\n".join(prose))))
