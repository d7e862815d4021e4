"""The small implementation-context that goes with a run's task, so that the agent need not start by exploring."""

import threading
from collections.abc import Collection
from concurrent.futures import Future
from typing import TYPE_CHECKING

from terret.base.git import Repository
from terret.runs.store import Run

if TYPE_CHECKING:
    from terret.context.compiler import Bundle

CONTEXT = "implementation-context"
BUDGET_TOKENS = 1500
PATIENCE_SECONDS = 60


def start_briefing(run: Run, repository: Repository, query: str, hidden: Collection[str]) -> "Future[Bundle]":
    """Compiles beside the runtime's start. It reads the user's files, not the copy, so their index stays warm."""
    future: Future[Bundle] = Future()

    def work() -> None:
        try:
            from terret.context.compiler import compile_context

            task = run.receipt["task"]
            future.set_result(compile_context(repository, CONTEXT, query=query, task=task, budget=BUDGET_TOKENS))
        except BaseException as error:
            future.set_exception(error)

    # A daemon, so that a cancelled run does not wait for the first index of a large repository.
    threading.Thread(target=work, daemon=True).start()
    return future


def count_briefing(run: Run, repository: Repository, bundle: "Bundle") -> None:
    from terret.context.stats import record_use

    receipt = run.receipt
    outcome = receipt["failure"]["category"] if receipt["failure"] else receipt["phase"]
    record_use(repository, bundle, run=run.id, model=receipt["resolved"]["model"], outcome=outcome)
