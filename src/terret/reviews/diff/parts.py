"""Cutting a diff into parts that each fit a reviewer's context. Every line is in exactly one part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from terret.reviews.diff.change import FileChange


@dataclass
class Part:
    paths: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, row: str) -> None:
        self.rows.append(row)
        self.size += len(row) + 1

    @property
    def text(self) -> str:
        return "\n".join(self.rows)


def split_parts(changes: Sequence[FileChange], most: int) -> list[Part]:
    """At least one part, of at most about `most` characters each. A file is cut only if no part could hold it."""
    parts = [Part()]
    for change in changes:
        heading = f"=== {change.path!r}: {change.summary}" + f"; not shown ({change.omitted})" * bool(change.omitted)
        rows = [heading, *_rows(change, most // 2)]
        size = sum(len(row) + 1 for row in rows)
        if parts[-1].rows and parts[-1].size + size > most and (size <= most or parts[-1].size > most // 2):
            parts.append(Part())
        parts[-1].paths.append(change.path)
        for index, row in enumerate(rows):
            if index > 1 and parts[-1].size + len(row) >= most:
                parts.append(Part([change.path]))
                parts[-1].add(f"{heading} (continued)")
            parts[-1].add(row)
    return parts


def _rows(change: FileChange, widest: int) -> Iterator[str]:
    for line in change.lines:
        if line.sign == "@":
            yield line.text
            continue
        for start in range(0, len(line.text) or 1, widest):
            yield f"{line.number or '':>5} {line.sign}{'…' * bool(start)}{line.text[start : start + widest]}"
