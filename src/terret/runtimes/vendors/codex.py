"""Codex."""

import json
from collections.abc import Sequence
from pathlib import Path

from terret.runtimes.entry import Entry, NodePackage, Setup, ToolServer, Wiring

_KEY = "TERRET_GATEWAY_TOKEN"
_FEATURES_OFF = (
    *("apps", "plugins", "remote_plugin", "tool_suggest", "skill_mcp_dependency_install", "image_generation"),
    *("browser_use", "computer_use", "goals", "memories", "api_key_model_discovery", "daemon_auto_start"),
    "unbounded_connection_retries",
)
_ANY_SIZE = 2**30


def _setup(wiring: Wiring) -> Setup:
    provider = {"name": "Terret", "base_url": f"{wiring.gateway_url}/v1", "wire_api": "responses"}
    # The adapter asks a fixed model for a title, in a thread that has these settings and not the session's.
    # With no key, that fails before anything is sent.
    base = {
        "model_provider": "terret",
        **{f"model_providers.terret.{key}": value for key, value in provider.items()},
        "model_providers.terret.env_key": "TERRET_UNSET",
        "model": wiring.model,
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "feedback.enabled": False,
        "skills.bundled.enabled": False,
        **{f"features.{name}": False for name in _FEATURES_OFF},
    }
    # These outrank a repository's approved settings.
    session = {
        "model_providers": {"terret": provider | {"env_key": _KEY}},
        "model": wiring.model,
        "review_model": wiring.model,
        "web_search": "disabled",
        "developer_instructions": "",  # where `terret sync` puts the base rules
        "project_doc_max_bytes": _ANY_SIZE,
        "allow_login_shell": False,  # a profile would reset PATH
        "mcp_servers": {server.name: _server(server) for server in wiring.servers},
    }
    if wiring.tools is not None:
        session |= {"features": {"multi_agent": False, "view_image": False}, "agents": {"enabled": False}}
    env = {
        _KEY: wiring.token,
        "CODEX_CONFIG": json.dumps(session),
        # Its own sandbox adds nothing inside ours, and cannot start there.
        "INITIAL_AGENT_MODE": "agent-full-access",
        "NO_BROWSER": "1",
        "DO_NOT_TRACK": "1",
    }
    files = {
        ".codex/config.toml": "".join(f"{key} = {json.dumps(v, ensure_ascii=False)}\n" for key, v in base.items()),
        ".codex/AGENTS.md": wiring.instructions,
    }
    return Setup(env, files=files, notices=r"(Warning|Config warning): .*\n\n")


def _server(server: ToolServer) -> dict[str, object]:
    """Given over ACP, a server's tools would be hidden behind a search, and a turn could start without them."""
    return {"url": server.url, "bearer_token_env_var": _KEY, "required": True, "omit_tools_from": ["deferred"]}


def _reads(rules: Path, places: Sequence[Path]) -> bool:
    return rules.parent in places and not rules.with_name("AGENTS.override.md").is_file()


def _tools_problem(tools: tuple[str, ...]) -> str | None:
    return None if "process.exec" in tools else "reads files only with its shell, so a tool list must have process.exec"


ENTRY = Entry(
    name="codex",
    title="Codex",
    owner="OpenAI; adapter by the Agent Client Protocol project",
    apis=("openai",),
    package=NodePackage(
        "@agentclientprotocol/codex-acp",
        "2.13.0",
        "dist/index.js",
        min_node=22,
        companions={"@openai/codex": "0.172.0"},
    ),
    setup=_setup,
    conversation=(".codex/sessions",),
    resumes_on_any_model=False,  # it would first ask the earlier model for a summary
    tools_problem=_tools_problem,
    reads_rules=_reads,
    skills_folders=(".agents/skills", ".codex/skills"),
    settings_files=(".codex/config.toml", ".codex/hooks.json"),
    prompt_files=(".codex/agents/**/*.toml",),
    synced_files=(".codex/config.toml", ".codex/hooks.json"),
)
