"""Completion conditions on the host, where a command runs only once the user has approved it for that repository."""

import os
import subprocess
from collections.abc import Callable, Iterable

from terret.base import approvals
from terret.base.digests import digest_json
from terret.base.errors import RefusedError
from terret.base.git import Repository
from terret.base.terminal import strip_escapes
from terret.tasks.graph import TaskGraph
from terret.tasks.task import Task

APPROVAL = "task-condition"
_TAIL_BYTES = 4000
_TAIL_LINES = 30


def _digest(repository: Repository, command: str) -> str:
    """It covers the repository, because `make test` in another one is another program."""
    return digest_json([str(repository.main_root), command])


def is_approved(repository: Repository, command: str) -> bool:
    return _digest(repository, command) in approvals.approved(APPROVAL)


def approve(repository: Repository, command: str) -> bool:
    """For a command that the user typed or confirmed at a shell, and no other. False if it could not be recorded."""
    try:
        if not is_approved(repository, command):
            approvals.approve(APPROVAL, _digest(repository, command), f"{repository.main_root}: {command}")
    except OSError:
        return False
    return True


def forget(graph: TaskGraph, repository: Repository, pruned: Iterable[Task]) -> None:
    """Withdraws the approvals that only these tasks needed."""
    unused = {task.done_when for task in pruned} - {task.done_when for task in graph.list(closed=True)}
    for command in unused:
        if command and is_approved(repository, command):
            approvals.revoke(APPROVAL, _digest(repository, command))


def finish(
    graph: TaskGraph,
    repository: Repository,
    task_id: str,
    *,
    reason: str = "",
    holder: str | None = None,
    ask: Callable[[str], bool] | None = None,
) -> Task:
    """Runs the task's condition at the top of this worktree, and closes the task if it passes.

    `ask` shows an unapproved command to the user and returns their answer. Without it, as over MCP, one is refused.
    """
    task = graph.check_closable(task_id, holder)
    if task.status != "closed" and (command := task.done_when):
        if not is_approved(repository, command):
            if not (ask and ask(command)):
                raise RefusedError(
                    "condition-unapproved",
                    f"The condition of {task_id} is not approved, so it did not run and the task stays open.",
                    f"The user can read and approve it with `terret task done {task_id}`.",
                )
            approve(repository, command)
        _run(repository, task_id, command)
    return graph.close(task_id, reason=reason, passed=task.done_when, holder=holder)


def _run(repository: Repository, task_id: str, command: str) -> None:
    import tempfile

    # A file, since a pipe would stay open for as long as any server that the command left behind.
    with tempfile.TemporaryFile("a+b") as log:
        code = subprocess.call(
            ["/bin/sh", "-c", command], cwd=repository.root, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
        tail = strip_escapes(log.read(_TAIL_BYTES).decode(errors="replace")).splitlines()[-_TAIL_LINES:]
    if code:
        ending = f"exited with code {code}" if code > 0 else f"was killed by signal {-code}"
        raise RefusedError(
            "condition-failed",
            "\n  | ".join([f"{task_id} stays open: its condition `{command}` {ending}.", *tail]),
            f"Finish the work, then run `terret task done {task_id}` again.",
        )
