"""Gemini CLI."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.json_text import parse_commented_json
from terret.base.text import read_text
from terret.runtimes.entry import Entry, NodePackage, Setup, Wiring

_SETTINGS = ".gemini/settings.json"
# Each tool's name and class. To exclude one by name would also drop an MCP server's tool of that name.
_TOOLS = {
    "workspace.read": (("read_file", "ReadFileTool"),),
    "workspace.glob": (("glob", "GlobTool"), ("list_directory", "LSTool")),
    "workspace.search": (("grep_search", "GrepTool"), ("grep_search", "RipGrepTool")),
    "workspace.edit": (("replace", "EditTool"),),
    "workspace.write": (("write_file", "WriteFileTool"),),
    "process.exec": (("run_shell_command", "ShellTool"),),
}
_SUBAGENTS = ("codebase_investigator", "cli_help", "generalist")
_CODE = re.compile(r"(`+).*?\1", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@([./A-Za-z]\S*)")
_MAX_IMPORTS = 200


def _settings(wiring: Wiring) -> dict[str, object]:
    pinned = {"modelConfig": {"model": wiring.model}}
    tools = {"exclude": ["WebSearchTool", "WebFetchTool", "AskUserTool"]}
    if wiring.tools is not None:
        # It lists the skills that it finds even without the tool that loads them.
        tools["core"] = ["activate_skill", *(name for tool in wiring.tools for name, _ in _TOOLS[tool])]
        tools["core"] += ["mcp_*"] * bool(wiring.servers)
        # Approved settings of the workspace can replace the one list, but only add to the other.
        tools["exclude"] += [kind for tool in _TOOLS if tool not in wiring.tools for _, kind in _TOOLS[tool]]
    return {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {
            "enableAutoUpdate": False,
            "enableAutoUpdateNotification": False,
            "plan": {"enabled": False},
            "sessionRetention": {"enabled": False},
        },
        "advanced": {"ignoreLocalEnv": True},
        # The other format would replace each `@word` of the instructions with a failed import.
        "context": {"importFormat": "flat"},
        "tools": tools,
        # It swaps some models for their successors, unless it is told what the name resolves to.
        "experimental": {"dynamicModelConfiguration": True},
        "modelConfigs": {
            "modelIdResolutions": {wiring.model: {"default": wiring.model, "contexts": []}},
            "customOverrides": [{"match": {"overrideScope": scope}} | pinned for scope in ("core", *_SUBAGENTS)],
        },
        "agents": {"overrides": dict.fromkeys(_SUBAGENTS, pinned)},
    }


def _setup(wiring: Wiring) -> Setup:
    env = {
        "GOOGLE_GEMINI_BASE_URL": wiring.gateway_url,
        "GEMINI_API_KEY": wiring.token,
        # Without trust it skips the workspace's rules and skills, and the session's MCP servers.
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_SANDBOX": "false",
        "DO_NOT_TRACK": "1",
    }
    return Setup(
        env,
        arguments=("--acp", "--model", wiring.model),
        files={_SETTINGS: json.dumps(_settings(wiring)), ".gemini/GEMINI.md": wiring.instructions},
        servers=wiring.acp_servers,
        notices=r"\[MODE_UPDATE\] \w+",
    )


def _text(file: Path) -> str:
    try:
        return read_text(file)
    except TerretError:
        return ""


def _rule_names(folder: Path) -> list[str]:
    """Approved settings may name further files."""
    try:
        names = parse_commented_json(_text(folder / _SETTINGS), _SETTINGS)["context"]["fileName"]
    except (TerretError, LookupError, TypeError):
        names = []
    return ["GEMINI.md", *(name for name in (names if isinstance(names, list) else [names]) if isinstance(name, str))]


def _loaded(places: Sequence[Path]) -> Iterator[Path]:
    """Its own rule files, and all that they import from inside the repository."""
    waiting = [place / name for place in places for name in _rule_names(places[0])]
    seen: set[Path] = set()
    while waiting and len(seen) < _MAX_IMPORTS:
        file = waiting.pop(0)
        real = Path(os.path.realpath(file))
        if real not in seen and real.is_relative_to(os.path.realpath(places[-1])) and os.path.isfile(real):
            seen.add(real)
            yield real
            waiting += [file.parent / path for path in _IMPORT.findall(_CODE.sub("`", _text(real))) if "\0" not in path]


def _reads(rules: Path, places: Sequence[Path]) -> bool:
    return Path(os.path.realpath(rules)) in _loaded(places)


ENTRY = Entry(
    name="gemini",
    title="Gemini CLI",
    owner="Google",
    apis=("google",),
    package=NodePackage("@google/gemini-cli", "0.72.0", "bundle/gemini.js", min_node=20),
    setup=_setup,
    conversation=(".gemini/projects.json", ".gemini/tmp/*/chats", ".gemini/tmp/*/.project_root"),
    swapped_models={
        "gemini-3-flash": "gemini-3.8-flash",
        "gemini-3.5-flash": "gemini-3.8-flash",
        "gemini-3.1-flash-lite": "gemini-3.5-flash-lite",
    },
    reads_rules=_reads,
    skills_folders=("./.agents/skills", "./.gemini/skills"),
    settings_files=(_SETTINGS, ".gemini/.env"),
    synced_files=(_SETTINGS, ".gemini/terret-jobs.md"),
)
