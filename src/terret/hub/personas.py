"""Reading a persona: a Markdown prompt whose front matter says what it is for and which tools it needs."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import TerretError
from terret.hub.layout import RULES_FILE
from terret.hub.tree import Tree
from terret.skills.front_matter import FrontMatter, Problem, read_front_matter

# Our standard tools, and what Terret's loop, Chromium's host, Claude Code and Gemini CLI call them, in lower case.
_ALIASES = {
    "workspace.read": "read_file view_file view_file_outline read notebookread read_many_files",
    "workspace.glob": "glob list_dir find_by_name ls list_directory",
    "workspace.search": "search grep_search code_search grep search_file_content",
    "workspace.edit": "edit_file replace_file_content multi_replace_file_content notebook_edit edit multiedit "
    "notebookedit replace apply_patch",
    "workspace.write": "write_file write_to_file write",
    "process.exec": "shell run_command bash run_shell_command",
}
STANDARD_TOOLS = tuple(_ALIASES)
_WRITING = {"workspace.edit", "workspace.write"}
_FLAGS = {"mainAgent": True, "subagent": True, "inheritMcp": False}
_NAME = re.compile(r"[^\W_][\w.-]{0,63}")
# A comma or a space between brackets, as in `Bash(git diff:*)`, is part of the tool.
_TOOL = re.compile(r"[^\s,(]+(?:\([^()]*\))?")


@dataclass(frozen=True)
class Persona:
    name: str
    description: str
    path: str
    prompt: str
    tools: tuple[str, ...] | None
    """As written. None if the file lists none, which grants all."""
    main_agent: bool
    subagent: bool
    inherit_mcp: bool
    denied_tools: tuple[str, ...] = ()
    """Claude Code's `disallowedTools`."""
    problems: tuple[Problem, ...] = ()

    @property
    def usable(self) -> bool:
        """False after an error: what could not be read may be what restricts it."""
        return all(problem.severity != "error" for problem in self.problems)

    @property
    def standard_tools(self) -> tuple[str, ...]:
        """Those of STANDARD_TOOLS that it may use. A name that is not known grants nothing."""
        everything = self.tools is None or "*" in self.tools
        granted = set(STANDARD_TOOLS) if everything else {standard_tool(tool) for tool in self.tools or ()}
        denied = {standard_tool(tool) for tool in self.denied_tools if "(" not in tool}
        return tuple(tool for tool in STANDARD_TOOLS if tool in granted - denied)

    @property
    def read_only(self) -> bool:
        """It has no tool that edits or writes. As for a role, a shell alone does not make the workspace writable."""
        return not _WRITING.intersection(self.standard_tools)


def standard_tool(name: str) -> str | None:
    """Which of STANDARD_TOOLS a host's tool is, if any."""
    bare = name.partition("(")[0].strip().lower()
    return next((tool for tool, aliases in _ALIASES.items() if bare == tool or bare in aliases.split()), None)


def persona_files(root: Path, entry: str) -> list[str]:
    """The persona files that a manifest's entry names. Raises TerretError if the folder cannot be listed."""
    tree = Tree(root)
    if not tree.is_folder(entry):
        return [entry]
    names = [name for name in tree.names(entry) if name.endswith(".md") and not name.startswith(".")]
    return [posixpath.normpath(f"{entry}/{name}") for name in names if name not in ("README.md", RULES_FILE)]


def read_persona(root: Path, path: str) -> Persona:
    """Never raises: see `problems` and `usable`. A persona with no name of its own takes the file's."""
    try:
        matter = read_front_matter(Tree(root).read_bytes(path), path)
    except TerretError as error:
        problem = Problem("unreadable", "error", 1, f"{error.message} {error.next}")
        return Persona(_stem(path), "", path, "", (), False, False, False, problems=(problem,))
    flags = [value if isinstance(value := matter.fields.get(key), bool) else usual for key, usual in _FLAGS.items()]
    return Persona(
        name=matter.text("name") or _stem(path),
        description=" ".join(matter.text("description").split()),
        path=path,
        prompt=matter.body.strip(),
        tools=_tools(matter, "tools"),
        main_agent=flags[0],
        subagent=flags[1],
        inherit_mcp=flags[2],
        denied_tools=_tools(matter, "disallowedTools") or (),
        problems=(*matter.problems, *_problems(matter)),
    )


def _stem(path: str) -> str:
    return posixpath.basename(path).removesuffix(".md")


def _tools(matter: FrontMatter, key: str) -> tuple[str, ...] | None:
    if key not in matter.fields:
        return None
    value = matter.fields[key]
    if isinstance(value, str):
        return tuple(_TOOL.findall(value))
    return tuple(tool.strip() for tool in value if isinstance(tool, str)) if isinstance(value, list) else ()


def _problems(matter: FrontMatter) -> Iterator[Problem]:
    if matter.body_line == 1:
        if all(problem.severity != "error" for problem in matter.problems):
            yield Problem("no-front-matter", "error", 1, "A persona starts with front matter: `name`, `description`.")
        return
    lines = matter.field_lines
    for key in ("name", "description"):
        if not matter.text(key):
            yield Problem(f"missing-{key}", "error", lines.get(key, 1), f"The persona has no `{key}`.")
    if (name := matter.text("name")) and not _NAME.fullmatch(name):
        message = "A name has at most 64 letters, digits, `-`, `_` and `.`, and starts with a letter or a digit."
        yield Problem("bad-name", "error", lines.get("name", 1), message)
    yield from _field_problems(matter)
    if not matter.body.strip():
        yield Problem("empty-prompt", "warning", matter.body_line - 1, "No prompt follows the front matter.")


def _field_problems(matter: FrontMatter) -> Iterator[Problem]:
    for key, value in matter.fields.items():
        line = matter.field_lines.get(key, 1)
        if key in _FLAGS and not isinstance(value, bool):
            yield Problem("bad-field", "error", line, f"`{key}` must be true or false.")
        elif key in ("tools", "disallowedTools") and not _is_tool_list(value):
            yield Problem("bad-field", "error", line, f"`{key}` must be a list of tool names.")
        elif key in ("runtime", "adapter"):
            yield Problem("selects-runtime", "warning", line, f"`{key}` is ignored: a persona never selects a runtime.")


def _is_tool_list(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(tool, str) for tool in value))
