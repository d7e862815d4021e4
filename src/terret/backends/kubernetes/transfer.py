"""Sending a launch's folders to its pod, and taking back what changed. Nothing that comes back is trusted."""

import os
from collections.abc import Sequence
from pathlib import Path

from terret.backends.kubernetes.inside import trees
from terret.backends.kubernetes.inside.wire import Channel
from terret.backends.kubernetes.layout import KEPT, View, mount_points
from terret.backends.snapshot import PLAIN_GIT, join_paths
from terret.base.git import git


def send_folders(channel: Channel, views: Sequence[View]) -> None:
    sources = [(view, view.source) for view in views if view.source]
    folders = [
        {
            "path": f"{view.volume}/{view.name}",
            "file": not source.is_dir(),
            "kept": view.volume == KEPT,
            "returns": view.returns,
            "gitConfig": config.read_text() if view.returns and (config := source / ".git/config").is_file() else "",
        }
        for view, source in sources
    ]
    channel.send({"folders": folders, "points": mount_points(views)})
    filled = channel.receive().get("filled")
    for number, (view, source) in enumerate(sources):
        if isinstance(filled, list) and any(filled[number : number + 1]):
            channel.send({"paths": [path for path, _ in trees.scan(str(source), trees.GIT)]})
        elif source.is_dir():
            trees.send_entries(channel, str(source), trees.scan(str(source)))
        else:
            trees.send_file(channel, view.name, os.path.realpath(source))
            channel.send({})


def take_changes(channel: Channel, views: Sequence[View]) -> list[View]:
    """Writes them to the views' sources, and returns the views whose changes were too large to take."""
    too_large = []
    for number, view in enumerate(view for view in views if view.returns):
        assert view.source is not None
        channel.send({"collect": number})
        if (answer := channel.receive()).get("fits") is not True:
            too_large.append(view)
            continue
        files = trees.receive_entries(channel, str(view.source), trusted=False)
        if isinstance(tracked := answer.get("tracked"), list):
            _track(view.source, sorted(set(files).intersection(map(str, tracked))))
    return too_large


def _track(copy: Path, paths: Sequence[str]) -> None:
    """The patch holds ignored files that the agent added by force. This `.git` is Terret's: the pod's stays there."""
    if paths and (copy / trees.GIT).is_dir():
        options = ("--add", "--replace", "--info-only", "-z", "--stdin")
        env = PLAIN_GIT | {"GIT_DIR": trees.GIT, "GIT_WORK_TREE": "."}
        git(copy, "update-index", *options, stdin=join_paths(paths), env=env, check=False)
