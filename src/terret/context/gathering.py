"""What the collectors of one bundle share. Each part is worked out once, and only if some collector asks."""

import posixpath
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from terret.base.git import Repository
from terret.context.codebase import Codebase, outline_of
from terret.context.definitions import Definition
from terret.context.ranking import Search, rank_central

if TYPE_CHECKING:
    from terret.context.changes import Changes
    from terret.context.graph import Graph
    from terret.jobs.store import Job


@dataclass(frozen=True)
class Spot:
    """A place that the user, or an error, points at."""

    path: str
    line: int | None
    reason: str


@dataclass(frozen=True)
class Inputs:
    query: str
    """With the task's own text, if there is a task."""
    paths: tuple[Spot, ...]
    """Files or folders, from the root. The root itself is the empty path."""
    task: str | None
    base: str | None


class Gathering:
    def __init__(self, repository: Repository, definition: Definition, inputs: Inputs, codebase: Codebase) -> None:
        self.repository = repository
        self.definition = definition
        self.limits = definition.limits
        self.inputs = inputs
        self.codebase = codebase

    def is_named(self, path: str) -> bool:
        return any(path == spot.path or path.startswith(f"{spot.path}/".lstrip("/")) for spot in self.inputs.paths)

    @cached_property
    def failed_jobs(self) -> "dict[str, Job | None]":
        """By the name of each job collector that the context has."""
        names = {output.name for output in self.definition.output} & {"build-summary", "test-summary"}
        if not names:
            return {}
        from terret.jobs.store import latest_failed_build, latest_failed_tests

        finders = {"build-summary": latest_failed_build, "test-summary": latest_failed_tests}
        return {name: finders[name](self.repository.root) for name in sorted(names)}

    def locate(self, job: "Job", file: str | None) -> str | None:
        """The file that a job's log names, if it is one of ours. Go and Java logs give only the end of a path."""
        if not file:
            return None
        path = posixpath.relpath(posixpath.join(job.folder, file), self.repository.root)
        if path in self.codebase.files:
            return path
        alike = [other for other in self.codebase.files if other.endswith(f"/{file}")]
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def spots(self) -> list[Spot]:
        spots = [spot for spot in self.inputs.paths if spot.path in self.codebase.files]
        for job in self.failed_jobs.values():
            if job and job.summary:
                places = [(test.file, test.line, "a test fails here") for test in job.summary.failed_tests]
                places += [(error.file, error.line, "has an error") for error in job.summary.errors]
                shown = places[: self.limits["maxErrors"]]
                spots += [Spot(path, line, why) for file, line, why in shown if (path := self.locate(job, file))]
        return spots

    @cached_property
    def search(self) -> Search | None:
        tests = [test for job in self.failed_jobs.values() if job and job.summary for test in job.summary.failed_tests]
        query = self.inputs.query or " ".join(f"{test.name} {test.message}" for test in tests[:3])
        return Search(self.codebase, query) if query else None

    @cached_property
    def matches(self) -> list[str]:
        """Best first: the files pointed at, then those in the folders named, then the rest."""
        if self.search:
            ranked = self.search.rank()
        elif self.failed_jobs:
            ranked = []
        else:
            sources = [path for path, file in self.codebase.files.items() if file.role == "source"]
            ranked = rank_central(self.codebase, self.graph.imports(sources))
        if not self.inputs.paths:
            return list(dict.fromkeys([*(spot.path for spot in self.spots), *ranked]))
        named = [path for path in (*ranked, *self.codebase.files) if self.is_named(path)]
        likely = [path for path in ranked if self.is_named(path)] + ranked if self.search else []
        return list(dict.fromkeys([*(spot.path for spot in self.spots), *likely, *named]))

    def reason(self, path: str) -> str:
        """Why `path` is among the matches."""
        if spot := next((spot for spot in self.spots if spot.path == path), None):
            return spot.reason
        if self.search and (reason := self.search.reason(path)):
            return reason
        return "in a folder that you named" if self.is_named(path) else "among the main files"

    @cached_property
    def changes(self) -> "Changes":
        """Only those under the paths named, if any are."""
        from terret.context.changes import find_changes

        changes = find_changes(self.codebase, self.inputs.base)
        if not self.inputs.paths:
            return changes
        return replace(changes, files=[change for change in changes.files if self.is_named(change.path)], hidden=0)

    @cached_property
    def graph(self) -> "Graph":
        from terret.context.graph import Graph

        return Graph(self.codebase, {})

    @cached_property
    def graph_of_changes(self) -> "Graph":
        from terret.context.changes import old_text
        from terret.context.graph import Graph

        gone = [change for change in self.changes.files if change.status in ("deleted", "renamed")]
        root, base = self.repository.root, self.changes.base
        shown = gone[: self.limits["maxFiles"]]
        return Graph(self.codebase, {c.old_path: outline_of(c.old_path, old_text(root, base, c)) for c in shown})
