"""Which of a patch's changes the user must confirm, in the repository as it is now."""

import contextlib
import os
from pathlib import Path

from terret.backends.patch import Change, sensitivity
from terret.base.errors import TerretError
from terret.base.git import git, git_line, split_paths
from terret.runs.receipt import SensitiveChange


def sensitive_changes(root: Path, changes: list[Change]) -> list[SensitiveChange]:
    aliases = _aliases(root) if changes else []
    found = []
    for change in changes:
        path = f"{change.path}/"
        others = [f"{alias}/{path[len(real) :]}"[:-1] for real, alias in aliases if path.startswith(real)]
        reasons = ["symbolic link" if change.is_link else None, *map(sensitivity, [change.path, *others])]
        if reason := next(filter(None, reasons), None):
            found.append(SensitiveChange(path=change.path, reason=reason))
    return found


def _aliases(root: Path) -> list[tuple[str, str]]:
    """Pairs of a real path, with a final slash, and a name that it also goes by: as a link's target, or as a hook."""
    names: list[tuple[Path, str]] = []
    with contextlib.suppress(TerretError, OSError):
        entries = split_paths(git(root, "ls-files", "-z", "--stage"))
        links = [entry.partition("\t")[2] for entry in entries if entry.startswith("120000")]
        names += [(root / link, link) for link in links]
        hooks = root / git_line(root, "rev-parse", "--git-path", "hooks")
        names += [(hooks, ".githooks"), *((hook, f".githooks/{hook.name}") for hook in hooks.iterdir())]
    return [(f"{os.path.relpath(os.path.realpath(path), root)}/", name) for path, name in names]
