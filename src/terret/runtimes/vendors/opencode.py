"""OpenCode."""

import json
import shlex

from terret.gateway.apis import Api
from terret.runtimes.entry import Entry, NodePackage, Setup, Wiring

_KEY = "TERRET_GATEWAY_TOKEN"
# Under a provider's own name it knows the limits and options of that provider's models.
_PROVIDERS: dict[Api, tuple[str, str, str]] = {
    "openai-chat": ("terret", "@ai-sdk/openai-compatible", "/v1"),
    "anthropic": ("anthropic", "@ai-sdk/anthropic", "/v1"),
    "openai": ("openai", "@ai-sdk/openai", "/v1"),
    "google": ("google", "@ai-sdk/google", "/v1beta"),
}
_PERMISSIONS = {
    "workspace.read": "read",
    "workspace.glob": "glob",
    "workspace.search": "grep",
    "workspace.edit": "edit",
    "workspace.write": "edit",
    "process.exec": "bash",
}
_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "EMBEDDED_WEB_UI")


def _setup(wiring: Wiring) -> Setup:
    provider, sdk, path = _PROVIDERS[wiring.api]
    model, permission = f"{provider}/{wiring.model}", _permission(wiring)
    options = {"baseURL": wiring.gateway_url + path, "apiKey": f"{{env:{_KEY}}}"}
    # This outranks a repository's approved settings and its agents' files.
    config = {
        "model": model,
        "small_model": model,
        "enabled_providers": [provider],
        "provider": {provider: {"npm": sdk, "options": options, "models": {wiring.model: {}}}},
        "default_agent": "build",
        "agent": {"title": {"disable": True}, "build": {"model": model, "permission": permission}},
        "permission": permission,
        "share": "disabled",
        "snapshot": False,
    }
    env = {
        _KEY: wiring.token,
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        **{f"OPENCODE_DISABLE_{name}": "1" for name in _OFF},
        "npm_config_fetch_retries": "0",  # a repository's plugins wait for that library
        "DO_NOT_TRACK": "1",
    }
    ripgrep = f"{shlex.quote(str(wiring.installed))}/@vscode/ripgrep-*/bin/rg"
    files = {
        ".config/opencode/AGENTS.md": wiring.instructions,
        # With these, it takes its library for plugins as installed.
        ".config/opencode/node_modules/.keep": "",
        ".config/opencode/package-lock.json": '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}',
        # Its glob and grep tools would download this.
        ".cache/opencode/bin/rg": f'#!/bin/sh\nexec {ripgrep} "$@"\n',
    }
    return Setup(env, arguments=("acp",), files=files, servers=wiring.acp_servers)


def _permission(wiring: Wiring) -> dict[str, str]:
    """A denied tool is not offered. The last rule that matches counts."""
    if wiring.tools is None:
        return {"external_directory": "allow", **dict.fromkeys(("webfetch", "websearch", "question"), "deny")}
    allowed = [*(_PERMISSIONS[tool] for tool in wiring.tools), *(f"{server.name}_*" for server in wiring.servers)]
    return {"*": "deny", **dict.fromkeys(("external_directory", *allowed), "allow")}


def _tools_problem(tools: tuple[str, ...]) -> str | None:
    if "process.exec" in tools or ("workspace.edit" in tools) == ("workspace.write" in tools):
        return None
    return "has one switch for workspace.edit and workspace.write, so a tool list must have both or neither"


ENTRY = Entry(
    name="opencode",
    title="OpenCode",
    owner="Anomaly",
    apis=tuple(_PROVIDERS),
    package=NodePackage(
        "opencode-ai",
        "1.19.5",
        executables=("opencode-{os}-{arch}-baseline/bin/opencode", "opencode-{os}-{arch}/bin/opencode"),
        companions={"@vscode/ripgrep": "1.18.0"},
    ),
    setup=_setup,
    conversation=(".local/share/opencode/opencode.db", ".local/share/opencode/opencode.db-wal"),
    tools_problem=_tools_problem,
    reads_rules=lambda rules, places: rules.parent in places,
    skills_folders=(".agents/skills", ".claude/skills", ".opencode/skills", ".opencode/skill"),
    skills_are_a_tool=True,
    settings_files=(
        *(f"{folder}opencode.{suffix}" for folder in ("", ".opencode/") for suffix in ("json", "jsonc")),
        *(
            f".opencode/{kind}{s}/*.{suffix}"
            for kind in ("plugin", "tool")
            for s in ("", "s")
            for suffix in ("js", "ts")
        ),
        *(".opencode/package.json", ".opencode/mode/*.md", ".opencode/modes/*.md"),  # a mode outranks the run's config
    ),
    synced_files=("opencode.json", "opencode.jsonc", ".opencode/plugins/terret-jobs.js", ".opencode/terret-jobs.md"),
    needed_files={".opencode/.gitignore": ".gitignore\n"},
)
