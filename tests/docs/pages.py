"""The manual's pages, and the examples on them."""

import re

from tests.support.user import PROJECT

PAGES = {path.name: path for path in (PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md")))}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)


def blocks(page, *languages):
    return [text for language, text in BLOCK.findall(PAGES[page].read_text()) if language in languages]


def typed(page):
    """Each command of the page's shell examples, in order."""
    commands = []
    for language, text in BLOCK.findall(PAGES[page].read_text()):
        lines = re.sub(r"\\\n\s*", "", text).splitlines()
        if language == "sh":
            commands += [line for line in lines if line and not line.startswith("#")]
        elif language == "console":
            commands += [line[2:] for line in lines if line.startswith("$ ")]
    return [re.sub(r"\s+# .*", "", command) for command in commands]
