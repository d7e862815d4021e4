"""Writing MCP servers into each vendor's settings. A secret stays a reference to the user's environment."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from terret.hub.sync.record import VENDORS
from terret.hub.sync.wanted import Wanted, entry_item, opencode_settings
from terret.skills.records import McpServerRecord
from terret.skills.selection import withheld_mcp_servers
from terret.skills.shelf import LOCK_FILE

_VARIABLE = re.compile(r"\$\{(\w+)\}")

Settings = dict[str, object]


class _Unsupported(Exception):
    """Why a vendor cannot have a server."""


def want_servers(root: Path, servers: Sequence[McpServerRecord], wanted: Wanted) -> None:
    """`servers` are those that the lock enables. One that is not trusted here is held."""
    untrusted = {verdict.name: verdict.message for verdict in withheld_mcp_servers(root)}
    formats: dict[str, tuple[str, str, Callable[[McpServerRecord], Settings]]] = {
        "claude": (".mcp.json", "mcpServers", _standard),
        "codex": (".codex/config.toml", "mcp_servers", _codex),
        "gemini": (".gemini/settings.json", "mcpServers", _standard),
        "copilot": (".mcp.json", "mcpServers", _standard),
        "opencode": (opencode_settings(root, ""), "mcp", _opencode),
        "pi": (".pi/mcp.json", "mcpServers", _pi),
    }
    for server in servers:
        if server.name in untrusted:
            wanted.warn("withheld", LOCK_FILE, untrusted[server.name])
        for vendor in _vendors(server, wanted):
            path, key, render = formats[vendor]
            try:
                settings = {name: value for name, value in render(server).items() if value}
            except _Unsupported as reason:
                message = f"{VENDORS[vendor]} does not get MCP server `{server.name}`: {reason}."
                wanted.warn("not-delivered", LOCK_FILE, message)
            else:
                wanted.items.append(
                    entry_item(path, (key, server.name), settings, LOCK_FILE, held=server.name in untrusted)
                )


def _vendors(server: McpServerRecord, wanted: Wanted) -> list[str]:
    """Claude Code and Copilot read one file. Copilot has another, but ignores it wherever that one exists."""
    vendors = [vendor for vendor in wanted.vendors if server.supports(vendor)]
    if len(wanted.among("claude", "copilot")) < 2:
        return vendors
    if "claude" in vendors and "copilot" not in vendors:
        message = f"MCP server `{server.name}` does not support Copilot, which can still find it in .mcp.json."
        wanted.warn("not-enforced", LOCK_FILE, message)
    if "copilot" in vendors and "claude" not in vendors:
        message = f"Copilot does not get MCP server `{server.name}`: Claude Code would find it in .mcp.json too."
        wanted.warn("not-delivered", LOCK_FILE, message)
    return [vendor for vendor in vendors if vendor != "copilot"]


def _standard(server: McpServerRecord) -> Settings:
    return server.definition


def _pi(server: McpServerRecord) -> Settings:
    _require_plain(server)
    if any(value.startswith("!") for value in (*server.env.values(), *server.headers.values())):
        raise _Unsupported("it would run a value that starts with `!` as a command")
    return server.definition


def _codex(server: McpServerRecord) -> Settings:
    _require_plain(server)
    if server.transport == "stdio":
        if any(value != f"${{{name}}}" for name, value in server.env.items()):
            raise _Unsupported("it can pass a variable on only under the same name")
        return {"command": server.command, "args": list(server.args), "env_vars": list(server.env)}
    token, headers = "", {}
    for name, value in server.headers.items():
        if whole := _VARIABLE.fullmatch(value):
            headers[name] = whole[1]
        elif name.lower() == "authorization" and (bearer := _VARIABLE.fullmatch(value.removeprefix("Bearer "))):
            token = bearer[1]
        else:
            raise _Unsupported(f"it cannot put a scheme before a variable in the header {name}")
    return {"url": server.url, "bearer_token_env_var": token, "env_http_headers": headers}


def _opencode(server: McpServerRecord) -> Settings:
    def translated(text: str) -> str:
        if re.search(r"\{(file|env):", text):
            raise _Unsupported("it would fill in `{file:...}` or `{env:...}`, which is not what was trusted")
        return _VARIABLE.sub(r"{env:\1}", text)

    def each(values: Mapping[str, str]) -> dict[str, str]:
        return {translated(name): translated(value) for name, value in values.items()}

    if server.transport == "stdio":
        command = [translated(word) for word in (server.command, *server.args)]
        return {"type": "local", "command": command, "environment": each(server.env)}
    return {"type": "remote", "url": translated(server.url), "headers": each(server.headers)}


def _require_plain(server: McpServerRecord) -> None:
    if server.transport == "sse":
        raise _Unsupported("it does not speak SSE")
    if "." in server.name:
        raise _Unsupported("it allows no dot in a server's name")
    if any(_VARIABLE.search(text) for text in (server.command, *server.args, server.url)):
        raise _Unsupported("it fills in no variable in a command, an argument or a URL")
