"""The tools as the model sees them: names, schemas, and calls that never raise."""

import asyncio
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from terret.base.errors import TerretError
from terret.base.wording import in_brief
from terret.runtimes.builtin.tools import files, finding
from terret.runtimes.builtin.tools.remote import RemoteTool
from terret.runtimes.builtin.tools.results import Result, ToolError, clip
from terret.runtimes.builtin.tools.shell import Shell

Kind = Literal["read", "edit", "search", "execute", "other"]

_TITLE_CHARS = 120
_ERROR_CHARS = 4_000
_NAME_CHARS = 64


class Tool(BaseModel):
    """A call's validated arguments. The model reads a tool's docstring as its description."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    kind: ClassVar[Kind]
    title: ClassVar[tuple[str, str]]
    """A verb, and the argument that follows it."""

    async def run(self, box: "Toolbox") -> Result:
        raise NotImplementedError


class ReadFile(Tool):
    """Read a text file, or list a folder. A long file comes in pages."""

    kind, title = "read", ("Read", "path")
    path: str = Field(min_length=1)
    offset: int = Field(1, ge=0, description="First line, from 1")
    limit: int = Field(2000, ge=1, description="Number of lines")

    async def run(self, box: "Toolbox") -> Result:
        return Result(await asyncio.to_thread(files.read, box.path(self.path), max(1, self.offset), self.limit))


class WriteFile(Tool):
    """Create a file, with its folders, or replace all of its content."""

    kind, title = "edit", ("Write", "path")
    path: str = Field(min_length=1)
    content: str

    async def run(self, box: "Toolbox") -> Result:
        files.write(box.path(self.path), self.content)
        return Result(f"Wrote {self.path}.")


class EditFile(Tool):
    """Replace text in a file. old_string must match exactly, with its indentation, and in one place only."""

    kind, title = "edit", ("Edit", "path")
    path: str = Field(min_length=1)
    old_string: str = Field(min_length=1)
    new_string: str
    replace_all: bool = Field(False, description="Replace every match")

    async def run(self, box: "Toolbox") -> Result:
        where = files.edit(box.path(self.path), self.old_string, self.new_string, self.replace_all)
        return Result(f"Edited {self.path} {where}.")


class Glob(Tool):
    """Find files by name, such as *.py (at any depth) or src/**/*.{ts,tsx}. Skips what git ignores."""

    kind, title = "search", ("Find", "pattern")
    pattern: str = Field(min_length=1)
    path: str = Field(".", description="Folder to look in")

    async def run(self, box: "Toolbox") -> Result:
        return Result(await asyncio.to_thread(finding.glob, box.folder, box.path(self.path), self.pattern))


class Search(Tool):
    """Search file contents with a regular expression. Gives path:line:text. Skips what git ignores."""

    kind, title = "search", ("Search", "pattern")
    pattern: str = Field(min_length=1)
    path: str = Field(".", description="File or folder to search")
    glob: str = Field("", description="Only these files, such as *.py")
    ignore_case: bool = False

    async def run(self, box: "Toolbox") -> Result:
        return Result(await finding.search(box.folder, box.path(self.path), self.pattern, self.glob, self.ignore_case))


class Command(Tool):
    """Run a bash command, with no input. Each call starts afresh in the working folder. End a server's with &."""

    kind, title = "execute", ("", "command")
    command: str = Field(min_length=1)
    timeout: int = Field(300, ge=1, le=3600, description="Seconds")

    async def run(self, box: "Toolbox") -> Result:
        return await box.shell.run(self.command, box.folder, self.timeout)


_TOOLS: dict[str, type[Tool]] = {
    "read_file": ReadFile,
    "write_file": WriteFile,
    "edit_file": EditFile,
    "glob": Glob,
    "search": Search,
    "shell": Command,
}


class Toolbox:
    def __init__(self, folder: Path, names: Sequence[str], shell: Shell, remote: Sequence[RemoteTool] = ()) -> None:
        self._remote = _by_name(remote)
        self.folder = folder
        self.names = [*names, *self._remote]
        self.shell = shell

    def path(self, name: str) -> Path:
        """Any path is allowed: the sandbox decides what can be read and written."""
        return self.folder / os.path.expanduser(name)

    def schemas(self) -> dict[str, dict[str, Any]]:
        """The JSON schema of each tool on offer, with its `description`."""
        own = {name: _TOOLS[name].model_json_schema() for name in self.names if name in _TOOLS}
        return own | {name: dict(tool.schema) for name, tool in self._remote.items()}

    async def call(self, name: str, arguments: dict[str, Any]) -> Result:
        try:
            if name not in self.names:
                raise ToolError(f"there is no tool {name!r}. The tools are: {', '.join(self.names) or 'none'}.")
            remote = self._remote.get(name)
            result = await (remote.call(arguments) if remote else _TOOLS[name].model_validate(arguments).run(self))
        except (ToolError, TerretError, OSError, ValueError) as error:
            result = Result(clip(f"Error: {_explain(name, error)}", _ERROR_CHARS), failed=True)
        # A file name that is not UTF-8 would make the whole request impossible to encode.
        return Result(result.text.encode(errors="replace").decode(), result.failed)


def _by_name(tools: Sequence[RemoteTool]) -> dict[str, RemoteTool]:
    """A tool keeps its name, as far as providers allow. If that is taken, its server's name goes before it."""
    named: dict[str, RemoteTool] = {}
    for tool in tools:
        numbered = (f"mcp{number}_{tool.name}" for number in itertools.count(2))
        wishes = itertools.chain([tool.name, f"{tool.server.name}_{tool.name}"], numbered)
        names = (re.sub(r"[^\w-]|^(?![A-Za-z_])", "_", wish, flags=re.ASCII)[:_NAME_CHARS] for wish in wishes)
        named[next(name for name in names if name not in named and name not in _TOOLS)] = tool
    return named


def headline(name: str, arguments: dict[str, Any]) -> tuple[Kind, str]:
    """The kind of a call and a title of one line, whatever the model sent."""
    if not (tool := _TOOLS.get(name)):
        return "other", " ".join(" ".join(map(str, [name, *arguments.values()])).split())[:_TITLE_CHARS]
    verb, argument = tool.title
    return tool.kind, in_brief(f"{verb} {arguments[argument]}", _TITLE_CHARS) if argument in arguments else name


def _explain(name: str, error: Exception) -> str:
    if isinstance(error, ValidationError):
        problems = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return f"bad arguments ({problems}). {name} takes a JSON object with {', '.join(_TOOLS[name].model_fields)}."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
