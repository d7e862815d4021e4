"""What a trial is made of: a task, a variant and limits."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from terret.backends.dependencies import Dependency, find_dependencies
from terret.backends.listing import list_repository
from terret.base.git import find_repository
from terret.experiments.files import Files, commit_id, digest_files, read_commit, read_project
from terret.experiments.grading import Grader
from terret.experiments.guidance import is_agent_file, leave_out
from terret.experiments.later_work import without_later_work
from terret.language.revision import Revision


@dataclass(frozen=True, kw_only=True)
class Variant:
    runtime: str | None = None
    model: str | None = None
    """A script's path is absolute."""
    harness: Path | None = None
    revision: Revision | None = None
    """That of `harness`, whose folder is the source root."""
    guidance: Files | None = None
    """These replace a commit's own agent files, and fill in for those that a fixture lacks."""
    without: tuple[str, ...] = ()
    """Skills and files to leave out."""
    system_prompt: str = ""

    def identity(self) -> dict[str, Any]:
        return {
            "runtime": self.runtime,
            "model": self.model,
            "harness": self.revision and self.revision.harness,
            "revision": self.revision and self.revision.id,
            "agentFiles": None if self.guidance is None else digest_files(self.guidance),
            "without": list(self.without),
            "systemPrompt": self.system_prompt,
        }


@dataclass(frozen=True, kw_only=True)
class Limits:
    """For one trial."""

    timeout: float | None = None
    tools: tuple[str, ...] | None = None
    max_turns: int | None = None
    max_cost: float | None = None
    max_tokens: int | None = None

    @property
    def exhausted(self) -> bool:
        return any(left is not None and left <= 0 for left in (self.max_cost, self.max_tokens))


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    prompt: str
    root: Path
    """The fixture or the repository. A trial's copy appears at this path."""
    start: Files | str
    """The files that the agent starts from, or the id of the commit that holds them."""
    grader: Grader
    dependencies: tuple[Dependency, ...] = ()
    solution: str | None = None
    """A commit that the grader must pass."""
    expected_files: tuple[str, ...] = ()
    """Patterns for all that may change. Empty means anything."""

    def files(self, variant: Variant | None = None) -> Files:
        files = read_commit(self.root, self.start) if isinstance(self.start, str) else self.start
        if variant and variant.guidance is not None:
            if isinstance(self.start, str):
                files = {**{path: file for path, file in files.items() if not is_agent_file(path)}, **variant.guidance}
            else:
                files = {**variant.guidance, **files}
        return leave_out(files, variant.without) if variant else files

    def identity(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "prompt": self.prompt,
            "start": self.start if isinstance(self.start, str) else digest_files(self.start),
            "grader": self.grader.identity(),
            "solution": self.solution,
            "expectedFiles": self.expected_files,
        }


def fixture_task(id: str, prompt: str, folder: Path, grader: Grader, expected_files: tuple[str, ...] = ()) -> Task:
    files, dependencies = read_project(folder := folder.resolve())
    return Task(
        id=id,
        prompt=prompt,
        root=folder,
        start=files,
        grader=grader,
        dependencies=dependencies,
        expected_files=expected_files,
    )


def commit_task(
    id: str,
    prompt: str,
    root: Path,
    commit: str,
    grader: Grader,
    solution: str | None = None,
    expected_files: tuple[str, ...] = (),
) -> Task:
    """It runs with the dependencies that are installed in `root` now."""
    return Task(
        id=id,
        prompt=prompt,
        root=root,
        start=commit_id(root, commit),
        grader=grader,
        dependencies=_installed(root),
        solution=solution and commit_id(root, solution),
        expected_files=expected_files,
    )


@cache
def _installed(root: Path) -> tuple[Dependency, ...]:
    return without_later_work(root, find_dependencies(root, list_repository(find_repository(root)), Path()))
