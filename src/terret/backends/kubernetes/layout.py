"""Where a launch's mounts lie in a pod's volumes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from terret.backends.kubernetes.inside.wire import SCRATCH
from terret.backends.sandbox import Mount
from terret.base.files import crosses_link

KEPT = "kept"
_TMP = Path("/tmp")


@dataclass(frozen=True)
class View:
    source: Path | None
    """None for a second view of what another one brings."""
    target: Path
    volume: str
    name: str
    """Its path within the volume."""
    read_only: bool
    returns: bool
    """Whether what changes in it is written back to its source."""


def lay_out(mounts: Sequence[Mount], kept: Mapping[Path, str]) -> list[View]:
    """Outer ones first. `kept` gives, by target, the folders of a claim that outlast the pod."""
    views: list[View] = []
    by_target = {mount.target: mount for mount in mounts if mount.mode not in ("hide", "cache")}
    for mount in sorted(by_target.values(), key=lambda mount: len(mount.target.parts)):
        if mount.mode == "link" or not mount.source.exists() or _behind_link(mount.target, views):
            continue
        volume, name = (KEPT, kept[mount.target]) if mount.target in kept else (SCRATCH, str(len(views)))
        returns = mount.mode == "write" and mount.target != _TMP and mount.source.is_dir()
        views.append(View(mount.source, mount.target, volume, name, mount.mode == "read", returns))
    # The root is read-only, so a second mount stands in for a link.
    links = [mount for mount in by_target.values() if mount.mode == "link" and not _behind_link(mount.target, views)]
    views += [
        replace(view, source=None, target=link.target, returns=False)
        for link in links
        for view in views
        if view.target == link.source
    ]
    return sorted(views, key=lambda view: len(view.target.parts))


def mount_points(views: Sequence[View]) -> list[tuple[str, bool]]:
    """Those within other views, by their path under the volumes, and whether each is a folder.

    The container runtime would make them as root, or not at all in what is read-only.
    """
    points = []
    for number, view in enumerate(views):
        if outer := _around(view.target, views[:number]):
            path = Path(outer.volume, outer.name, view.target.relative_to(outer.target))
            points.append((str(path), view.source is None or view.source.is_dir()))
    return points


def _around(target: Path, views: Sequence[View]) -> View | None:
    return next((view for view in reversed(views) if target.is_relative_to(view.target)), None)


def _behind_link(target: Path, views: Sequence[View]) -> bool:
    outer = _around(target, views)
    return bool(outer and outer.source and crosses_link(outer.source, target.relative_to(outer.target)))
