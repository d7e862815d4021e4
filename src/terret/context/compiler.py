"""Compiling a context into a bundle."""

import contextlib
import importlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from terret.base.errors import TerretError
from terret.base.git import Repository
from terret.context.budget import estimate_tokens, fit
from terret.context.catalogue import find_context
from terret.context.codebase import Codebase
from terret.context.definitions import Definition, Output
from terret.context.gathering import Gathering, Inputs, Spot
from terret.context.index import DamagedIndexError, clear_index, open_index
from terret.context.listing import Hide
from terret.context.rendering import Format, Omission, Why, render, sections_json
from terret.context.sections import Section

_LONGEST_QUERY = 8000
_SHARED_MODULES = {"build-summary": "job_summary:collect_build", "test-summary": "job_summary:collect_tests"}


@dataclass(frozen=True)
class Bundle:
    name: str
    version: int
    text: str
    files: dict[str, str]
    """For each file that the text is about, the reason. Best first."""
    omitted: tuple[Omission, ...]
    sections: tuple[Section, ...]
    """What the text was made from, after the budget's cuts."""

    @property
    def estimated_tokens(self) -> int:
        return estimate_tokens(self.text)

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": self.version,
            "text": self.text,
            "estimatedTokens": self.estimated_tokens,
            "files": [{"path": path, "reason": reason} for path, reason in self.files.items()],
            "omitted": [{"what": entry.what, "reason": entry.reason, "count": entry.count} for entry in self.omitted],
            "data": sections_json(self.sections),
        }


def compile_context(
    repository: Repository,
    name: str,
    *,
    query: str | None = None,
    paths: Sequence[str] = (),
    task: str | None = None,
    base: str | None = None,
    budget: int | None = None,
    format: Format = "markdown",
    hide: Hide | None = None,
) -> Bundle:
    """The same repository and inputs give the same bundle, of at most `budget` tokens. Raises TerretError.

    A path is absolute or from the root, and may end in `:LINE`. This counts no use: see `stats.record_use`.
    """
    if budget is not None and budget < 1:
        raise TerretError("bad-budget", "The budget must be at least one token.", "Pass a number such as 2000.")
    if format not in ("markdown", "xml"):
        raise TerretError("bad-format", f"There is no format {format!r}.", "Use markdown or xml.")
    definition = find_context(repository, name)
    inputs = _inputs(repository, definition, query or "", paths, task, base)
    sections, skipped = _collect(repository, definition, inputs, hide)
    fitted = fit(
        sections,
        [output.share for output in definition.output],
        budget or definition.limits["maxTokens"],
        format,
        skipped,
        lambda kept, omitted: render(definition, kept, omitted, inputs.query, format),
    )
    files: dict[str, str] = {}
    for section in fitted.sections:
        for item in section.items:
            if item.path and item.reason:
                files.setdefault(item.path, item.reason)
    return Bundle(name, definition.version, fitted.text, files, tuple(fitted.omitted), tuple(fitted.sections))


def _inputs(
    repository: Repository, definition: Definition, query: str, paths: Sequence[str], task: str | None, base: str | None
) -> Inputs:
    if task:
        from terret.context.collectors.task_state import read_task

        found = read_task(repository, task)
        query = "\n".join(filter(None, [query, found.title, *found.files, found.description]))
    query = query[:_LONGEST_QUERY].replace("\0", " ").encode(errors="replace").decode().strip()
    given = {"query": query or paths, "path": paths, "task": task, "base": base}
    for name, need in definition.inputs.items():
        if need == "required" and not given[name]:
            options = "--query, --task or --path" if name == "query" else f"--{name}"
            raise TerretError("missing-input", f"The context {definition.name} needs a {name}.", f"Pass {options}.")
    return Inputs(query, tuple(_spot(repository, path) for path in paths), task, base)


def _spot(repository: Repository, given: str) -> Spot:
    root, name, line = repository.root, given, None
    if not os.path.lexists(root / given) and (match := re.fullmatch(r"(.+?):([1-9]\d{0,8})(:\d+)?", given)):
        name, line = match[1], int(match[2])
    if not os.path.lexists(root / name):
        raise TerretError("missing-file", f"{given} does not exist.", "Name a file or a folder of this repository.")
    path = os.path.relpath(os.path.realpath(root / name), root)
    if path.partition("/")[0] == "..":
        raise TerretError("outside-repository", f"{given} is outside the repository.", "Name a path inside it.")
    return Spot("" if path == "." else path, line, "named by you")


def _collect(
    repository: Repository, definition: Definition, inputs: Inputs, hide: Hide | None
) -> tuple[list[Section], list[Omission]]:
    done: dict[str, Section] = {}
    # A damaged index is rebuilt. If that fails too, as on a full disk, the last try needs no disk.
    for in_memory in (False, False, True):
        try:
            with contextlib.closing(open_index(repository, in_memory=in_memory)) as database:
                gathering = Gathering(repository, definition, inputs, Codebase(repository.root, database, hide))
                for output in definition.output:
                    if not (output.command and output.name in done):
                        done[output.name] = _run(gathering, output)
                return list(done.values()), _skipped(gathering.codebase)
        except DamagedIndexError:
            if in_memory:
                raise
            clear_index(repository)
    raise AssertionError("the last try returns or raises")


def _run(gathering: Gathering, output: Output) -> Section:
    if output.command:
        from terret.context.collectors.own_command import collect

        section = collect(gathering, output.name, output.command)
    else:
        module, _, function = _SHARED_MODULES.get(output.name, f"{output.name}:collect").partition(":")
        collectors = importlib.import_module(f"terret.context.collectors.{module.replace('-', '_')}")
        section = getattr(collectors, function)(gathering)
    return replace(section, items=[item.cleaned() for item in section.items])


def _skipped(codebase: Codebase) -> list[Omission]:
    reasons: Counter[Why] = Counter(codebase.skipped.values())
    reasons["unparsed"] = len(codebase.unparsed)
    return [Omission("files", reason, count) for reason, count in sorted(reasons.items()) if count]
