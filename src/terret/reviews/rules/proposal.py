"""What comes of the rules that a model suggested: where each goes, and which are left out. No model decides that."""

import difflib
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from terret.base.errors import RefusedError, TerretError
from terret.base.text import decode_text
from terret.hub.changes import File, apply_changes
from terret.hub.checks.run import check_repository
from terret.hub.checks.unsaved import findings_with
from terret.hub.discovery import discover
from terret.hub.layout import RULES_FILE, is_local_rules
from terret.hub.rules import Rules, text_holder
from terret.hub.tree import Tree
from terret.reviews.rules.feedback import files_named, in_repository
from terret.reviews.rules.insertion import with_rule
from terret.reviews.rules.likeness import likeness, statements


@dataclass(frozen=True)
class Rule:
    text: str
    file: str
    """The AGENTS.md that it is for."""
    state: str
    """`new`, `duplicate`, or `refused` if it would not pass `check`."""
    note: str | None = None


@dataclass
class Proposal:
    root: Path
    rules: list[Rule] = field(default_factory=list)
    before: dict[str, bytes] = field(default_factory=dict)
    after: dict[str, bytes] = field(default_factory=dict)

    def patch(self) -> str:
        """To be read: it shows every file as UTF-8 with LF."""
        return "".join(line for path in self.after for line in self._diff(path))

    def accept(self) -> None:
        tree = Tree(self.root)
        if changed := [path for path, content in self.before.items() if _content(tree, path) != content]:
            raise RefusedError("changed", f"{changed[0]} has changed meanwhile.", "Run `terret rules accept` again.")
        apply_changes(self.root, {path: File(content) for path, content in self.after.items()})

    def _diff(self, path: str) -> Iterator[str]:
        old, new = (re.findall(r".*\n|.+", decode_text(side[path], path)) for side in (self.before, self.after))
        for line in difflib.unified_diff(old, new, f"a/{path}" if old else "/dev/null", f"b/{path}"):
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def make_proposal(root: Path, folder: str, feedback: str, suggested: Sequence[Mapping[str, Any]]) -> Proposal:
    """Judges the suggestions against the files as they are now, and writes nothing."""
    tree, proposal = Tree(root), Proposal(root)
    usual = files_named(feedback, tree, folder) or [folder]
    for suggestion in suggested:
        if text := _one_line(suggestion["text"]):
            files = [path for name in suggestion["files"] if (path := in_repository(name, tree, folder)) is not None]
            proposal.rules.append(_judge(proposal, tree, text, chains_of(root, files or usual)))
    return proposal


def chains_of(root: Path, files: Sequence[str]) -> list[tuple[Rules, ...]]:
    """The rules that apply to each file, outermost first."""
    places = (file if (root / file).is_dir() else posixpath.dirname(file) for file in files)
    found = [discover(root, Path(place)) for place in dict.fromkeys(places)]
    if unread := [warning for each in found for warning in each.warnings if warning.startswith("Rules are left out")]:
        raise TerretError("unreadable-file", unread[0], "Mend that first: it may hold the same rule.")
    return [each.rules for each in found]


def _judge(proposal: Proposal, tree: Tree, text: str, chains: list[tuple[Rules, ...]]) -> Rule:
    shared = [rules for rules in chains[0] if all(rules in chain for chain in chains)]
    nearest = next((rules.path for rules in reversed(shared) if is_local_rules(rules.path)), RULES_FILE)
    path = _holder(tree, nearest)
    known = {_holder(tree, rules.path): rules.text for chain in chains for rules in chain}
    known |= {name: decode_text(data, name) for name, data in proposal.after.items() if name in (*known, path)}
    alike = {
        how: f"{name}:{line}: {statement[:200]}"
        for name, markdown in known.items()
        for line, statement in statements(markdown)
        if (how := likeness(text, statement))
    }
    if "same" in alike:
        return Rule(text, path, "duplicate", f"It is at {alike['same']}")
    before = _content(tree, path)
    after = with_rule(proposal.after.get(path, before), text)
    if problem := _problem(tree.root, path, after, text):
        return Rule(text, path, "refused", problem)
    proposal.before[path], proposal.after[path] = before, after
    doubts = [f"It may {'repeat' if how == 'similar' else 'contradict'} {where}" for how, where in alike.items()]
    return Rule(text, path, "new", " ".join(doubts) or None)


def _problem(root: Path, path: str, content: bytes, text: str) -> str | None:
    """Only what the rule brings counts: a file that is over its budget already can still get one."""
    if "<!--" in text:
        return "It holds a comment, which a reader of the page would not see."
    if re.search(r"(?<!\S)@(?:~?/|\.\./)", text):
        return "Some agents would load the file after its `@`, which may lie outside the repository."
    if text not in (statement for _, statement in statements(decode_text(content, path))):
        return f"It would not read as a rule. Look for a code block or a comment that {path} leaves open."
    known = Counter((finding.rule, finding.file) for finding in check_repository(root).findings)
    findings = findings_with(root, path, content)
    new = Counter((finding.rule, finding.file) for finding in findings) - known
    return next((f"{f.message} [{f.rule}]" for f in reversed(findings) if (f.rule, f.file) in new), None)


def _holder(tree: Tree, path: str) -> str:
    """The file that has the text. AGENTS.md is often a link to CLAUDE.md."""
    real = tree.locate(text_holder(tree, path))
    return real.relative_to(tree.root).as_posix() if real else path


def _content(tree: Tree, path: str) -> bytes:
    return tree.read_bytes(path) if tree.has(path) else b""


def _one_line(text: str) -> str:
    """Without the characters that the person could not see."""
    visible = "".join(character for character in " ".join(text.split()) if character.isprintable())
    return re.sub(r"^(?:(?:[*+>-]|#+|\d+[.)])\s+)+", "", " ".join(visible.split()))
