"""The definitions that the changes add, alter or remove."""

from terret.base.wording import some
from terret.context.changes import old_text
from terret.context.codebase import outline_of
from terret.context.gathering import Gathering
from terret.context.imports import family_of
from terret.context.outlines import Outline
from terret.context.sections import Item, Section

_NAMES_SHOWN = 20


def collect(gathering: Gathering) -> Section:
    codebase, changes = gathering.codebase, gathering.changes
    parsed = [change for change in changes.files if family_of(change.path)]
    shown = parsed[: gathering.limits["maxFiles"]]
    items = []
    for change in shown:
        before = old_text(codebase.root, changes.base, change)
        outline = codebase.outline(change.path)
        old, new = _bodies(before, outline_of(change.old_path, before)), _bodies(codebase.text(change.path), outline)
        groups = {
            "changed": [name for name in new if name in old and old[name] != new[name]],
            "added": [name for name in new if name not in old],
            # A definition that is missing from a broken file may only be hidden by the fault.
            "removed": [name for name in old if name not in new and not outline.broken],
        }
        parts = [f"{verb} {some(names, _NAMES_SHOWN)}" for verb, names in groups.items() if names]
        summary = "; ".join(parts + ["does not parse"] * outline.broken) or "no definition changed"
        items.append(Item(f"{change.path}: {summary}", groups, path=change.path, reason=change.status))
    return Section("changed-symbols", "Changed symbols", items, len(parsed) - len(shown))


def _bodies(text: str, outline: Outline) -> dict[str, list[str]]:
    """The lines that are each symbol's own, so that a change in a method is not one in its class."""
    lines = text.split("\n")
    owners: dict[int, str] = {}
    for symbol in outline.symbols:
        owners |= dict.fromkeys(range(symbol.line, min(symbol.end, len(lines)) + 1), symbol.full_name)
    bodies: dict[str, list[str]] = {symbol.full_name: [] for symbol in outline.symbols}
    for number in sorted(owners):
        if lines[number - 1].strip():
            bodies[owners[number]].append(lines[number - 1])
    return bodies
