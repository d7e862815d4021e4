"""The small implementation-context that goes with a run's task, so that the agent need not start by exploring."""

import re
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from terret.base.git import Repository
from terret.runs.receipt import SentContext
from terret.runs.store import Run

if TYPE_CHECKING:
    from terret.context.compiler import Bundle

CONTEXT = "implementation-context"
BUDGET_TOKENS = 1500
PATIENCE_SECONDS = 60
_HARNESS = re.compile(
    r"(^|/)(\.(agents|claude|codex|gemini|opencode|pi)/|\.github/(agents|skills|instructions)/|_agents/(?!designs/|plans/)"
    r"|(CLAUDE|GEMINI|SKILL|copilot-instructions)\.md$|\.mcp\.json$|opencode\.jsonc?$)|\.harness$"
)


def start_briefing(
    run: Run,
    repository: Repository,
    query: str,
    hidden: Collection[str],
    name: str = CONTEXT,
    paths: Sequence[str] = (),
) -> "Future[Bundle]":
    """Compiles beside the runtime's start. It reads the user's files, not the copy, so their index stays warm."""
    future: Future[Bundle] = Future()

    def work() -> None:
        try:
            from terret.context.compiler import compile_context

            task, hide = run.receipt["task"], partial(harness_files, hidden)
            future.set_result(
                compile_context(repository, name, query=query, paths=paths, task=task, budget=BUDGET_TOKENS, hide=hide)
            )
        except BaseException as error:
            future.set_exception(error)

    # A daemon, so that a cancelled run does not wait for the first index of a large repository.
    threading.Thread(target=work, daemon=True).start()
    return future


def briefing_text(run: Run, briefing: "Future[Bundle]") -> str:
    """A run goes on without its context, with a warning, if that failed or is not ready."""
    try:
        bundle = briefing.result(0)
    except Exception as error:
        why = "the repository is still being indexed" if isinstance(error, TimeoutError) else error
        run.warn(f"No context was sent with the task: {why}")
        return ""
    run.briefing = bundle
    files = list(bundle.files)
    run.receipt["context"] = SentContext(name=bundle.name, estimatedTokens=bundle.estimated_tokens, files=files)
    return bundle.text


def harness_files(hidden: Collection[str], paths: Collection[str]) -> list[str]:
    """Rules and skills reach an agent only by delivery. Quoted here they would come twice, or though withheld."""
    skills = tuple(path.removesuffix("SKILL.md") for path in paths if path.endswith("/SKILL.md"))
    return [*hidden, *(path for path in paths if path.startswith(skills) or _HARNESS.search(path))]


def count_briefing(run: Run, repository: Repository, bundle: "Bundle") -> None:
    from terret.context.stats import record_use

    receipt = run.receipt
    outcome = receipt["failure"]["category"] if receipt["failure"] else receipt["phase"]
    record_use(repository, bundle, run=run.id, model=receipt["resolved"]["model"], outcome=outcome)
