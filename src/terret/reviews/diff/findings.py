"""The findings of one review. Each stays open until a reviewer settles it with evidence."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from terret.base.terminal import strip_escapes
from terret.reviews.diff.change import FileChange
from terret.reviews.schemas import SEVERITIES, TEXT, list_of

FINDINGS = list_of(
    severity={"enum": list(SEVERITIES)}, category=TEXT, file=TEXT, line={"type": "integer"}, message=TEXT, fix=TEXT
)
RULINGS = list_of(
    id=TEXT, status={"enum": ["resolved", "withdrawn", "open"]}, file=TEXT, line={"type": "integer"}, reason=TEXT
)


@dataclass(frozen=True)
class Ruling:
    file: str
    line: int
    reason: str


@dataclass
class Finding:
    id: str
    severity: str
    category: str
    file: str
    line: int
    message: str
    fix: str
    verified: bool
    """The line exists in the version that was reviewed."""
    in_diff: bool
    tree: str
    """That version."""
    status: str = "open"
    ruling: Ruling | None = None
    """What the latest re-review said of it."""

    @property
    def blocks(self) -> bool:
        return self.status == "open" and self.severity != "suggestion"

    def to_json(self) -> dict[str, Any]:
        keys = ("id", "severity", "category", "file", "line", "message", "fix", "verified", "status")
        evidence = vars(self.ruling) if self.ruling else None
        return {key: getattr(self, key) for key in keys} | {"inDiff": self.in_diff, "evidence": evidence}


@dataclass(frozen=True)
class Places:
    """The lines that a reviewer can point at."""

    tree: str
    changes: Mapping[str, FileChange]
    count_lines: Callable[[str], int]
    root: str
    folder: str

    def locate(self, file: str, line: int) -> tuple[str, bool, bool]:
        """The path from the top, whether the line is real, and whether the diff shows it."""
        given = posixpath.normpath(file).removeprefix(f"{self.root}/")
        names = [given, posixpath.normpath(posixpath.join(self.folder, given)), given.removeprefix("b/")]
        path = next((name for name in names if name in self.changes or self.count_lines(name)), given)
        change = self.changes.get(path)
        shown = bool(change and (any(row.number == line for row in change.lines) if change.lines else line == 1))
        return path, shown or 1 <= line <= self.count_lines(path), shown


@dataclass
class Ledger:
    findings: list[Finding] = field(default_factory=list)

    def open(self) -> list[Finding]:
        """The worst first."""
        found = [finding for finding in self.findings if finding.status == "open"]
        return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))

    def add(self, reported: Sequence[Mapping[str, Any]], places: Places) -> None:
        for item in reported:
            line = int(item["line"])
            file, verified, in_diff = places.locate(item["file"], line)
            category, message, fix = (strip_escapes(item[key]).strip() for key in ("category", "message", "fix"))
            same = (item["severity"], file, line, message)
            if not any(same == (known.severity, known.file, known.line, known.message) for known in self.open()):
                name, file = f"F{len(self.findings) + 1}", file if verified else strip_escapes(file)
                self.findings.append(
                    Finding(name, item["severity"], category, file, line, message, fix, verified, in_diff, places.tree)
                )


def ruling_problem(rulings: Sequence[Mapping[str, Any]], asked: Sequence[Finding], places: Places) -> str | None:
    problems = []
    for finding in asked:
        own = [ruling for ruling in rulings if ruling["id"] == finding.id]
        if len(own) != 1:
            problems.append(f"`rulings` needs exactly one entry for {finding.id}.")
        elif own[0]["status"] == "resolved" and finding.tree == places.tree:
            problems.append(f"{finding.id} cannot be resolved, as no file has changed since it was found.")
        elif own[0]["status"] != "open" and not places.locate(own[0]["file"], int(own[0]["line"]))[1]:
            problems.append(f"The evidence for {finding.id} points at no real line.")
    return " ".join(problems) or None


def apply_rulings(rulings: Sequence[Mapping[str, Any]], asked: Sequence[Finding], places: Places) -> None:
    by_id = {ruling["id"]: ruling for ruling in rulings}
    for finding in asked:
        ruling, line = by_id[finding.id], int(by_id[finding.id]["line"])
        file = strip_escapes(places.locate(ruling["file"], line)[0])
        finding.status, finding.ruling = ruling["status"], Ruling(file, line, strip_escapes(ruling["reason"]).strip())
