"""Reading a suite of tasks, and the graders that suites and manifests name."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import TerretError
from terret.experiments.command_grader import FAIL_CODES, TIMEOUT_SECONDS, CommandGrader
from terret.experiments.files import Files, commit_id, read_commit, read_project
from terret.experiments.formats import (
    CommandForm,
    ReadmeContract,
    ReadmeForm,
    SuiteFile,
    SuiteTask,
    folder_inside,
    inside,
    read_document,
    relative,
    validate,
)
from terret.experiments.grading import Grader
from terret.experiments.tasks import Task, commit_task, fixture_task
from terret.experiments.working_tree import root_around
from terret.hub.layout import is_within


@dataclass(frozen=True)
class Suite:
    tasks: tuple[Task, ...]
    timeout: float | None
    repository: Path | None
    """The one around the suite's file, or else around the working folder."""
    private: tuple[Path, ...]
    """The suite's own files and folders, which are no part of the repository's agent files."""


def load_suite(file: Path, folder: Path) -> Suite:
    form = validate(SuiteFile, read_document(file), file)
    if repeated := [id for id, count in Counter(task.id for task in form.tasks).items() if count > 1]:
        raise TerretError("bad-manifest", f"{file} has several tasks called {repeated[0]}.", "Give each its own id.")
    root = root_around(file.parent) or root_around(folder)
    tasks = []
    for task in form.tasks:
        try:
            tasks.append(_task(task, file, root))
        except TerretError as error:
            raise TerretError(error.code, f"Task {task.id} of {file}: {error.message}", error.next) from None
    secret = [file.resolve(), *(path for task in form.tasks for path in grader_paths(task.grader, file))]
    fixtures = [task.root for task in tasks if not isinstance(task.start, str)]
    refuse_visible(secret, fixtures)
    return Suite(tuple(tasks), form.timeout, root, (*secret, *fixtures))


def _task(form: SuiteTask, file: Path, root: Path | None) -> Task:
    expected = tuple(relative(path, "expectedFiles") for path in form.expected_files)
    if form.fixture and not form.commit and not form.solution:
        fixture = folder_inside(file, form.fixture, "fixture")
        return fixture_task(form.id, form.prompt, fixture, load_grader(form.grader, file), expected)
    if form.fixture or not form.commit:
        message = "It needs either a fixture, or a commit with an optional solution."
        raise TerretError("bad-manifest", message, "Give it one of the two.")
    if root is None:
        raise TerretError("not-a-repository", "It names a commit, and no repository is here.", "Go to its repository.")
    grader = load_grader(form.grader, file, (root, commit_id(root, form.solution)) if form.solution else None)
    return commit_task(form.id, form.prompt, root, form.commit, grader, form.solution, expected)


def load_grader(form: ReadmeForm | CommandForm, file: Path, solution: tuple[Path, str] | None = None) -> Grader:
    if isinstance(form, ReadmeForm):
        from terret.experiments.readme_grader import ReadmeGrader

        contract = inside(file, form.contract, "grader.contract")
        return ReadmeGrader(validate(ReadmeContract, read_document(contract), contract))
    hidden = read_project(folder_inside(file, form.files, "grader.files"))[0] if form.files else {}
    return CommandGrader(
        form.command,
        {**_from_solution(form.from_solution, solution), **hidden},
        tuple(form.protected),
        form.scored,
        FAIL_CODES if form.fail_codes is None else tuple(form.fail_codes),
        form.timeout or TIMEOUT_SECONDS,
    )


def _from_solution(written: list[str], solution: tuple[Path, str] | None) -> Files:
    if not written:
        return {}
    if solution is None:
        raise TerretError("bad-manifest", "grader.fromSolution needs a solution commit.", "Use grader.files.")
    places = [relative(path, "grader.fromSolution") for path in written]
    files = read_commit(*solution, lambda path: any(is_within(path, place) for place in places))
    if missing := [place for place in places if not any(is_within(path, place) for path in files)]:
        raise TerretError("missing-file", f"The solution has no {missing[0]}.", "Correct grader.fromSolution.")
    return files


def grader_paths(form: ReadmeForm | CommandForm, file: Path) -> list[Path]:
    written = form.contract if isinstance(form, ReadmeForm) else form.files
    return [inside(file, written, "grader")] if written else []


def refuse_visible(secret: Iterable[Path], fixtures: Iterable[Path]) -> None:
    shown = set(fixtures)
    for path in secret:
        if fixture := next((place for place in (path, *path.parents) if place in shown), None):
            message = f"{path} is in the fixture {fixture}, where the agent would see it."
            raise TerretError("bad-manifest", message, "Give the fixture a folder of its own.")
