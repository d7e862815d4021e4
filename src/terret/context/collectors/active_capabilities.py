"""The skills, personas and MCP servers that an agent has here."""

import contextlib
from pathlib import Path

from terret.base.errors import TerretError
from terret.context.gathering import Gathering
from terret.context.sections import Item, Section
from terret.hub.discovery import discover
from terret.hub.tree import Tree
from terret.skills.folder import SKILL_ENTRY_FILE
from terret.skills.front_matter import read_front_matter
from terret.skills.selection import Selection, select_skills, trusted_mcp_servers
from terret.skills.shelf import SKILLS_FOLDER

_LONGEST_DESCRIPTION = 160


def collect(gathering: Gathering) -> Section:
    root, inputs = gathering.repository.root, gathering.inputs
    folder = Path(inputs.paths[0].path) if inputs.paths else None
    try:
        selection = select_skills(root, root, runtime=None, folder=folder, task=inputs.query or None)
        servers = trusted_mcp_servers(root)
    except TerretError as error:
        # Without the lock, there is no telling which of a hub's skills it withholds.
        return Section("active-capabilities", "Capabilities", [Item(f"Unknown: {error.message} {error.next}")])
    offered = discover(root, folder or Path())
    withheld = {skill.name for skill in selection.withheld}
    skills = _written_here(root, selection) | {skill.name: skill.description for skill in offered.skills}
    skills = {name: description for name, description in skills.items() if name not in withheld}
    skills |= {skill.name: skill.description for skill in selection.active}
    items = [_item("skill", name, skills[name]) for name in sorted(skills)]
    items += [_item("persona", persona.name, persona.description) for persona in offered.personas]
    items += [_item("MCP server", server.name, "") for server in servers]
    return Section("active-capabilities", "Capabilities", items)


def _written_here(root: Path, selection: Selection) -> dict[str, str]:
    """The skills that agents find in the shared folder, though no manifest or lock names them."""
    tree, skills, names = Tree(root), {}, []
    with contextlib.suppress(TerretError):
        names = tree.names(SKILLS_FOLDER)
    for name in names:
        path = f"{SKILLS_FOLDER}/{name}/{SKILL_ENTRY_FILE}"
        if tree.is_file(path) and not any(Path(path).is_relative_to(masked) for masked in selection.masked_paths):
            with contextlib.suppress(TerretError):
                if description := read_front_matter(tree.read_bytes(path), path).text("description"):
                    skills[name] = description
    return skills


def _item(kind: str, name: str, description: str) -> Item:
    short = description if len(description) <= _LONGEST_DESCRIPTION else f"{description[:_LONGEST_DESCRIPTION]}..."
    return Item(f"{kind} {name}" + (f": {short}" if short else ""), {"kind": kind, "name": name})
