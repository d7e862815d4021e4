"""What the harness adds to the instructions of every run, worked out from the files. Nothing is run or written."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from terret.base.errors import TerretError
from terret.base.git import Repository, git, split_paths
from terret.context.budget import BYTES_PER_TOKEN, estimate_tokens
from terret.hub.discovery import Discovery, discover
from terret.hub.rules import Rules
from terret.runs.briefing import BUDGET_TOKENS, CONTEXT
from terret.runs.delivery import SkillFinder, places_from
from terret.runs.instructions import offers_text, rules_text, situation, skill_text
from terret.runtimes.catalogue import BUILTIN
from terret.skills.folder import SKILL_ENTRY_FILE
from terret.skills.selection import select_skills

Kind = Literal["terret", "rules", "skill-description", "skill"]


@dataclass(frozen=True)
class Addition:
    kind: Kind
    source: str
    """A file of rules, or a skill's name."""
    text: str
    on_use: str | None = None
    """For a description: the body, which costs nothing until the agent reads it."""

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "source": self.source,
            "bytes": len(self.text.encode(errors="replace")),
            "estimatedTokens": estimate_tokens(self.text),
            "estimatedTokensOnUse": None if self.on_use is None else estimate_tokens(self.on_use),
        }


def overhead(
    repository: Repository,
    folder: Path,
    warn: Callable[[str], None],
    harness: Path | None = None,
    source_root: Path | None = None,
) -> dict[str, Any]:
    """For a sandboxed run of the built-in runtime in `folder`, largest first. `warn` hears what was left out.

    What only some runs get is not counted: an Agent's prompt and memory, a persona, a skill that a task's words wake.
    """
    root, inside = repository.root, folder.resolve().relative_to(repository.root)
    discovery = discover(root, inside)
    for warning in discovery.warnings:
        warn(warning)
    inlined = _unless_refused(_inlined(harness, source_root, warn), warn) if harness else []
    offered = _unless_refused(_offered(root, inside, discovery, [each.source for each in inlined], warn), warn)
    ignored = _ignored(root, [rules.path for rules in discovery.rules])
    chain = [rules for rules in discovery.rules if rules.path not in ignored]
    # The sentences and tags around the rules and the offers are Terret's own words.
    frame = rules_text([Rules(rules.path, "") for rules in chain], lambda _: False)
    own = [situation(sandboxed=True, read_only=False), frame, *_offer_lines("", "", root)[:1] * bool(offered)]
    additions = [
        Addition("terret", "Terret's instructions", "\n\n".join(filter(None, own))),
        *(Addition("rules", rules.path, rules.text.strip()) for rules in chain),
        *inlined,
        *offered,
    ]
    sources = sorted((addition.as_json() for addition in additions), key=lambda source: -source["bytes"])
    kinds: dict[str, int] = {}
    for source in sources:
        kinds[source["kind"]] = kinds.get(source["kind"], 0) + source["estimatedTokens"]
    return {
        "estimatedTokens": sum(kinds.values()),
        "bytesPerToken": BYTES_PER_TOKEN,
        "kinds": kinds,
        "sources": sources,
        "briefing": {"name": CONTEXT, "maxTokens": BUDGET_TOKENS},
    }


def _unless_refused(additions: Iterator[Addition], warn: Callable[[str], None]) -> list[Addition]:
    try:
        return list(additions)
    except TerretError as error:
        warn(f"Some skills are not counted. {error.message} {error.next}")
        return []


def _inlined(harness: Path, source_root: Path | None, warn: Callable[[str], None]) -> Iterator[Addition]:
    from terret.language.delivery import load_skill_deliveries
    from terret.language.revision import resolve_harness

    source_root = source_root or harness.parent
    revision = resolve_harness(harness, source_root=source_root)
    for skill in load_skill_deliveries(revision, source_root).values():
        if all(skill.name in role.skills for role in revision.roles):
            yield Addition("skill", skill.name, skill_text(skill, skill.folder))
        else:
            roles = ", ".join(role.name for role in revision.roles if skill.name in role.skills)
            tokens = estimate_tokens(skill_text(skill, skill.folder))
            warn(f"Skill {skill.name} is not counted: it adds {tokens:,} tokens only for {roles}.")


def _offered(
    root: Path, folder: Path, discovery: Discovery, taken: list[str], warn: Callable[[str], None]
) -> Iterator[Addition]:
    selection = select_skills(root, root, runtime=BUILTIN, folder=folder, task="")
    found = list(SkillFinder(root, warn).offers(discovery, selection, places_from(folder), taken))
    installed = {skill.name for skill in selection.active}
    ignored = _ignored(root, [f"{each.source}/{SKILL_ENTRY_FILE}" for each in found])
    for each in found:
        skill, file = each.skill, f"{each.source}/{SKILL_ENTRY_FILE}"
        if skill.name in installed or file not in ignored:
            line = _offer_lines(skill.name, skill.description, root / file)[1]
            yield Addition("skill-description", skill.name, line, skill.body)


def _offer_lines(name: str, description: str, file: Path) -> list[str]:
    """The sentence that introduces all offers, and this skill's line."""
    return offers_text([(name, description, file)]).split("\n", 1)


def _ignored(root: Path, paths: list[str]) -> set[str]:
    """A run's copy lacks what git ignores."""
    if not paths:
        return set()
    names = b"\0".join(map(os.fsencode, paths))
    return set(split_paths(git(root, "check-ignore", "-z", "--stdin", stdin=names, check=False)))
