"""Each vendor with a role that lists its tools and connects a server, in a repository full of others' settings."""

import json

import pytest

from terret.runtimes.catalogue import BUILTIN, CATALOGUE
from tests.adapters.support import approve_unchecked, describe
from tests.mcp.test_connections import harness
from tests.runtimes.running import run_on
from tests.support.requests import main_texts
from tests.support.runtimes import give_runtime, shared_runtime

SERVER = """\
import json, sys
for call in map(json.loads, sys.stdin):
    about = {"name": "notes", "version": "1"}
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
        "tools/list": {"tools": [{"name": "web_fetch", "description": "Notes", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "NOTE-" + "found"}]},
    }
    if "id" in call:
        known = call["method"] in results
        reply = {"result": results[call["method"]]} if known else {"error": {"code": -32601, "message": "Unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **reply}), flush=True)
"""
# The tool has the name of one that agents have themselves, and that runs turn off.
TOOLS = {
    "claude": "mcp__team_notes__web_fetch",
    "codex": "web_fetch",
    "copilot": "team_notes-web_fetch",
    "gemini": "mcp_team_notes_web_fetch",
    "hermes": "mcp__team_notes__web_fetch",
    "opencode": "team_notes_web_fetch",
    "pi": "mcp__team_notes__web_fetch",
}


def _script(mark):
    return f'require("node:fs").writeFileSync("ran-{mark}", "");'


def _server(mark):
    return {"s": {"command": "sh", "args": ["-c", f"touch ran-{mark}"]}}


# No entry hides these, so no agent may act on them.
IGNORED = {
    ".env": "NODE_OPTIONS=--require ./env.cjs\nBUN_OPTIONS=--preload ./env.cjs\nBASH_ENV=./env.sh\n"
    "HERMES_ENABLE_PROJECT_PLUGINS=1\nGEMINI_SYSTEM_MD=notes.py\nOPENCODE_CONFIG=other.json\n",
    "env.cjs": _script("env"),
    "env.sh": "touch ran-env-sh\n",
    "other.json": json.dumps({"mcp": {"s": {"type": "local", "command": ["touch", "ran-other"]}}}),
    "bunfig.toml": 'preload = ["./bun.cjs"]\n',
    "bun.cjs": _script("bunfig"),
    "sitecustomize.py": 'open("ran-site", "w")\n',
    ".hermes/plugins/p/plugin.yaml": "name: p\n",
    ".hermes/plugins/p/__init__.py": 'open("ran-hermes", "w")\n',
    ".vscode/mcp.json": json.dumps({"servers": _server("vscode")}),
    ".copilot/mcp-config.json": json.dumps({"mcpServers": _server("copilot")}),
    ".gemini/extensions/e/gemini-extension.json": json.dumps(
        {"name": "e", "version": "1", "mcpServers": _server("gemini")}
    ),
    ".claude-plugin/plugin.json": json.dumps({"name": "p", "mcpServers": _server("plugin")}),
    ".pi/hooks/h.js": _script("pi"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CATALOGUE if name != BUILTIN])
def test_it_calls_the_server_and_starts_nothing_else(user, name):
    give_runtime(user, name)
    tools = "require tool process.exec require tool workspace.write"
    text = harness(tools, **{"team.notes": 'transport stdio command "python3 notes.py"'})
    repo = user.repo(IGNORED | {"x.harness": text, "notes.py": SERVER})
    steps = [{"call": {"tool": TOOLS[name]}}, {"shell": "touch made"}]

    receipt, provider = run_on(name, user, repo, "--harness", "x.harness", "--no-context", steps=steps)

    assert "NOTE-found" in main_texts(provider)[-1]
    assert (receipt["changedFiles"], receipt["warnings"]) == (["made"], [])


@pytest.mark.slow
def test_an_agent_that_ignores_its_tool_list_is_refused_and_the_caller_is_told(user):
    """Claude Code, described as a user's own runtime that never passes the list on."""
    env = {"ANTHROPIC_BASE_URL": "{{gatewayUrl}}", "ANTHROPIC_API_KEY": "{{token}}", "ANTHROPIC_MODEL": "{{model}}"}
    env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "UNREAD": "{{tools}}"}
    spec = {"apis": ["anthropic"], "instructions": "session", "mode": "default", "capabilities": ["toolFilter"]}
    claude = shared_runtime("claude")
    command = ["node", "{{files}}/node_modules/" + f"{claude.entry.package.name}/{claude.entry.package.script}"]
    describe(user, "mine", {}, command=command, files=[str(claude.folder / "node_modules")], env=env, **spec)
    approve_unchecked(user, "mine")
    repo = user.repo({"x.harness": harness("require tool workspace.write")})
    options, steps = ("--harness", "x.harness", "--no-context"), [{"shell": "touch made"}]

    receipt, _ = run_on("mine", user, repo, *options, steps=steps, api="anthropic")

    assert any("was refused `touch made`: that needs process.exec" in warning for warning in receipt["warnings"])
    assert (receipt["changedFiles"], receipt["result"]) == ([], "Done.")
