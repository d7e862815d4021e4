"""The change that is to be reviewed: the working tree against a base, or a run's unapplied patch."""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from terret.backends.workspace import load_workspace
from terret.base.errors import TerretError
from terret.base.fences import fence
from terret.base.files import crosses_link
from terret.base.git import Repository, find_repository, git, git_line
from terret.context.compiler import compile_context
from terret.context.rendering import render_section
from terret.context.sections import Section
from terret.reviews.diff.authorship import Authorship, authors_of, trace_authors
from terret.reviews.diff.change import FileChange, Versions, changed_submodules
from terret.reviews.falsify.bench import Bench, open_bench
from terret.reviews.falsify.check import find_base
from terret.runs.briefing import harness_files
from terret.runs.manage import find_run, patch_of
from terret.runs.store import Run

_CONTEXT = "change-review"
_IMPACT = "dependency-impact"
_MAX_CONTEXT_PATHS = 20


@dataclass(frozen=True)
class Subject:
    repository: Repository
    folder: Path
    bench: Bench
    versions: Versions
    old: str
    new: str
    changes: list[FileChange]
    authorship: Authorship
    purpose: str
    base: str | None = None
    """The commit. None for a run, and before the first commit."""
    run: Run | None = None

    def context(self, paths: Sequence[str], budget: int) -> str:
        """The bundle, but for its shortened diff. Raises TerretError.

        It is made from the user's own files, which hold neither a run's changes nor a fix.
        """
        root = self.repository.root
        present = [path for path in paths if not crosses_link(root, path) and (root / path).is_file()]
        named, hide = present[:_MAX_CONTEXT_PATHS], partial(harness_files, ())
        compiled = partial(compile_context, self.repository, budget=budget, hide=hide)
        skipped = ["git-diff-context"]
        sections: list[Section] = []
        if self.run:
            # These two would tell of what the user has changed, and not the run.
            skipped += ["changed-symbols", _IMPACT]
            sections += compiled(_IMPACT, paths=named, budget=budget // 2).sections if named else ()
        elif {change.path for change in self.changes} <= set(paths):
            named = []  # A deleted file cannot be named, and its callers matter most.
        bundle = compiled(_CONTEXT, paths=named, base=self.base)
        sections += [section for section in bundle.sections if section.collector not in skipped]
        text = "\n".join(render_section(section, "markdown") for section in sections if section.items).strip()
        origin = "without the change" if self.run else "as they were when the review began"
        return text and fence(text, f"the {_CONTEXT} context, made from the files {origin}")


@contextlib.contextmanager
def open_subject(
    folder: Path, base: str | None, run_id: str | None, *, sandboxed: bool, timeout: float, cancel: threading.Event
) -> Iterator[Subject]:
    opened = partial(open_bench, sandboxed=sandboxed, timeout=timeout, cancel=cancel)
    if run_id is None:
        repository = find_repository(folder)
        born = git_line(repository.root, "rev-parse", "-q", "--verify", "HEAD", check=False)
        commit = find_base(repository.root, base) if born or base is not None else None
        with opened(folder) as bench:
            yield _working_tree(repository, folder, bench, commit)
        return
    if base is not None:
        raise TerretError("usage", "A run's patch has its own base.", "Leave out --base or --run.")
    run = find_run(run_id)
    patch, workspace, state = patch_of(run), load_workspace(run.workspace), run.receipt["patch"]["state"]
    if state in ("applied", "superseded"):
        raise TerretError("no-patch", f"Run {run.id} is applied already.", "Review your files: leave out --run.")
    if run.session:
        raise TerretError("no-patch", f"{run.id} is a chat session.", "Apply its changes, then leave out --run.")
    if patch is None or workspace is None or not workspace.root.is_dir():
        raise TerretError("no-patch", f"Run {run.id} never started, or its repository is gone.", "Run the task again.")
    folder = Path(run.details["folder"]) if os.path.isdir(run.details["folder"]) else workspace.root
    with opened(folder, workspace=workspace) as bench:
        versions, old = Versions(bench), bench.trees.start
        new, purpose = bench.trees.patched(old, patch), [*run.details["earlierPrompts"], run.receipt["prompt"]]
        facts = versions.changes(old, new), Authorship(authors_of(run), []), "\n\n".join(purpose)
        yield Subject(find_repository(folder), folder, bench, versions, old, new, *facts, run=run)


def _working_tree(repository: Repository, folder: Path, bench: Bench, commit: str | None) -> Subject:
    versions, new = Versions(bench), bench.trees.start
    old = bench.trees.at(commit) if commit else versions.empty
    submodules = changed_submodules(repository.root, commit) if commit else []
    traced = trace_authors(repository.main_root, versions.entries(old, new))
    authorship = Authorship(traced.authors, [*traced.unexplained, *(change.path for change in submodules)])
    log = ("log", "-20", "--reverse", "--no-show-signature", "--format=%s", f"{commit}..HEAD", "--")
    purpose = git(repository.root, *log).decode(errors="replace").strip() if commit else ""
    changes = [*versions.changes(old, new), *submodules]
    return Subject(repository, folder, bench, versions, old, new, changes, authorship, purpose, commit)
