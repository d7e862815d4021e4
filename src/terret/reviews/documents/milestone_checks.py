"""The commands in a milestone's validation."""

import re
import shlex
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from terret.hub.documents import Milestone

_SHELLS = ("sh", "bash", "shell", "zsh", "console", "")
_LEAD_IN = re.compile(r"(?:\[[ x]\] )?(?:run(?:ning|s)?|command|check|automated|tests?)?[:\s]*", re.I)
_PROGRAM = re.compile(r"(?:[!(]\s*)?(?:\w+=\S* )*(?:[\w./\[-]+\s+[^=\s].*|[a-z][a-z0-9-]*|\./\S+|\S+\.sh)", re.S)
# Such a command is right when it fails, or for what it prints, so its exit code would prove nothing.
_NOT_SUCCESS = re.compile(
    r"\bexit(?:s|ing)? (?:with )?(?:code |status )?(?:[1-9]|(?:a )?non-?zero)"
    r"|^\W*(?:(?:must|should|now|still) )?"
    r"(?:fails?(?! (?:before|until)\b)|(?:print|find|show|return|match)e?s? (?:nothing|no))\b",
    re.I,
)


def condition_of(milestone: Milestone) -> str | None:
    """One shell command that succeeds if all of the milestone's do. Each starts in the same folder."""
    commands = list(dict.fromkeys(_commands(milestone.validation)))
    if len(commands) == 1 and "\n" not in commands[0]:
        return commands[0]
    return " && ".join(map(_apart, commands)) or None


def _commands(validation: str) -> Iterator[str]:
    """Shell blocks, and the code with which a paragraph or an item starts."""
    lines = validation.split("\n")
    indent = min((len(line) - len(line.lstrip()) for line in lines[1:] if line.strip()), default=0)
    for token in MarkdownIt("commonmark").parse("\n".join([lines[0], *(line[indent:] for line in lines[1:])])):
        if token.type == "fence" and token.info.strip() in _SHELLS:
            typed = re.findall(r"^\$ (.+)", token.content, re.M)
            if typed or token.info.strip() not in ("console", ""):
                yield from filter(None, typed or [token.content.strip()])
        elif token.children and (command := _leading_command(token.children)):
            yield command


def _leading_command(children: list[Token]) -> str | None:
    at = next((at for at, child in enumerate(children) if child.type == "code_inline"), None)
    if at is None or not _LEAD_IN.fullmatch("".join(child.content for child in children[:at])):
        return None
    command = children[at].content.strip().removeprefix("$ ")
    expected = " ".join(child.content for child in children[at + 1 :])
    return command if _PROGRAM.fullmatch(command) and not _NOT_SUCCESS.search(" ".join(expected.split())) else None


def _apart(command: str) -> str:
    is_simple = not re.search(r"[;|&#\n]|^(?:cd|export|exit|exec|source|\.) ", command)
    return command if is_simple else f"sh -ec {shlex.quote(command)}"
