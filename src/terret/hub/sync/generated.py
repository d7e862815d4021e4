"""Telling a file that holds nothing but what sync wrote. No record is asked, as a clone's may be stale or absent."""

import tomllib
from typing import Any

from terret.base.json_text import BadJsonError, parse_json
from terret.hub.sync.blocks_text import without_blocks
from terret.hub.sync.own_tools import CODEX_ADVICE
from terret.hub.sync.wanted import COPILOT_FRONT_MATTER, HOOK_COMMAND, MARK


def is_only_syncs(name: str, text: str) -> bool:
    """A server that sync wrote from the lock is somebody's program, so it does not count as sync's."""
    if text.removeprefix(COPILOT_FRONT_MATTER).startswith((f"<!-- {MARK} ", f"// {MARK} ")):
        return True
    if name.endswith(".md"):
        return bool(text.strip()) and without_blocks(text).strip() in ("", "@AGENTS.md", "@./AGENTS.md")
    try:
        settings = tomllib.loads(text) if name.endswith(".toml") else parse_json(text, name)
        return bool(settings) and all(_is_syncs(key, value) for key, value in settings.items())
    except (BadJsonError, ValueError, RecursionError, AttributeError, LookupError, TypeError):
        return False


def _is_syncs(key: str, value: Any) -> bool:
    match key:
        case "mcpServers" | "mcp_servers" | "mcp":
            command = value["terret"]["command"]
            words = [*([command] if isinstance(command, str) else command), *value["terret"].get("args", [])]
            return list(value) == ["terret"] and words == ["terret", "mcp"]
        case "hooks":
            hooks = (hook for groups in value.values() for group in groups for hook in group["hooks"])
            return all(HOOK_COMMAND in hook["command"] for hook in hooks)
        case "developer_instructions":
            return bool(value.endswith(CODEX_ADVICE))
        case "instructions":
            return all(path.endswith("/terret-jobs.md") or "_agents" in path.split("/") for path in value)
    return key == "$schema"
