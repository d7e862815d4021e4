"""Reading and checking the user's `sandbox.*` settings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from terret.backends.sandbox import Limits
from terret.base.errors import TerretError
from terret.base.locations import terret_home
from terret.base.state import STATE_FOLDER


@dataclass(frozen=True)
class SandboxSettings:
    include: tuple[Path, ...] = ()
    """Further paths that are visible, read-only."""
    limits: Limits = field(default_factory=Limits)


def sandbox_settings(settings: Mapping[str, Any], root: Path) -> SandboxSettings:
    return SandboxSettings(_resolve_includes(settings.get("sandbox.include", []), root), sandbox_limits(settings))


def sandbox_limits(settings: Mapping[str, Any]) -> Limits:
    return Limits(settings.get("sandbox.memory"), settings.get("sandbox.processes", Limits.processes))


def _resolve_includes(names: Sequence[str], root: Path) -> tuple[Path, ...]:
    """The paths of the setting `sandbox.include` that exist. A relative one is taken from the repository's root."""
    paths = []
    for name in names:
        path = Path(os.path.normpath(root / os.path.expanduser(name)))
        if not path.exists():
            continue
        real = path.resolve()
        too_wide = any(place.is_relative_to(real) for place in (root, Path.home().resolve(), terret_home()))
        private = any(real.is_relative_to(place) for place in (root / STATE_FOLDER, root / ".git", terret_home()))
        # A clone decides what its own paths are: `.env` may be a link to anything.
        if too_wide or private or (path.is_relative_to(root) and not real.is_relative_to(root)):
            raise TerretError(
                "bad-setting",
                f"sandbox.include names {name}, which would show the agent {real}.",
                "Name a narrower path, and the target rather than a link: `terret config set sandbox.include PATH...`.",
            )
        paths.append(path)
    return tuple(paths)
