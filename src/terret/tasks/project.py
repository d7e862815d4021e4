"""A repository's graph: one store for all its worktrees, which follows each worktree's `_agents/tasks.jsonl`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import Repository
from terret.base.state import state_folder
from terret.tasks import store
from terret.tasks.graph import TaskGraph, open_graph
from terret.tasks.shared_file import SHARED_FILE, file_mark


@contextmanager
def open_tasks(
    repository: Repository, warn: Callable[[str], None] = lambda _: None, *, follow: bool = True
) -> Iterator[TaskGraph]:
    """The repository's graph, after taking in what a clone, pull or checkout brought, unless `follow` is off.

    The shared file is only read. If it cannot be, `warn` is told, and the graph opens without it.
    """
    with open_graph(state_folder(repository, "tasks") / "tasks.db") as graph:
        name, signature = file_mark(repository.root)
        if follow and signature and signature != store.mark(graph.database, name):
            from terret.tasks.exchange import take_in

            try:
                for warning in take_in(graph, repository.root).warnings:
                    warn(warning)
            except TerretError as error:
                warn(f"{SHARED_FILE} was not taken in. {error.message} {error.next}")
        yield graph


def from_root(root: Path, paths: Sequence[str], folder: Path = Path()) -> list[str]:
    """Paths as typed in `folder`, written from the top of the worktree so that they hold in every clone."""
    return [path and os.path.relpath(folder / path, root) for path in paths]
