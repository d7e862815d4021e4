"""The text that Terret adds to an agent's system prompt."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from terret.hub.rules import Rules

if TYPE_CHECKING:
    from terret.hub.personas import Persona
    from terret.language.delivery import SkillDelivery

_MAX_FILES_NAMED = 50
_UNATTENDED = "Nobody can answer questions during this task: decide, do the work, and end with a short account of it."
_CHAT = "You are in a chat with a person. If you need something from them, ask, and end your turn."
_COPY = "You work on a copy of the repository, and your changes go back as a patch, so there is no need to commit."
_SANDBOXED = "There is no network. The project's dependencies are installed already, and others cannot be added."
_PROXY = "If a test objects to a proxy, run it with the *_PROXY and *_proxy variables unset."
_HOSTS = "The network leads only to these hosts, through the proxy that HTTPS_PROXY names: {}."
_INSTALLS = (
    "The project's dependencies are installed already. Packages that you add last only for this task, so declare them "
    "in the project's files too. `uv run` does not sync; use `uv sync` or `uv pip install`. If a package cache is "
    "read-only, point the tool at the temporary folder."
)
_OWN_FOLDERS = "The dependency folders are the user's own, so install packages only into the temporary folder."
_READ_ONLY = "The repository is read-only for you. Scratch files can go in the temporary folder."


def situation(sandboxed: bool, read_only: bool, hosts: Sequence[str] = (), *, chat: bool = False) -> str:
    network = [_SANDBOXED] * sandboxed
    if hosts:
        network = [_HOSTS.format(", ".join(hosts)), _INSTALLS if sandboxed else _OWN_FOLDERS]
    return " ".join([_CHAT if chat else _UNATTENDED, _COPY, *network, _PROXY, *[_READ_ONLY] * read_only])


def persona_text(persona: "Persona") -> str:
    return f'Act as this persona.\n<persona name="{persona.name}">\n{persona.prompt.strip()}\n</persona>'


def rules_text(chain: Sequence[Rules], has_already: Callable[[str], bool]) -> str:
    """A file that the agent loads by itself is only named, to give it its place in the order."""
    if all(has_already(rules.path) for rules in chain):
        return ""
    order = "Follow the repository's rules. Where they disagree, the later file wins, and the task wins over all."
    texts = (
        (rules.path, "(Given to you already.)" if has_already(rules.path) else rules.text.strip()) for rules in chain
    )
    return "\n\n".join([order, *(f'<rules file="{path}">\n{text}\n</rules>' for path, text in texts)])


def offers_text(offers: Sequence[tuple[str, str, Path]]) -> str:
    """Each offer is a skill's name, its description and its SKILL.md."""
    lines = [f"- {name} ({file}): {description}" for name, description, file in offers]
    return "\n".join(["When one of these skills fits the task, read its file and follow it.", *lines]) if lines else ""


def skill_text(skill: "SkillDelivery", folder: Path | None) -> str:
    """`folder` is where the agent finds the skill's files."""
    notes = []
    if skill.description and skill.description != skill.body:
        notes.append(f"It applies as follows: {skill.description}")
    if skill.files:
        more = " and more" if len(skill.files) > _MAX_FILES_NAMED else ""
        notes.append(f"Its other files are in {folder}: {', '.join(skill.files[:_MAX_FILES_NAMED])}{more}.")
    if skill.truncated and folder:
        notes.append(f"It was cut short; the whole text is in {folder}/SKILL.md.")
    return " ".join([f'Use this skill.\n<skill name="{skill.name}">\n{skill.body}\n</skill>', *notes])
