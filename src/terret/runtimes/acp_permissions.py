"""Answering an agent's permission requests at once, from the tools that the run may use."""

from collections.abc import Collection

_WRITING = ("workspace.edit", "workspace.write")
# Any one of the standard tools permits the kind. The kinds that are not listed touch nothing that a tool list governs.
_NEEDS: dict[str, tuple[str, ...]] = {
    "read": ("workspace.read", "workspace.glob", "workspace.search"),
    "search": ("workspace.glob", "workspace.search"),
    "edit": _WRITING,
    "delete": _WRITING,
    "move": _WRITING,
    "execute": ("process.exec",),
    "fetch": (),
}


def objection(kind: str, tools: Collection[str] | None) -> str | None:
    """Why a run that is limited to `tools` may not use this kind of ACP tool, if it may not."""
    if tools is None or kind not in _NEEDS or any(tool in tools for tool in _NEEDS[kind]):
        return None
    if _NEEDS[kind]:
        return f"that needs {' or '.join(_NEEDS[kind])}, which this run does not have"
    return "this run is limited to the tools that it lists"


def choose(options: object, verdict: str) -> dict[str, object]:
    """The outcome that selects an `allow` or a `reject` option, for this once if possible."""
    choices = [option for option in options if isinstance(option, dict)] if isinstance(options, list) else []
    for kind in (f"{verdict}_once", f"{verdict}_always"):
        for choice in choices:
            if choice.get("kind") == kind:
                return {"outcome": "selected", "optionId": choice.get("optionId")}
    return {"outcome": "cancelled"}
