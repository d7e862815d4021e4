"""A loaded suite, and the files that each of its cases starts from."""

import os
from dataclasses import dataclass
from pathlib import Path

from terret.backends.dependencies import Dependency
from terret.base.digests import digest_json
from terret.base.errors import TerretError
from terret.experiments.evals.cases import Case, load_cases
from terret.experiments.evals.forms import EvalFile, References, bad_suite
from terret.experiments.files import Files, digest_files, read_project
from terret.experiments.formats import folder_inside, read_document, validate
from terret.experiments.guidance import is_agent_file, read_guidance
from terret.experiments.suite import refuse_visible
from terret.experiments.tasks import Task
from terret.experiments.working_tree import Project, read_working_tree, root_around
from terret.hub.layout import is_within
from terret.skills.folder import SKILL_ENTRY_FILE


@dataclass(frozen=True)
class EvalSuite:
    cases: list[Case]
    project: Project
    """The repository around the suite, less `private`. If every case has a fixture, just its agent files."""
    private: tuple[str, ...]
    """The suite's own files, which no agent sees."""
    fixtures: dict[Path, tuple[Files, tuple[Dependency, ...]]]
    guidance: frozenset[str]
    skills: tuple[str, ...]
    """Further folders of the project, which are installed as skills."""
    timeout: float | None
    warnings: tuple[str, ...]

    def task(self, case: Case, files: Files) -> Task:
        """`files` are the project's, or a changed version of them."""
        root, dependencies = self.project.root, self.project.dependencies
        installed = {
            f".agents/skills/{(root / folder).name}/{os.path.relpath(path, folder or '.')}": file
            for folder in self.skills
            for path, file in files.items()
            if is_within(path, folder)
        }
        if case.fixture:
            root, (own, dependencies) = case.fixture, self.fixtures[case.fixture]
            guidance = {path: file for path, file in files.items() if path in self.guidance or is_agent_file(path)}
            files = {**guidance, **own}
        start = {**files, **installed}
        return Task(
            id=case.name, prompt=case.prompt, root=root, start=start, grader=case.assertions, dependencies=dependencies
        )

    def identity(self) -> str:
        cases = [[case.prompt, case.assertions.identity(), str(case.fixture)] for case in self.cases]
        return digest_json([cases, [digest_files(files) for files, _ in self.fixtures.values()], self.skills])


def load_eval(file: Path) -> EvalSuite:
    file = file.parent.resolve() / file.name
    references = References(file, {file, file.resolve()})
    try:
        form = validate(EvalFile, read_document(file), file)
        cases = load_cases(form, references)
    except TerretError as error:
        raise bad_suite(error.message) if error.code == "bad-manifest" else error from None
    fixtures = list(dict.fromkeys(case.fixture for case in cases if case.fixture))
    refuse_visible(references.seen, fixtures)
    root = root_around(file.parent)
    private = tuple(os.path.relpath(path, root or file.parent) for path in (*references.seen, *fixtures))
    skills = tuple(_skill_folder(file, written, root or file.parent) for written in form.skills)
    guidance = frozenset(read_guidance(root) if root else ())
    whole = any(case.fixture is None for case in cases)

    def wanted(path: str) -> bool:
        needed = whole or path in guidance or is_agent_file(path) or any(is_within(path, skill) for skill in skills)
        return needed and not any(is_within(path, place) for place in private)

    unused = ["`providers` is not read. The model is that of --model, or the setting."] if form.providers else []
    return EvalSuite(
        cases,
        read_working_tree(file.parent, wanted),
        private,
        {fixture: read_project(fixture) for fixture in fixtures},
        guidance,
        skills,
        form.timeout,
        tuple(unused),
    )


def _skill_folder(file: Path, written: str, root: Path) -> str:
    if not ((folder := folder_inside(file, written, "skills")) / SKILL_ENTRY_FILE).is_file():
        raise bad_suite(f"skills: {written} has no {SKILL_ENTRY_FILE}.", "Name each skill's own folder.")
    return "" if folder == root else folder.relative_to(root).as_posix()
