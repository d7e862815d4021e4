"""What this machine can do for a run, and how to mend what it cannot."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from terret.backends.support import overlays_work, working_bubblewrap
from terret.base.errors import TerretError
from terret.base.files import remove_tree
from terret.base.git import find_project, git_line
from terret.base.locations import home_folder
from terret.base.settings import load_settings
from terret.gateway.models import resolve_model
from terret.runs.manage import list_runs
from terret.runtimes.catalogue import CATALOGUE
from terret.runtimes.entry import Entry
from terret.runtimes.installation import find_node, inspect_runtime

_OLDEST_GIT = (2, 31)
Status = Literal["ok", "warning", "error"]


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    message: str
    next: str | None = None


_Result = tuple[Status, str] | tuple[Status, str, str]


def examine(folder: Path) -> Iterator[Finding]:
    checks: dict[str, Callable[[], _Result]] = {
        "git": partial(_git, folder),
        "home": _home,
        "sandbox": _sandbox,
        "model": partial(_model, folder),
        **{f"runtime {name}": partial(_runtime, entry) for name, entry in CATALOGUE.items()},
    }
    for name, check in checks.items():
        try:
            yield Finding(name, *check())
        except TerretError as error:
            yield Finding(name, "error", error.message, error.next)
        except OSError as error:
            yield Finding(name, "error", str(error), "Check the permissions, or set TERRET_HOME to another folder.")


def _git(folder: Path) -> _Result:
    version = git_line(folder, "version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        return "error", f"{version} is too old.", "Install git 2.31 or later."
    return "ok", version


def _home() -> _Result:
    list_runs(None, 1)
    return "ok", str(home_folder())


def _sandbox() -> _Result:
    bwrap = working_bubblewrap()
    scratch = Path(tempfile.mkdtemp(dir=home_folder()))
    try:
        if overlays_work(bwrap, scratch):
            return "ok", f"{bwrap}, with overlays"
    finally:
        remove_tree(scratch)
    return (
        "warning",
        f"{bwrap} works, but without overlays: each run copies node_modules and starts without build caches.",
        "For faster starts, install bubblewrap 0.11 or later.",
    )


def _model(folder: Path) -> _Result:
    spec = load_settings(find_project(folder)).get("model")
    if not isinstance(spec, str):
        return "warning", "No default model is set.", "Run `terret config set model PROVIDER:NAME`."
    return "ok", f"{resolve_model(spec, os.environ, folder).spec} (not called)"


def _runtime(entry: Entry) -> _Result:
    runtime = inspect_runtime(entry)
    if runtime.problem is None:
        return "ok", f"{entry.title} is ready"
    advice = f"Run `terret runtime add {entry.name}`."
    try:
        find_node(entry.package.min_node if entry.package else 0)
    except TerretError as error:
        advice = f"{error.message} {error.next} Then run `terret runtime add {entry.name}`."
    return "warning", f"{entry.title} {runtime.problem}.", advice
