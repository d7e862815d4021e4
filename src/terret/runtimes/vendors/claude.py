"""Claude Code."""

from collections.abc import Sequence
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.text import read_text
from terret.hub.bridges import bridge_kind
from terret.runtimes.entry import Entry, NodePackage, Setup, Wiring

_RULES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_TOOLS = {
    "workspace.read": "Read",
    "workspace.glob": "Glob",
    "workspace.search": "Grep",
    "workspace.edit": "Edit",
    "workspace.write": "Write",
    "process.exec": "Bash",
}


def _setup(wiring: Wiring) -> Setup:
    side_models = (f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("HAIKU", "SONNET", "OPUS"))
    env = {
        "ANTHROPIC_BASE_URL": wiring.gateway_url,
        "ANTHROPIC_API_KEY": wiring.token,
        **dict.fromkeys(("ANTHROPIC_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL", *side_models), wiring.model),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
        # A run ends with its turn, which would cut a background task short.
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        # Past this it lists skills without their descriptions, and its own skills alone use up the default.
        "SLASH_COMMAND_TOOL_CHAR_BUDGET": "1000000",
        "ENABLE_TOOL_SEARCH": "false",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "DO_NOT_TRACK": "1",
    }
    options: dict[str, object] = {"disallowedTools": ["WebSearch", "WebFetch"]}
    if wiring.tools is not None:
        options["tools"] = [_TOOLS[tool] for tool in wiring.tools]
    meta = {"claudeCode": {"options": options}, "systemPrompt": {"append": wiring.instructions}}
    # Its initial mode asks the model to classify each action. In this one it asks the driver, and the sandbox decides.
    return Setup(env, meta, mode="default", servers=wiring.acp_servers)


def _has_text(file: Path) -> bool:
    try:
        return bool(read_text(file).strip())
    except TerretError:
        return file.exists()


def _reads(rules: Path, places: Sequence[Path]) -> bool:
    """Text in a file of its own, anywhere on the way, stops it from reading any AGENTS.md that is not bridged."""
    if rules.parent not in places:
        return False
    if not any(_has_text(place / name) for place in places for name in _RULES):
        return True
    bridge = bridge_kind(rules.with_name("CLAUDE.md"))
    # It drops an import from outside the working folder.
    return bridge == "symlink" or (bridge == "import" and rules.parent == places[0])


ENTRY = Entry(
    name="claude",
    title="Claude Code",
    owner="Anthropic; adapter by the Agent Client Protocol project",
    apis=("anthropic",),
    package=NodePackage("@agentclientprotocol/claude-agent-acp", "0.101.0", "dist/index.js", min_node=22),
    setup=_setup,
    conversation=(".claude/projects",),
    reads_rules=_reads,
    skills_folders=(".claude/skills",),
    skills_are_a_tool=True,
    settings_files=(
        *(".claude/settings.json", ".claude/settings.local.json", ".mcp.json"),
        ".claude/skills/*/.claude-plugin/plugin.json",
    ),
    synced_files=(".claude/rules/terret.md", ".claude/rules/terret-jobs.md", ".mcp.json"),
    prompt_files=(".claude/skills/*/SKILL.md", ".claude/agents/**/*.md", ".claude/commands/**/*.md"),
)
