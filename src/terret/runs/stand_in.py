"""What makes a run a trial: its repository is a throwaway one, which stands in for the user's project."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from terret.backends.dependencies import Dependency
from terret.backends.workspace import Workspace

if TYPE_CHECKING:
    from terret.language.revision import Revision


@dataclass(frozen=True, kw_only=True)
class StandIn:
    root: Path
    """The project's folder. The copy appears at this path, under the project's settings and approvals."""
    dependencies: tuple[Dependency, ...]
    """All that the sandbox sees of the real `root`."""
    revision: "Revision | None" = None
    """The harness, frozen once for all trials. Delivery checks its locks again."""
    without: tuple[str, ...] = ()
    """Skills that no lock may bring in."""
    max_requests: int | None = None

    def place(self, workspace: Workspace) -> Workspace:
        """Stores the throwaway repository's workspace as the project's."""
        placed = replace(workspace, root=self.root, dependencies=self.dependencies)
        placed.save()
        return placed


def without_skills(revision: "Revision", names: Collection[str]) -> "Revision":
    return replace(
        revision,
        roles=tuple(replace(r, skills=tuple(s for s in r.skills if s not in names)) for r in revision.roles),
        skills=tuple(skill for skill in revision.skills if skill.name not in names),
        source_locks=tuple(lock for lock in revision.source_locks if lock.skill not in names),
    )
