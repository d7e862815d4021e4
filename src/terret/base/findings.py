"""What a check found, in the one form that every checking command prints."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    """An `error` is certainly wrong. A `warning` is likely to be."""

    rule: str
    """A stable kebab-case name."""
    severity: Severity
    file: str
    """From the repository's root."""
    line: int
    """Counted from 1. A finding about a whole file is on line 1."""
    message: str


def findings_document(findings: Iterable[Finding]) -> dict[str, object]:
    """What `--json` prints."""
    return {"findings": [asdict(finding) for finding in findings]}


def fails(findings: Iterable[Finding], *, strict: bool = False) -> bool:
    """Whether the command should exit with 1: on an error, and if `strict` on a warning too."""
    return any(strict or finding.severity == "error" for finding in findings)
