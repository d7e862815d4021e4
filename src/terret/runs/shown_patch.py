"""A patch cut down to what a page can show, with an account of what was left out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from terret.backends.patch import BINARY, HEADER, header_path, read_changes
from terret.backends.workspace import load_workspace
from terret.runs import by_name
from terret.runs.manage import patch_digest
from terret.runs.sensitive import sensitive_changes

MAX_FILE_BYTES = 256 * 1024
MAX_BYTES = 1024 * 1024


@dataclass
class _Section:
    """All that the patch says of one path."""

    size: int = 0
    lines: list[bytes] = field(default_factory=list)
    omitted: Literal["binary", "large"] | None = None


def shown_patch(name: str) -> dict[str, Any]:
    """`digest` and `bytes` are those of the whole patch. `sensitive` is what applying it now would ask about."""
    with by_name.patch_file(name) as (run, patch):
        changes, sections = (read_changes(patch), _sections(patch)) if patch else ([], {})
        digest, size = patch_digest(patch), patch.stat().st_size if patch else 0
    workspace = load_workspace(run.workspace)
    sensitive = sensitive_changes(workspace.root if workspace else Path(run.receipt["repository"]), changes)
    first = {change["path"] for change in sensitive}
    changes.sort(key=lambda change: change.path not in first)
    shown = b"".join(line for change in changes for line in sections[change.path].lines)
    return {
        "id": run.session or run.id,
        "changedFiles": [change.path for change in changes],
        "changedTasks": run.receipt["changedTasks"],
        "repository": run.receipt["repository"],
        "digest": digest,
        "bytes": size,
        "added": sum(change.added for change in changes),
        "removed": sum(change.removed for change in changes),
        "sensitive": sensitive,
        "diff": shown.decode(errors="replace"),
        "omitted": [{"path": c.path, "reason": why} for c in changes if (why := sections[c.path].omitted)],
    }


def _sections(patch: Path) -> dict[str, _Section]:
    """A text file is kept whole or not at all, as half a change would mislead. Of a binary file the header is kept."""
    sections: dict[str, _Section] = {}
    section, room, in_data = _Section(), MAX_BYTES, False
    with open(patch, "rb") as file:
        for line in file:
            if line.startswith(HEADER):
                section, in_data = sections.setdefault(header_path(line), _Section()), False
            if in_data or section.omitted == "large":
                continue
            section.lines.append(line)
            section.size += len(line)
            room -= len(line)
            if room < 0 or section.size > MAX_FILE_BYTES:
                room += section.size
                section.lines, section.omitted = [], "large"
            elif line.startswith(BINARY):
                section.omitted, in_data = "binary", True
    return sections
