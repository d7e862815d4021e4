"""What a page says about its tools, bounded and validated."""

import asyncio
import contextlib
import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_TOOLS = 64
MAX_DESCRIPTOR_CHARS = 16_000

_MAX_LISTED_BYTES = 40_000
_MAX_DESCRIPTION_CHARS = 2_000
_MAX_TITLE_CHARS = 200
_MAX_DEPTH = 24
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_HINTS = ("readOnlyHint", "untrustedContentHint", "consequentialHint")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_NO_ARGUMENTS = {"type": "object", "additionalProperties": False}


@dataclass(frozen=True)
class Descriptor:
    name: str
    title: str
    description: str
    schema: Mapping[str, Any]
    hints: tuple[str, ...]
    """The site's own claims. They never replace a grant."""
    reported: str
    """As the page gave it, to tell whether it is still the same tool when it is called."""

    def to_json(self) -> dict[str, object]:
        optional = {"title": self.title, "annotations": dict.fromkeys(self.hints, True)}
        always = {"name": self.name, "description": self.description, "inputSchema": self.schema}
        return always | {key: value for key, value in optional.items() if value}


def read_descriptors(reported: Sequence[str | None]) -> tuple[list[Descriptor], list[str]]:
    """The tools that are within bounds, and why each other one is not. None stands for one too long to be read."""
    found: dict[str, Descriptor] = {}
    left_out, room = [], _MAX_LISTED_BYTES
    for number, text in enumerate(reported, 1):
        label = f"tool {number}"
        try:
            fields = _parse(text)
            label = fields["name"]
            descriptor = _descriptor(fields, text or "")
            if label in found:
                raise ValueError("another tool has this name")
            if (size := len(json.dumps(descriptor.to_json(), ensure_ascii=False).encode())) > room:
                raise ValueError(f"the page's tools together are longer than {_MAX_LISTED_BYTES:,} bytes")
        except ValueError as error:
            left_out.append(f"{label}: {error}")
        else:
            found[label], room = descriptor, room - size
    return list(found.values()), left_out


async def schema_problems(tools: Sequence[Descriptor]) -> dict[str, str]:
    """By the name of each tool whose schema is not valid."""
    problems = await _check([{"schema": tool.schema} for tool in tools])
    return {tool.name: problem for tool, problem in zip(tools, problems, strict=True) if problem}


async def argument_problem(tool: Descriptor, arguments: Mapping[str, Any]) -> str | None:
    """An invalid schema is a problem too. The text quotes the schema, and so is the page's."""
    return (await _check([{"schema": tool.schema, "arguments": arguments}]))[0]


def _parse(text: str | None) -> dict[str, Any]:
    if text is None:
        raise ValueError(f"it is longer than {MAX_DESCRIPTOR_CHARS:,} characters")
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("it cannot be read") from None
    if not isinstance(fields, dict) or not isinstance(name := fields.get("name"), str) or not _NAME.fullmatch(name):
        raise ValueError("its name is not 1 to 128 letters, digits, dots, hyphens and underscores")
    return fields


def _descriptor(fields: Mapping[str, Any], text: str) -> Descriptor:
    title, description, annotations = fields.get("title"), fields.get("description"), fields.get("annotations")
    if not isinstance(description, str) or not description:
        raise ValueError("it has no description")
    schema = fields.get("inputSchema", _NO_ARGUMENTS)
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise ValueError("its schema does not describe an object")
    _check_shape(schema, _MAX_DEPTH)
    hints = tuple(hint for hint in _HINTS if isinstance(annotations, dict) and annotations.get(hint) is True)
    title = title[:_MAX_TITLE_CHARS] if isinstance(title, str) else ""
    return Descriptor(fields["name"], title, description[:_MAX_DESCRIPTION_CHARS], schema, hints, text)


def _check_shape(value: object, depth: int) -> None:
    if depth < 0:
        raise ValueError(f"its schema is nested more than {_MAX_DEPTH} deep")
    if isinstance(value, dict):
        if any(isinstance(target := value.get(key), str) and not target.startswith("#") for key in _REFERENCES):
            raise ValueError("its schema refers to another document")
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        _check_shape(item, depth - 1)


async def _check(jobs: Sequence[Mapping[str, Any]]) -> list[str | None]:
    if not jobs:
        return []
    pipe, program = asyncio.subprocess.PIPE, Path(__file__).with_name("schema_check.py")
    checker = await asyncio.create_subprocess_exec(
        sys.executable, "-P", program, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL
    )
    try:
        output, _ = await checker.communicate(json.dumps(jobs).encode())
    finally:
        with contextlib.suppress(ProcessLookupError):
            checker.kill()
    problems: list[str | None] = ["its schema could not be checked"] * len(jobs)
    return problems if checker.returncode else list(json.loads(output))
