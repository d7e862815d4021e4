"""Hermes Agent."""

import json

from terret.gateway.apis import Api
from terret.runtimes.entry import Entry, PythonPackage, Setup, Wiring

_KEY = "TERRET_GATEWAY_TOKEN"
_MODES: dict[Api, tuple[str, str]] = {
    "openai-chat": ("chat_completions", "/v1"),
    "anthropic": ("anthropic_messages", ""),
    "openai": ("codex_responses", "/v1"),
}
_TOOLS = {
    "workspace.read": ("read_file",),
    "workspace.glob": ("search_files",),
    "workspace.search": ("search_files",),
    "workspace.edit": ("patch",),
    "workspace.write": ("write_file",),
    "process.exec": ("terminal", "process"),
}
# Left out are the web, the browser, and what it would remember in a home that ends with the run.
_FURTHER_TOOLS = ("todo", "execute_code", "delegate_task")

# Its ACP server has no setting for any of these, so this starts it with them.
_START = '''\
import json
from pathlib import Path

import toolsets
from acp_adapter import entry
from acp_adapter.session import SessionManager
from agent import prompt_builder
from tools.environments import local
from tools.file_operations import ShellFileOperations

run = json.loads(Path(__file__).with_suffix(".json").read_text(encoding="utf-8"))
toolsets.TOOLSETS["hermes-acp"]["tools"] = run["tools"]
make_agent, execute = SessionManager._make_agent, ShellFileOperations._exec


def make_this_runs_agent(manager, *, session_id, cwd, **stored_model_and_address):
    agent = make_agent(manager, session_id=session_id, cwd=cwd)
    agent.ephemeral_system_prompt = run["instructions"]
    agent.max_iterations = 10_000  # the run's budget is the limit
    return agent


def name_the_rules(folder, *_):
    """It would cut a long AGENTS.md, and drop one whose wording it distrusts."""
    return "AGENTS.md is given below." if (folder / "AGENTS.md").is_file() else ""


def search_here_too(files, command, *arguments, **options):
    """Without ripgrep, its search takes `.` for a hidden folder and finds nothing."""
    return execute(files, command.replace("--exclude-dir='.*'", "--exclude-dir='.[!./]*'", 1), *arguments, **options)


ShellFileOperations._exec = search_here_too
SessionManager._make_agent = make_this_runs_agent
prompt_builder._load_agents_md = name_the_rules
local._HERMES_BIN_DIR = None  # or its own Python would come before the project's on PATH
entry.main([])
'''


def _setup(wiring: Wiring) -> Setup:
    mode, path = _MODES[wiring.api]
    config = {
        "model": {"provider": "terret", "default": wiring.model},
        "providers": {"terret": {"base_url": wiring.gateway_url + path, "key_env": _KEY, "api_mode": mode}},
        "auxiliary": {"title_generation": {"enabled": False}},
        "approvals": {"mode": "off"},  # by default it asks a model about each risky command
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "memory": {"memory_enabled": False, "user_profile_enabled": False, "nudge_interval": 0},
        "skills": {"creation_nudge_interval": 0},
        "tools": {"tool_search": {"enabled": "off"}},
        **{name: {"enabled": False} for name in ("curator", "lsp", "model_catalog")},
    }
    tools = {name for tool in (_TOOLS if wiring.tools is None else wiring.tools) for name in _TOOLS[tool]}
    further = _FURTHER_TOOLS if wiring.tools is None else ()
    files = {
        ".hermes/config.yaml": json.dumps(config, ensure_ascii=False),
        ".hermes/start/terret.json": json.dumps(
            {"tools": [*sorted(tools), *further], "instructions": wiring.instructions}
        ),
        ".hermes/start/terret.py": _START,
    }
    arguments = (str(wiring.home / ".hermes/start/terret.py"),)
    return Setup(
        {_KEY: wiring.token, "DO_NOT_TRACK": "1"}, arguments=arguments, files=files, servers=wiring.acp_servers
    )


def _tools_problem(tools: tuple[str, ...]) -> str | None:
    if "process.exec" in tools or "workspace.search" in tools or "workspace.glob" not in tools:
        return None
    return "has one tool for workspace.glob and workspace.search, so a tool list with the first must have the second"


ENTRY = Entry(
    name="hermes",
    title="Hermes",
    owner="Nous Research",
    apis=tuple(_MODES),
    package=PythonPackage("hermes-agent", "0.19.0", ("acp", "mcp", "anthropic"), pythons=("3.11", "3.12", "3.13")),
    setup=_setup,
    conversation=(".hermes/state.db", ".hermes/state.db-wal"),
    tools_problem=_tools_problem,
)
