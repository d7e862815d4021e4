"""The list of runs, a page at a time. A page costs the same however many runs there are, so it carries no total."""

import re
from typing import TypedDict, get_args

from terret.base.errors import TerretError
from terret.runs.manage import up_to_date
from terret.runs.receipt import Failure, PatchState, Phase, Receipt, Usage
from terret.runs.record import recover_runs
from terret.runs.store import RunFilter, matching_runs

_PROMPT_CHARACTERS = 300
_CURSOR = re.compile(r"([0-9T:.Z-]{1,40})_([!-~]{1,80})")


class RunSummary(TypedDict):
    id: str
    phase: Phase
    prompt: str
    """Only its start."""
    agent: str | None
    runtime: str | None
    startedAt: str
    finishedAt: str | None
    failure: Failure | None
    patchState: PatchState
    usage: Usage


class RunPage(TypedDict):
    runs: list[RunSummary]
    nextCursor: str | None


def page_of_runs(wanted: RunFilter, cursor: str | None, limit: int) -> RunPage:
    """The newest first. Runs that start or are removed between two pages make no other run repeat or go missing."""
    if wanted.phase and wanted.phase not in get_args(Phase):
        raise TerretError(
            "bad-phase", f"{wanted.phase!r} is not a phase.", f"Use one of: {', '.join(get_args(Phase))}."
        )
    before = _position(cursor) if cursor else None
    recover_runs()
    found = matching_runs(wanted, before, limit + 1)
    runs = [_summary(run.receipt) for run in up_to_date(found[:limit])]
    return RunPage(runs=runs, nextCursor=f"{runs[-1]['startedAt']}_{runs[-1]['id']}" if len(found) > limit else None)


def _position(cursor: str) -> tuple[str, str]:
    if not (match := _CURSOR.fullmatch(cursor)):
        raise TerretError("bad-cursor", "That is not a place in the list of runs.", "Start again from the newest runs.")
    return match[1], match[2]


def _summary(receipt: Receipt) -> RunSummary:
    resolved = receipt["resolved"]
    return RunSummary(
        id=receipt["id"],
        phase=receipt["phase"],
        prompt=receipt["prompt"][:_PROMPT_CHARACTERS],
        agent=resolved.get("agent"),
        runtime=resolved["runtime"] or receipt["requested"]["runtime"],
        startedAt=receipt["startedAt"],
        finishedAt=receipt["finishedAt"],
        failure=receipt["failure"],
        patchState=receipt["patch"]["state"],
        usage=receipt["usage"],
    )
