"""Turning a script's `shell` and `write` into calls of the tools that the calling runtime offers."""

import json
import posixpath
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from terret.gateway import script
from terret.gateway.shapes import Json, mapping, member, objects

_SHELL_TOOLS = ("shell", "bash", "exec_command", "shell_command", "run_shell_command", "terminal")
_WRITE_TOOLS = ("write_file", "write")
_CODEX_WAIT_MS = 30_000
_FILLER = "Scripted run"


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any] | str
    """Text for a custom tool, which takes no JSON."""
    namespace: str | None = None


@dataclass(frozen=True)
class _Tool:
    name: str
    schema: Json
    custom: bool
    namespace: str | None

    def parameter(self, *names: str) -> str | None:
        return next((name for name in names if name in mapping(self.schema.get("properties"))), None)

    def call(self, arguments: Json | str) -> ToolCall:
        if isinstance(arguments, dict):
            arguments = mapping(example(self.schema | {"type": "object"})) | arguments
        return ToolCall(self.name, arguments, self.namespace)


def tool_call(
    action: script.Shell | script.Write | script.Call, definitions: list[Json], workspace: str | None
) -> ToolCall | None:
    """None if no tool does the job. A `call` is made as written, even to a tool that is not offered."""
    offered = list(_tools(definitions, None))
    tools = {tool.name.lower(): tool for tool in reversed(offered)}
    if isinstance(action, script.Shell):
        return _shell(action.command, tools)
    if isinstance(action, script.Write):
        return _write(action, tools, workspace)
    tool = next((tool for tool in offered if tool.name == action.tool), None)
    if tool and tool.custom:
        return tool.call(str(action.arguments.get("input", "")))
    return ToolCall(action.tool, action.arguments, tool.namespace if tool else None)


def example(schema: Json, depth: int = 0) -> object:
    """The least value that fits a JSON schema."""
    if schema.get("default") is not None:
        return schema["default"]
    if isinstance(choices := schema.get("enum"), list) and choices:
        return choices[0]
    kind, variants = schema.get("type"), objects(schema.get("anyOf") or schema.get("oneOf"))
    # A strict schema requires every parameter, and lets the optional ones be null.
    if (isinstance(kind, list) and "null" in kind) or any(variant.get("type") == "null" for variant in variants):
        return None
    if variants and kind is None and depth < 8:
        return example(variants[0], depth + 1)
    kind = str(kind[0] if isinstance(kind, list) and kind else kind).lower()
    if kind == "object" and depth < 8:
        required = schema.get("required")
        properties = mapping(schema.get("properties")).items()
        names = required if isinstance(required, list) else []
        return {name: example(mapping(inner), depth + 1) for name, inner in properties if name in names}
    return {"boolean": False, "integer": 1, "number": 1, "array": [], "null": None}.get(kind, _FILLER)


def _tools(definitions: list[Json], namespace: str | None) -> Iterator[_Tool]:
    for definition in definitions:
        tool = mapping(definition.get("function") or definition.get("custom")) or definition
        name = str(tool.get("name"))
        if definition.get("type") == "namespace":
            yield from _tools(objects(tool.get("tools")) if namespace is None else [], name)
            continue
        schema = mapping(tool.get("input_schema") or tool.get("parameters") or member(tool, "parametersJsonSchema"))
        yield _Tool(name, schema, definition.get("type") == "custom" and "input_schema" not in tool, namespace)


def _shell(command: str, tools: Mapping[str, _Tool]) -> ToolCall | None:
    for tool in (tools[name] for name in _SHELL_TOOLS if name in tools):
        if name := tool.parameter("command", "cmd"):
            as_list = member(tool.schema, "properties", name, "type") == "array"
            wait = {"yield_time_ms": _CODEX_WAIT_MS} if tool.parameter("yield_time_ms") else {}
            return tool.call({name: ["bash", "-c", command] if as_list else command, **wait})
    if "exec" in tools and tools["exec"].custom:
        arguments = json.dumps({"cmd": command, "yield_time_ms": _CODEX_WAIT_MS})
        return tools["exec"].call(f"text(await tools.exec_command({arguments}));")
    return None


def _write(write: script.Write, tools: Mapping[str, _Tool], workspace: str | None) -> ToolCall | None:
    for tool in (tools[name] for name in _WRITE_TOOLS if name in tools):
        if name := tool.parameter("path", "file_path", "filePath"):
            # Claude Code, Gemini CLI and OpenCode ask for absolute paths.
            place = posixpath.join(workspace, write.path) if workspace and name != "path" else write.path
            return tool.call({name: place, "content": write.content})
    # A patch can hold only whole lines, and Codex offers its patch tool to some models only.
    if "apply_patch" in tools and write.content.endswith("\n") and "\r" not in write.content:
        lines = "".join(f"+{line}\n" for line in write.content[:-1].split("\n"))
        patch = f"*** Begin Patch\n*** Add File: {write.path}\n{lines}*** End Patch\n"
        return tools["apply_patch"].call(patch if tools["apply_patch"].custom else {"input": patch})
    # Copilot CLI's `create` neither replaces a file nor makes its folder.
    if tools.keys() & {"apply_patch", "exec_command", "exec", "create"}:
        folder, path, content = map(shlex.quote, (posixpath.dirname(write.path) or ".", write.path, write.content))
        return _shell(f"mkdir -p -- {folder} && printf %s {content} > {path}", tools)
    return None
