"""Writing each persona in every vendor's subagent format. What cannot be said exactly is narrowed, never widened."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from terret.hub.personas import STANDARD_TOOLS, Persona, standard_tool
from terret.hub.sync.markdown import with_front_matter, with_root_links
from terret.hub.sync.survey import Place
from terret.hub.sync.wanted import Wanted, file_item, mark, titles
from terret.skills.records import McpServerRecord

_SHELL = "process.exec"
# In the order of STANDARD_TOOLS: read, glob, search, edit, write, exec.
_TOOLS = {
    "claude": ("Read", "Glob", "Grep", "Edit", "Write", "Bash"),
    "gemini": ("read_file", "glob list_directory", "grep_search", "replace", "write_file", "run_shell_command"),
    "copilot": ("view", "glob", "grep", "edit", "create", "execute"),
    "opencode": ("read", "glob list", "grep", "edit", "edit", "bash"),
}
_SERVER_TOOLS = {"claude": "mcp__{}", "gemini": "mcp_{}_*", "copilot": "{}/*", "opencode": "{}_*"}


@dataclass(frozen=True)
class _Subagent:
    persona: Persona
    name: str
    prompt: str
    tools: list[str] | None
    """In the vendor's own names. None leaves it all that the session has."""

    def markdown(self, fields: dict[str, object]) -> str:
        fields = {"name": self.name, "description": self.persona.description, **fields}
        given = {key: value for key, value in fields.items() if value is not None}
        return with_front_matter(given, self.prompt, mark(self.persona.path))


def _listing_tools(agent: _Subagent) -> str:
    return agent.markdown({"tools": agent.tools})


def _copilot(agent: _Subagent) -> str:
    hidden = {"disable-model-invocation": True} if not agent.persona.subagent else {}
    return agent.markdown({"tools": agent.tools, **hidden})


def _opencode(agent: _Subagent) -> str:
    persona = agent.persona
    mode = "subagent" if not persona.main_agent else "all" if persona.subagent else "primary"
    # Only denials: an `allow` here would outrank a person's own `ask` or `deny`.
    others = (*" ".join(_TOOLS["opencode"]).split(), "task", "webfetch", "websearch")
    denied = [] if agent.tools is None else [tool for tool in others if tool not in agent.tools]
    if agent.tools is not None and not persona.inherit_mcp:
        denied.append("*_*")  # every MCP tool is SERVER_TOOL
    return agent.markdown({"mode": mode, "permission": dict.fromkeys(denied, "deny") or None})


def _codex(agent: _Subagent) -> str:
    import tomlkit

    prompt = tomlkit.string(agent.prompt, multiline=True)
    fields = {"name": agent.name, "description": agent.persona.description, "developer_instructions": prompt}
    return f"# {mark(agent.persona.path)}\n{tomlkit.dumps(fields)}"


_FORMATS: dict[str, tuple[str, Callable[[_Subagent], str]]] = {
    "claude": (".claude/agents/{}.md", _listing_tools),
    "codex": (".codex/agents/{}.toml", _codex),
    "gemini": (".gemini/agents/{}.md", _listing_tools),
    # Copilot also reads Claude Code's folder, and of two files with one name takes this one.
    "copilot": (".github/agents/{}.agent.md", _copilot),
    "opencode": (".opencode/agents/{}.md", _opencode),
}


def want_personas(places: list[Place], servers: Sequence[McpServerRecord], wanted: Wanted) -> None:
    """`servers` are those that the lock enables, trusted or not, so that every machine writes the same files."""
    for place in places:
        for persona in place.personas:
            _persona(place, persona, servers, wanted)
    if wanted.among("pi") and any(place.personas for place in places):
        wanted.warn("not-delivered", ".", "Pi has no subagents, so it gets no personas.")


def _persona(place: Place, persona: Persona, servers: Sequence[McpServerRecord], wanted: Wanted) -> None:
    name = re.sub(r"[^a-z0-9_-]", "-", persona.name.lower())
    prompt = with_root_links(f"{persona.prompt or persona.description}\n", persona.path, persona.path)
    granted = _granted(persona, wanted)
    left_out = [] if persona.subagent else wanted.among("codex", "gemini")
    if left_out:
        wanted.warn("not-delivered", persona.path, f"This is no subagent, so it is not given to {titles(left_out)}.")
    # Codex accepts `sandbox_mode` in a subagent's file, and then gives it the session's sandbox and tools all the same.
    if persona.subagent and wanted.among("codex") and persona.read_only:
        left_out.append("codex")
        wanted.warn(
            "not-delivered", persona.path, "Codex cannot keep a subagent read-only, so it does not get this one."
        )
    elif persona.subagent and wanted.among("codex") and granted is not None and _SHELL not in granted:
        wanted.warn("not-enforced", persona.path, "In Codex it has all the session's tools, including the shell.")
    for vendor in wanted.among(*_FORMATS):
        if vendor not in left_out:
            path, render = _FORMATS[vendor]
            names = [server.name for server in servers if persona.inherit_mcp and server.supports(vendor)]
            text = render(_Subagent(persona, name, prompt, _vendor_tools(vendor, granted, names)))
            wanted.items.append(file_item(place.path(path.format(name)), text, persona.path))


def _granted(persona: Persona, wanted: Wanted) -> list[str] | None:
    """The standard tools that it keeps, or None if it is not restricted."""
    listed = ("*",) if persona.tools is None else persona.tools
    if "*" in listed and not persona.denied_tools:
        return None
    whole = set(STANDARD_TOOLS) if "*" in listed else {standard_tool(tool) for tool in listed if "(" not in tool}
    whole -= {standard_tool(tool) for tool in persona.denied_tools}
    if persona.read_only:
        whole.discard(_SHELL)
    granted = [tool for tool in persona.standard_tools if tool in whole]
    lost = [tool for tool in listed if tool != "*" and standard_tool(tool) not in granted]
    if (vendors := wanted.among(*_TOOLS)) and lost:
        why = " A shell would let a read-only persona write." * (persona.read_only and _SHELL in persona.standard_tools)
        wanted.warn("not-delivered", persona.path, f"In {titles(vendors)} it does not get {', '.join(lost)}.{why}")
    return granted


def _vendor_tools(vendor: str, granted: list[str] | None, servers: list[str]) -> list[str] | None:
    if granted is None or vendor not in _TOOLS:
        return None
    own = dict(zip(STANDARD_TOOLS, _TOOLS[vendor], strict=True))
    names = [name for tool in granted for name in own[tool].split()]
    return [*dict.fromkeys(names), *map(_SERVER_TOOLS[vendor].format, servers)]
