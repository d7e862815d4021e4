"""What the manual names exists, and what exists is in the manual."""

import re

import click
import pytest
from markdown_it import MarkdownIt

from tests.compatibility.surface import all_commands
from tests.docs.pages import PAGES, typed

COMMANDS = dict(all_commands())


def inline(page, kind):
    tokens = MarkdownIt().enable("table").parse(PAGES[page].read_text())
    return [child for token in tokens for child in token.children or () if child.type == kind]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def flags_of(command):
    return {"-h", "--help"} | {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}


def mistakes(words):
    path = ()
    while words and isinstance(COMMANDS[path], click.Group) and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        path, words = (*path, words[0]), words[1:]
        if path not in COMMANDS:
            return [] if path == ("hook",) else [path[-1]]
    own = words[: words.index("--")] if "--" in words else words
    return [word for word in own if re.fullmatch(r"--?[a-z][a-z-]*", word) and word not in flags_of(COMMANDS[path])]


@pytest.mark.parametrize("page", PAGES)
def test_commands_flags_and_links_exist(page):
    for line in (*typed(page), *(code.content for code in inline(page, "code_inline"))):
        unquoted = re.sub(r'"[^"]*"|\'[^\']*\'', "TEXT", line)
        for arguments in re.findall(r"(?:^|[(|&] ?)terret ([^|&)>]*)", unquoted):
            assert mistakes(re.sub(r"[][]", " ", arguments).split()) == [], line
    for link in (token.attrs["href"] for token in inline(page, "link_open")):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = PAGES[page].parent / name if name else PAGES[page]
            assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_every_page_command_and_flag_can_be_found():
    readme, manual = PAGES["README.md"].read_text(), "".join(path.read_text() for path in PAGES.values())
    missing = [page for page in PAGES if page != "README.md" and f"(docs/{page})" not in readme]
    for path, command in COMMANDS.items():
        words = {*path[-1:], *(flag for flag in flags_of(command) if flag[:2] == "--")} - {"--help"}
        missing += [f"{' '.join(path)}: {word}" for word in words if not re.search(rf"[`[ ]{word}(?![\w-])", manual)]
    assert not missing, "\n".join(missing)
