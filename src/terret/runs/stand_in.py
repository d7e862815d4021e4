"""What makes a run a trial: its repository is a throwaway one, which stands in for the user's project."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from terret.backends.dependencies import Dependency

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
