"""What one studio was started with."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from terret.runs.cluster.remote import Remote


@dataclass(frozen=True, kw_only=True)
class Studio:
    folder: Path
    """Where it was started."""
    root: Path | None = None
    """The repository that holds `folder`, if one does."""
    model: str | None = None
    harness: Path | None = None
    source_root: Path | None = None
    evidence: Path | None = None
    cluster: "Remote | None" = None
    closing: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when the server begins to stop."""
