"""Terret's own tools in each agent: `terret mcp`, advice on not blocking, and the hooks that deliver finished jobs.

Nothing here grants a permission: `terret job` and `terret task done` run any command, so the agent must still ask.
"""

from pathlib import Path

from terret.hub.sync.survey import Place
from terret.hub.sync.wanted import (
    BUILT_IN,
    COPILOT_FRONT_MATTER,
    HOOK_COMMAND,
    MARK,
    Item,
    Wanted,
    entry_item,
    file_item,
    member_item,
    opencode_settings,
)

GEMINI_ADVICE = ".gemini/terret-jobs.md"
_OPENCODE_ADVICE = ".opencode/terret-jobs.md"

_MARK = f"{MARK} Terret's own text. It is generated: do not edit it."
_SERVER = {"command": "terret", "args": ["mcp"]}

_RUN_ADVICE = """\
If `terret` is installed, run builds and tests as `terret job run -- CMD`, which prints the errors instead of the log.
For a slow one, set your shell tool's background option (`run_in_background`, or `mode: "async"`) and go on working.
You are told when it ends, so do not poll or sleep.
"""
_START_ADVICE = """\
If `terret` is installed, run builds and tests as `terret job run -- CMD`, which prints the errors instead of the log.
Start a slow one with `terret job start -- CMD` and go on working: its result comes with a later tool result or prompt.
Do not poll or sleep. If it has not come when you have nothing else to do, run `terret job wait ID`.
"""
CODEX_ADVICE = _START_ADVICE.replace(
    "`terret job start -- CMD`", "`terret job start -- CMD | terret hook hold` (yield after a second; leave it running)"
)

_INBOX_SCRIPT = f"""\
// {_MARK}
// Gives the model each finished background job once. Does nothing where Terret is not installed.
import {{ execFile }} from "node:child_process";

const inbox = (cwd) =>
  new Promise((resolve) =>
    execFile("terret", ["job", "inbox"], {{ cwd, timeout: 30000, maxBuffer: Infinity }}, (error, text) =>
      resolve(error ? "" : text.trim()),
    ),
  ).catch(() => "");
"""
_OPENCODE_PLUGIN = """
export const TerretJobs = async ({ directory }) => ({
  "chat.message": async (_input, { parts }) => {
    const last = parts.at(-1);
    const text = last && (await inbox(directory));
    if (!text) return;
    const { id, sessionID, messageID } = last;
    parts.push({ id: `${id}j`, sessionID, messageID, type: "text", text, synthetic: true });
  },
  "tool.execute.after": async (_input, result) => {
    // The result of an MCP tool has another form.
    const text = typeof result?.output === "string" && (await inbox(directory));
    if (text) result.output += `\\n\\n${text}`;
  },
});
"""
_PI_EXTENSION = """
export default function (pi) {
  pi.on("before_agent_start", async (_event, { cwd }) => {
    const content = await inbox(cwd);
    if (content) return { message: { customType: "terret-jobs", content, display: true } };
  });
  pi.on("tool_result", async ({ content, structuredContent, parentToolCallId }, { cwd }) => {
    // The result of a call that a script made does not go to the model.
    const text = !parentToolCallId && (await inbox(cwd));
    if (text) return { content: [...content, { type: "text", text }], structuredContent };
  });
}
"""


def want_own_tools(root: Path, places: list[Place], wanted: Wanted) -> None:
    """Codex's advice and Gemini CLI's import of it share an entry with the rules, so `want_rules` adds those."""
    for vendor in wanted.vendors:
        wanted.items += _at_the_root(root, vendor, wanted)
    for place in places:
        if place.is_hub or not place.folder:
            wanted.items += _where_it_starts(place, wanted)


def _at_the_root(root: Path, vendor: str, wanted: Wanted) -> list[Item]:
    match vendor:
        case "claude":  # Copilot reads both files too
            return [_server(".mcp.json"), _advice(".claude/rules/terret-jobs.md", _RUN_ADVICE)]
        case "copilot" if not wanted.among("claude"):
            path = ".github/instructions/terret-jobs.instructions.md"
            return [_server(".mcp.json"), _advice(path, _RUN_ADVICE, COPILOT_FRONT_MATTER)]
        case "codex":
            # It starts a server with few of the user's variables.
            server = _SERVER | {"env_vars": ["TERRET_HOME", "XDG_DATA_HOME", "TMPDIR"]}
            hooks = (_hook(".codex/hooks.json", event) for event in ("UserPromptSubmit", "PostToolUse"))
            return [entry_item(".codex/config.toml", ("mcp_servers", "terret"), server, BUILT_IN), *hooks]
        case "gemini":
            return [_advice(GEMINI_ADVICE, _START_ADVICE)]
        case "opencode":
            settings = opencode_settings(root, "")
            return [
                entry_item(settings, ("mcp", "terret"), {"type": "local", "command": ["terret", "mcp"]}, BUILT_IN),
                member_item(settings, ("instructions",), _OPENCODE_ADVICE, BUILT_IN),
                _advice(_OPENCODE_ADVICE, _START_ADVICE),
                file_item(".opencode/plugins/terret-jobs.js", _INBOX_SCRIPT + _OPENCODE_PLUGIN, BUILT_IN),
            ]
    return []


def _where_it_starts(place: Place, wanted: Wanted) -> list[Item]:
    """These two look for their settings in no folder above."""
    items = []
    if wanted.among("gemini"):
        settings = place.path(".gemini/settings.json")
        items += [_server(settings), _hook(settings, "BeforeAgent"), _hook(settings, "AfterTool")]
    if wanted.among("pi"):
        items += [
            _server(place.path(".pi/mcp.json"), exposure="direct"),
            entry_item(place.path(".pi/APPEND_SYSTEM.md"), ("jobs",), _START_ADVICE, BUILT_IN),
            file_item(place.path(".pi/extensions/terret-jobs.js"), _INBOX_SCRIPT + _PI_EXTENSION, BUILT_IN),
        ]
    return items


def _server(path: str, **more: str) -> Item:
    return entry_item(path, ("mcpServers", "terret"), _SERVER | more, BUILT_IN)


def _advice(path: str, text: str, front_matter: str = "") -> Item:
    return file_item(path, f"{front_matter}<!-- {_MARK} -->\n{text}", BUILT_IN)


def _hook(path: str, event: str) -> Item:
    return member_item(path, ("hooks", event), _hook_entry(event), BUILT_IN)


def _hook_entry(event: str) -> dict[str, object]:
    # Unread input would break the agent's pipe. Any change to this line makes each user of Codex trust it again.
    command = f"cat >/dev/null; {HOOK_COMMAND} {event} 2>/dev/null; exit 0"
    return {"hooks": [{"type": "command", "command": command}]}
