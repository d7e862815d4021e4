"""Leading each vendor to the rules: every AGENTS.md, and the reusable layer's."""

import contextlib
import posixpath
from collections.abc import Collection
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import git_line
from terret.hub.bridges import bridge_kind, imports_rules
from terret.hub.layout import RULES_FILE
from terret.hub.rules import Rules
from terret.hub.sync.blocks_text import without_blocks
from terret.hub.sync.markdown import with_root_links
from terret.hub.sync.own_tools import CODEX_ADVICE, GEMINI_ADVICE
from terret.hub.sync.shared_file import SharedFile
from terret.hub.sync.survey import Place
from terret.hub.sync.wanted import (
    BUILT_IN,
    COPILOT_FRONT_MATTER,
    Wanted,
    entry_item,
    file_item,
    link_item,
    mark,
    member_item,
    opencode_settings,
)
from terret.hub.tree import Tree

_BLOCK = ("rules",)


def want_rules(root: Path, places: list[Place], own_links: Collection[str], wanted: Wanted) -> None:
    """`own_links` are the links that sync made earlier."""
    has_links = git_line(root, "config", "--type=bool", "core.symlinks", check=False) != "false"
    for place in places:
        if place.has_rules and wanted.among("claude"):
            _claude(root, place, has_links, own_links, wanted)
        if wanted.among("gemini"):
            _gemini(root, place, wanted)
        if (place.base or not place.folder) and wanted.among("codex"):
            _codex(place, wanted)
        if place.base:
            _base(root, place, wanted)
        if place.whole_base and wanted.among("pi"):  # it looks for this file only where it starts
            text, source = _base_text(place.whole_base), place.whole_base[-1].path
            wanted.items.append(entry_item(place.path(".pi/APPEND_SYSTEM.md"), _BLOCK, text, source))


def _claude(root: Path, place: Place, has_links: bool, own_links: Collection[str], wanted: Wanted) -> None:
    # A link, where there is a choice. Claude Code skips an import from above the folder that it starts in until the
    # user allows it, and Copilot reads imported rules a second time.
    path, source = place.path("CLAUDE.md"), place.path(RULES_FILE)
    kind = bridge_kind(root / path)
    if (kind == "absent" and has_links) or (kind in ("symlink", "text-link") and path in own_links):
        wanted.items.append(link_item(path, source))
    if _needs_import(root, path, wanted) and not (kind == "absent" and has_links):
        wanted.items.append(entry_item(path, _BLOCK, f"@{RULES_FILE}\n", source))


def _codex(place: Place, wanted: Wanted) -> None:
    # Only the nearest folder's value counts, so each repeats the advice.
    text = "\n".join(filter(None, [_base_text(place.base), CODEX_ADVICE]))
    source = place.base[-1].path if place.base else BUILT_IN
    wanted.items.append(entry_item(place.path(".codex/config.toml"), ("developer_instructions",), text, source))


def _gemini(root: Path, place: Place, wanted: Wanted) -> None:
    path, names = place.path("GEMINI.md"), _gemini_file_names(root)
    # The advice is an import because Copilot reads GEMINI.md too, but follows none of its imports.
    sources = [*[GEMINI_ADVICE] * (not place.folder), *(rules.path for rules in place.base)]
    if place.has_rules and RULES_FILE not in names and _needs_import(root, path, wanted):
        sources.append(place.path(RULES_FILE))
    if not sources:
        return
    relative = [posixpath.relpath(f"/{source}", f"/{place.folder}") for source in sources]
    if "GEMINI.md" not in names:
        problem = "`context.fileName` in .gemini/settings.json leaves out GEMINI.md. Add it"
    elif bridge_kind(root / path) in ("symlink", "text-link"):
        problem = "GEMINI.md and AGENTS.md are one file. Delete the link, then sync again"
    elif any(len(name.split()) > 1 for name in relative):
        problem = "an import cannot name a path with a space. Run `terret hub promote`"
    else:
        # Without the dot, Gemini CLI ignores a path that starts with `_`.
        imports = "".join(f"@{'' if name.startswith('../') else './'}{name}\n" for name in relative)
        source = BUILT_IN if sources == [GEMINI_ADVICE] else sources[-1]
        wanted.items.append(entry_item(path, _BLOCK, imports, source))
        return
    wanted.warn("not-delivered", path, f"Gemini CLI does not get {' or '.join(sources)}: {problem}.")


def _gemini_file_names(root: Path) -> list[object]:
    names = None
    with contextlib.suppress(TerretError):
        if Tree(root).is_file(settings := ".gemini/settings.json"):
            names = SharedFile(root, settings, set()).value(("context", "fileName"))
    return names if isinstance(names, list) else [names or "GEMINI.md"]


def _needs_import(root: Path, path: str, wanted: Wanted) -> bool:
    """Whether the vendor's file would miss AGENTS.md without a block of sync's."""
    kind = bridge_kind(root / path)
    if kind == "text-link":
        # Git still takes the file for a link, so new text in it would be committed as a link's target.
        advice = "Set git's `core.symlinks` and check it out again, or `git rm` it and sync again."
        wanted.warn("not-delivered", path, f"This link was checked out as a text file, so it gives no rules. {advice}")
    if kind in ("absent", "symlink", "text-link"):
        return kind == "absent"
    try:
        own = without_blocks(Tree(root).read_text(path))
        rules = Tree(root).read_text(posixpath.join(posixpath.dirname(path), RULES_FILE))
    except TerretError:
        return True
    if own.strip() and own.split() == rules.split():
        wanted.warn("copied-rules", path, f"This is a copy of {RULES_FILE} and will drift. Delete it, then sync again.")
        return False
    return not imports_rules(own)


def _base_text(base: tuple[Rules, ...]) -> str:
    return "\n".join(
        f"Base rules, from {rules.path}. Any other {RULES_FILE} wins over them.\n\n"
        f"{with_root_links(rules.text, rules.path, rules.path).strip()}\n"
        for rules in base
    )


def _base(root: Path, place: Place, wanted: Wanted) -> None:
    source, text = place.base[-1].path, _base_text(place.base)
    marked = f"<!-- {mark(source)} -->\n{text}"
    if wanted.among("claude"):  # Copilot reads this folder too
        wanted.items.append(file_item(place.path(".claude/rules/terret.md"), marked, source))
    elif wanted.among("copilot"):
        path = place.path(".github/instructions/terret.instructions.md")
        wanted.items.append(file_item(path, COPILOT_FRONT_MATTER + marked, source))
    if wanted.among("opencode"):
        settings = opencode_settings(root, place.folder)
        wanted.items += [member_item(settings, ("instructions",), rules.path, rules.path) for rules in place.base]
