"""Turning a definition of an MCP server into a record that holds no secret."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.base.json_text import parse_commented_json
from terret.base.text import read_text
from terret.skills.lock_format import HEADER_VALUE, REFERENCE, checked
from terret.skills.records import McpServerRecord, Source, check_name

_FORM = 'Write it as in .mcp.json: {"mcpServers": {"NAME": {"command": "...", "args": [...]}}}, or with a "url".'
_SECRET_WORD = r"(?:token|secret|password|passwd|credentials?|api[_-]?key|(?<![a-z])(?:key|auth|authorization|pat|sig))"
_SECRET_OPTION = re.compile(rf"--?[\w-]*?{_SECRET_WORD}", re.IGNORECASE)
_SECRET = re.compile(
    rf"{_SECRET_WORD}\"?(?:=|:\s|\":)\s*\"?(?:(?:Bearer|Basic|token) )?+[^\s&\0\"]"
    r"|://[^/\s:@]*:[^/\s@\0]+@"
    r"|(?<![a-z0-9])(?:sk-|sk_live_|gh[pousr]_|github_pat_|glpat-|xox[abpr]-|AKIA|AIza|hf_|eyJ)[\w-]{16}",
    re.IGNORECASE,
)


def server_from_file(path: Path, name: str | None) -> tuple[McpServerRecord, list[str]]:
    """The server called `name`, or the only one, of a JSON file, and what the user should know about it."""
    document = parse_commented_json(read_text(path), str(path), code="bad-server", next=_FORM)
    servers = document.get("mcpServers", document.get("servers")) if isinstance(document, dict) else None
    if servers is None and isinstance(document, dict) and ("command" in document or "url" in document):
        servers = {name or path.stem: document}
    if not servers or not isinstance(servers, dict):
        raise TerretError("bad-server", f"{path} defines no MCP server.", _FORM)
    chosen = name or (next(iter(servers)) if len(servers) == 1 else "")
    if chosen not in servers:
        raise TerretError("which-server", f"{path} defines {', '.join(servers)}.", "Choose one of them with --name.")
    return _server(chosen, servers[chosen], Source("file", str(path.resolve())))


def server_from_words(name: str, words: Sequence[str], variables: Sequence[str]) -> tuple[McpServerRecord, list[str]]:
    """The server at a URL, or the one that a command starts with these variables of the user's environment."""
    if any("=" in variable for variable in variables):
        raise TerretError("secret-value", "--env takes a variable's name, not its value.", "Export the value instead.")
    is_url = len(words) == 1 and words[0].startswith(("http://", "https://"))
    definition: dict[str, Any] = {"url": words[0]} if is_url else {"command": words[0], "args": list(words[1:])}
    if variables:
        definition["env"] = {variable: f"${{{variable}}}" for variable in variables}
    return _server(name, definition, Source("typed"))


def _server(name: str, definition: object, source: Source) -> tuple[McpServerRecord, list[str]]:
    check_name(name)
    if not isinstance(definition, dict) or ("command" in definition) == ("url" in definition):
        raise TerretError("bad-server", f"The server `{name}` needs either a command or a URL.", _FORM)
    is_local = "command" in definition
    shapes = {"command": str, "args": list, "env": dict} if is_local else {"url": str, "headers": dict}
    if wrong := [key for key, value in definition.items() if not isinstance(value, shapes.get(key, object))]:
        raise TerretError("bad-server", f"`{wrong[0]}` of the server `{name}` has the wrong form.", _FORM)
    warnings = [f"`{key}` is not carried over." for key in definition if key not in (*shapes, "type")]
    given = {key: value for key, value in definition.items() if key in shapes}
    env, headers = dict(given.get("env", {})), dict(given.get("headers", {}))
    warnings += _replace_values(name, env, headers)
    record = McpServerRecord(
        name=name,
        source=source,
        transport="stdio" if is_local else "sse" if definition.get("type") == "sse" else "http",
        command=given.get("command", ""),
        args=tuple(given.get("args", ())),
        env=env,
        url=given.get("url", ""),
        headers=headers,
    )
    _refuse_secrets(record)
    checked(record)
    return record, warnings


def _replace_values(server: str, env: dict[str, Any], headers: dict[str, Any]) -> Iterator[str]:
    """No one can tell a secret by its look, so every value gives way to a variable."""
    for key, value in env.items():
        if not REFERENCE.fullmatch(str(value)):
            env[key] = f"${{{key}}}"
            yield f"The value of {key} is not stored. Export {key} before you start an agent."
    for key, value in headers.items():
        if not HEADER_VALUE.fullmatch(str(value)):
            variable = re.sub(r"\W", "_", f"MCP_{server}_{key}").upper()
            scheme = "Bearer " if str(value).startswith("Bearer ") else ""
            headers[key] = f"{scheme}${{{variable}}}"
            yield f"The value of the header {key} is not stored. It is now `{headers[key]}`: export {variable}."


def _refuse_secrets(server: McpServerRecord) -> None:
    words = [REFERENCE.sub("\0", str(word)[:2000]) for word in (server.url, server.command, *server.args)]
    for before, word in zip(["", *words], words, strict=False):
        if _SECRET.search(word) or (_SECRET_OPTION.fullmatch(before) and not word.startswith(("\0", "-"))):
            raise TerretError(
                "secret-value",
                f"The command or URL of `{server.name}` seems to hold a secret, and the lock is shared.",
                "Write ${NAME} in its place, in single quotes in a shell, and export NAME.",
            )
