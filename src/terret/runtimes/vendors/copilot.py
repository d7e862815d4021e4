"""Copilot CLI."""

import json
from collections.abc import Sequence
from pathlib import Path

from terret.base.errors import RefusedError
from terret.gateway.apis import Api
from terret.runtimes.entry import Entry, NodePackage, Setup, Wiring

_UNPACKED = ".copilot-unpacked"
_SERVERS = ".copilot/run-servers.json"
_ARCHIVE = b"copilot.tgz"
# The provider's type, its wire API and the path of its base URL.
_PROVIDERS: dict[Api, tuple[str, str, str]] = {
    "openai-chat": ("openai", "completions", "/v1"),
    "openai": ("openai", "responses", "/v1"),
    "anthropic": ("anthropic", "completions", ""),
}
# Nothing but their words tells these from a model's text.
_NOTICES = r"Info: (Disabled tools: .*|Unknown tool name in the tool allowlist: .*|.* Retrying\.\.\.)"
_TOOLS = {
    "workspace.read": ("view",),
    "workspace.glob": ("glob",),
    "workspace.search": ("grep", "rg"),
    "workspace.edit": ("edit", "apply_patch"),
    "workspace.write": ("create", "apply_patch"),
    "process.exec": ("bash", "read_bash", "stop_bash", "list_bash"),
}


def _unpack(node_modules: Path) -> None:
    """Its executable holds the program as an archive, stored as a name and a value, each after its size."""
    import mmap
    import shutil
    import tarfile

    label = len(_ARCHIVE).to_bytes(8, "little") + _ARCHIVE
    program = min(node_modules.glob("@github/copilot-*/copilot"), default=None)
    if program is None:
        raise RefusedError("install-failed", "Copilot CLI has no build for this machine.", "Use another runtime.")
    with open(program, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if (start := data.find(label)) < 0:
            raise RefusedError("install-failed", f"{program.parent.name} cannot be unpacked.", "Use another runtime.")
        file.seek(start + len(label) + 8)
        with tarfile.open(fileobj=file, mode="r|gz") as archive:
            for member in archive:
                parts = member.name.split("/")[1:]
                if member.isfile() and ".." not in parts and (content := archive.extractfile(member)):
                    target = node_modules.joinpath(_UNPACKED, *parts)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with open(target, "wb") as copy:
                        shutil.copyfileobj(content, copy)
                    target.chmod(member.mode & 0o755)


def _setup(wiring: Wiring) -> Setup:
    provider, wire_api, path = _PROVIDERS[wiring.api]
    env = {
        "COPILOT_PROVIDER_TYPE": provider,
        "COPILOT_PROVIDER_WIRE_API": wire_api,
        "COPILOT_PROVIDER_BASE_URL": wiring.gateway_url + path,
        "COPILOT_PROVIDER_API_KEY": wiring.token,
        "COPILOT_MODEL": wiring.model,
        "COPILOT_CLI_DIST_DIR": str(wiring.installed / _UNPACKED),
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        # Past this it lists skills without their descriptions.
        "SKILL_CHAR_BUDGET": "1000000",
        "USE_TGREP": "false",
        "DO_NOT_TRACK": "1",
    }
    arguments = ["--acp", "--no-auto-update", "--no-ask-user", "--disable-builtin-mcps", "--allow-all-paths"]
    # With the variable alone, a conversation that it loads goes on with its earlier model.
    arguments.append(f"--model={wiring.model}")
    if wiring.tools is not None:
        names = [name for tool in wiring.tools for name in _TOOLS[tool]]
        names += [f"{server.name}/*" for server in wiring.servers]
        arguments.append(f"--available-tools={','.join(names) or 'none'}")
    # A server of the session would give way to one of the same name in the workspace.
    arguments.append(f"--additional-mcp-config=@{wiring.home / _SERVERS}")
    reach = {"type": "http", "headers": {"Authorization": f"Bearer {wiring.token}"}, "timeout": 3_600_000}
    files = {
        _SERVERS: json.dumps({"mcpServers": {server.name: reach | {"url": server.url} for server in wiring.servers}}),
        ".copilot/copilot-instructions.md": wiring.instructions,
        ".copilot/config.json": json.dumps({"trustedFolders": [str(wiring.cwd)]}),
        ".copilot/settings.json": json.dumps({"memory": False, "includeCoAuthoredBy": False}),
    }
    return Setup(env, arguments=tuple(arguments), files=files, notices=_NOTICES)


def _tools_problem(tools: tuple[str, ...]) -> str | None:
    if "process.exec" in tools or ("workspace.edit" in tools) == ("workspace.write" in tools):
        return None
    return "gives some models one tool for workspace.edit and workspace.write, so a tool list must have both or neither"


def _reads(rules: Path, places: Sequence[Path]) -> bool:
    return rules.parent in places


ENTRY = Entry(
    name="copilot",
    title="Copilot CLI",
    owner="GitHub",
    apis=tuple(_PROVIDERS),
    package=NodePackage(
        "@github/copilot",
        "1.0.102",
        executables=("@github/copilot-{os}-{arch}/copilot", "@github/copilot-{os}musl-{arch}/copilot"),
        unpack=_unpack,
    ),
    setup=_setup,
    conversation=(".copilot/session-state",),
    tools_problem=_tools_problem,
    reads_rules=_reads,
    skills_folders=(".github/skills", ".agents/skills", ".claude/skills"),
    skills_are_a_tool=True,
    settings_files=(
        *(f"{folder}/settings{kind}.json" for folder in (".github/copilot", ".claude") for kind in ("", ".local")),
        *(".mcp.json", ".github/mcp.json", ".github/lsp.json"),
        *(".github/hooks/**/*.json", ".github/hooks/*/*.json", ".github/extensions/*/extension.*"),
    ),
    synced_files=(
        *(".mcp.json", ".claude/rules/terret.md", ".claude/rules/terret-jobs.md"),
        *(".github/instructions/terret.instructions.md", ".github/instructions/terret-jobs.instructions.md"),
        # It reads AGENTS.md by itself, and again where this file imports it.
        "CLAUDE.md",
    ),
    prompt_files=tuple(
        f"{top}/{files}"
        for top in (".github", ".claude", ".agents")
        for files in ("agents/**/*.md", "skills/*/SKILL.md")
    ),
)
