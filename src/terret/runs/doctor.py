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
from terret.browser.chromium import require_chromium
from terret.control.registry import find_runtime, runtime_names
from terret.gateway.models import require_key, resolve_model
from terret.runs.manage import list_runs
from terret.runtimes.catalogue import CATALOGUE
from terret.runtimes.entry import NodePackage
from terret.runtimes.packages import find_node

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
        "browser": _browser,
        "model": partial(_model, folder),
        **{f"runtime {name}": partial(_runtime, name) for name in _runtime_names()},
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
    runtime_names()
    return "ok", str(home_folder())


def _sandbox() -> _Result:
    bwrap = working_bubblewrap()
    scratch = Path(tempfile.mkdtemp(dir=home_folder("scratch")))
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


def _browser() -> _Result:
    try:
        return "ok", f"{require_chromium()} (not started)"
    except TerretError as error:
        return "warning", f"{error.message} All but the browser works.", error.next


def _model(folder: Path) -> _Result:
    spec = load_settings(find_project(folder)).get("model")
    if not isinstance(spec, str):
        return "warning", "No default model is set.", "Run `terret config set model PROVIDER:NAME`."
    model = resolve_model(spec, os.environ, folder)
    try:
        require_key(model)
    except TerretError as error:  # a runtime on a subscription needs none
        return "warning", error.message, error.next
    return "ok", f"{model.spec} (not called)"


def _runtime(name: str) -> _Result:
    runtime = find_runtime(name)
    title, package, advice = runtime.entry.title, runtime.entry.package, runtime.advice
    if runtime.problem is None:
        if runtime.conformance == "non-conformant":
            return "warning", f"{title} is approved, but not conformant.", f"See `terret runtime check {name}`."
        return "ok", f"{title} is ready"
    try:
        if isinstance(package, NodePackage):
            find_node(package.min_node)
    except TerretError as error:
        advice = f"{error.message} {error.next} Then run `terret runtime add {name}`."
    return "warning", f"{title} {runtime.problem}.", advice


def _runtime_names() -> list[str]:
    """A home that cannot be read has its own finding."""
    try:
        return runtime_names()
    except (TerretError, OSError):
        return list(CATALOGUE)
