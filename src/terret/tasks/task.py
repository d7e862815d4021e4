"""A task as callers see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Task:
    """All text here may have come from an agent or a repository, and is untrusted."""

    id: str
    title: str
    status: str
    """One of `fields.STATUSES`. A claimed task is `in_progress`; one that only waits for others stays `open`."""
    priority: int
    """From 0, the highest, to 4."""
    ready: bool
    """Whether it can be claimed now."""
    description: str | None
    notes: str | None
    blockers: tuple[str, ...]
    """The tasks that come first, closed ones included."""
    parents: tuple[str, ...]
    waits_for: tuple[str, ...]
    """Tasks whose children come first."""
    defer_until: str | None
    done_when: str | None
    """The completion condition: a shell command that must exit 0."""
    files: tuple[str, ...]
    decisions: tuple[str, ...]
    claimed_by: str | None
    claim_expires_at: str | None
    """None if there is no claim, or if it does not expire."""
    created_at: str | None
    closed_at: str | None
    close_reason: str | None
    extra: Mapping[str, Any]
    """Imported fields that Terret does not know."""

    @property
    def held(self) -> bool:
        """Whether it is under a claim that does not expire, as a run's."""
        return self.claimed_by is not None and self.claim_expires_at is None

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "title": self.title,
            "status": self.status,
            "priority": self.priority,
            "ready": self.ready,
            "description": self.description,
            "notes": self.notes,
            "blockers": list(self.blockers),
            "parents": list(self.parents),
            "waitsFor": list(self.waits_for),
            "deferUntil": self.defer_until,
            "doneWhen": self.done_when,
            "files": list(self.files),
            "decisions": list(self.decisions),
            "claimedBy": self.claimed_by,
            "claimExpiresAt": self.claim_expires_at,
            "createdAt": self.created_at,
            "closedAt": self.closed_at,
            "closeReason": self.close_reason,
            "extra": dict(self.extra),
        }
