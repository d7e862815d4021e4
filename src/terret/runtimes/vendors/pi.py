"""Pi, behind an adapter that starts it in its RPC mode."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.text import read_text
from terret.gateway.apis import Api
from terret.runtimes.entry import Entry, NodePackage, Setup, Wiring

_AGENT = "@earendil-works/pi-coding-agent"
_OWN = ".pi/agent"
_PLAIN = "terret"
# The provider whose models it knows by name, what it calls the API, and the path of the base URL.
_PROVIDERS: dict[Api, tuple[str, str, str]] = {
    "openai-chat": (_PLAIN, "openai-completions", "/v1"),
    "openai": ("openai", "openai-responses", "/v1"),
    "anthropic": ("anthropic", "anthropic-messages", ""),
    "google": ("google", "google-generative-ai", "/v1beta"),
}
_EXTENSIONS = ("*.*[jt]s", "*/index.*", "*/package.json")
_TOOLS = {
    "workspace.read": ("read",),
    "workspace.glob": ("find", "ls"),
    "workspace.search": ("grep",),
    "workspace.edit": ("edit",),
    "workspace.write": ("write",),
    "process.exec": ("bash",),
}
_NOTICES = (
    r"Retrying( \(attempt \d+/\d+, waiting \d+s\))?\.\.\.",
    r"Retry finished, resuming\.",
    r"Context nearing limit, running automatic compaction\.\.\.",
    r"Automatic compaction finished; context was summarized to continue the session\.",
    r"New version available: v\S+ \(installed v\S+\)\. Run: .*",
    r"Pi \w+ UI request is not supported in ACP yet; cancelling it\.",
)
# Its own `find` would download fd.
_FIND = f"""\
import {{ spawnSync }} from "node:child_process";
import {{ existsSync }} from "node:fs";
import {{ createFindToolDefinition }} from "{_AGENT}";

const glob = (pattern, cwd, {{ limit }}) => {{
  const words = ["--files", "--hidden", "--glob", pattern, "--glob", "!.git", "--glob", "!node_modules"];
  const found = spawnSync(`${{process.env.HOME}}/{_OWN}/bin/rg`, words, {{ cwd, encoding: "utf8", maxBuffer: 1e8 }});
  return (found.stdout ?? "").split("\\n").filter(Boolean).slice(0, limit);
}};
export default (pi) =>
  pi.registerTool(createFindToolDefinition(process.cwd(), {{ operations: {{ exists: existsSync, glob }} }}));
"""


def _launcher(wiring: Wiring) -> str:
    """The adapter passes on no arguments, and would start Pi with whichever Node.js the project has."""
    words = [str(wiring.node), str(wiring.installed / _AGENT / "dist/bundle/cli.js"), "--approve"]
    words += ["--model", wiring.model]
    if wiring.tools is not None:
        names = [name for tool in wiring.tools for name in _TOOLS[tool]]
        names += [f"mcp__{server.name.replace('-', '_')}__*" for server in wiring.servers]
        words += ["--tools", ",".join(names)] if names else ["--no-tools"]
    # Only under its maker's name does a model keep its context size and reasoning, but there an unknown one is guessed.
    maker = _PROVIDERS[wiring.api][0]
    catalogue = wiring.installed / f"@earendil-works/pi-ai/dist/providers/data/{maker}.json"
    known = shlex.join(["grep", "-qsF", json.dumps(f"chat:{wiring.model}"), str(catalogue)])
    choice = f"if {known}; then provider={maker}; else provider={_PLAIN}; fi"
    return f'#!/bin/sh\n{choice}\nexec {shlex.join(words)} --provider "$provider" "$@"\n'


def _setup(wiring: Wiring) -> Setup:
    maker, api, path = _PROVIDERS[wiring.api]
    provider = {"baseUrl": wiring.gateway_url + path, "apiKey": "$TERRET_GATEWAY_TOKEN"}
    providers = {maker: provider, _PLAIN: provider | {"api": api, "models": [{"id": wiring.model}]}}
    reach = {"headers": {"Authorization": "Bearer ${TERRET_GATEWAY_TOKEN}"}, "exposure": "direct", "timeout": 3600}
    settings = {"quietStartup": True, "cacheWarming": "off"}
    files = {
        "AGENTS.md": wiring.instructions,
        "models.json": json.dumps({"providers": providers}),
        "settings.json": json.dumps(settings),
        # It accepts a session's servers and ignores them.
        "mcp.json": json.dumps({"mcpServers": {server.name: {"url": server.url} | reach for server in wiring.servers}}),
        "start": _launcher(wiring),
        "bin/rg": f'#!/bin/sh\nexec {shlex.quote(str(wiring.installed))}/@vscode/ripgrep-*/bin/rg "$@"\n',
    }
    if wiring.tools and "workspace.glob" in wiring.tools:
        files["extensions/find.js"] = _FIND
    env = {
        "PI_ACP_PI_COMMAND": str(wiring.home / _OWN / "start"),
        "TERRET_GATEWAY_TOKEN": wiring.token,
        "PI_OFFLINE": "1",
        "PI_TELEMETRY": "0",
        "PI_SKIP_VERSION_CHECK": "1",
        "DO_NOT_TRACK": "1",
    }
    return Setup(env, files={f"{_OWN}/{file}": text for file, text in files.items()}, notices="|".join(_NOTICES))


def _reads(rules: Path, places: Sequence[Path]) -> bool:
    """It takes one file from each folder, and `terret sync` copies base rules into its APPEND_SYSTEM.md."""
    if rules.parent in places:
        return rules.name != "AGENTS.md" or not rules.with_name("AGENTS.override.md").is_file()
    try:
        appended = read_text(places[0] / ".pi/APPEND_SYSTEM.md")
        return read_text(rules).strip() in appended
    except TerretError:
        return False


ENTRY = Entry(
    name="pi",
    title="Pi",
    owner="Earendil; adapter by the pi-acp project",
    apis=tuple(_PROVIDERS),
    package=NodePackage(
        "pi-acp", "0.0.34", "dist/index.js", min_node=22, companions={_AGENT: "1.10.0", "@vscode/ripgrep": "1.18.0"}
    ),
    setup=_setup,
    conversation=(f"{_OWN}/sessions",),
    reads_rules=_reads,
    skills_folders=(".agents/skills", "./.pi/skills"),
    settings_files=(".pi/settings.json", ".pi/mcp.json", *(f".pi/extensions/{n}" for n in _EXTENSIONS)),
    synced_files=(".pi/mcp.json", ".pi/extensions/terret-jobs.js", ".pi/APPEND_SYSTEM.md"),
)
