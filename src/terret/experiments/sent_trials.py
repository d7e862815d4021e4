"""A trial in a cluster outlives the Terret that sent it. Its folder names its run, so that a resume takes that up."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.records import read_record, write_record
from terret.experiments.grading import Stopped
from terret.experiments.tasks import Limits
from terret.runs.store import RUN_ID, Run, new_run_id

_RECORD = "sent.json"
_VERSION = 1


class OutOfReach(Stopped):
    pass


@dataclass
class SentTrial:
    run_id: str
    max_cost: float | None
    max_tokens: int | None
    run: Run | None = None
    """Once it has come back."""

    def ended(self, run: Run) -> float:
        """Returns the seconds that it took, without any for which Terret was away."""
        if not (finished := run.receipt["finishedAt"]):
            raise OutOfReach
        self.run = run
        return (datetime.fromisoformat(finished) - datetime.fromisoformat(run.receipt["startedAt"])).total_seconds()


def sent_trial(folder: Path) -> SentTrial | None:
    if not (record := read_record(folder / _RECORD, _VERSION)):
        return None
    if not RUN_ID.fullmatch(str(record.get("id"))):
        raise TerretError("damaged-store", f"{folder / _RECORD} is damaged.", "Delete it to repeat the trial.")
    return SentTrial(record["id"], record.get("maxCostUsd"), record.get("maxTokens"))


@contextlib.contextmanager
def sending(folder: Path, limits: Limits) -> Iterator[SentTrial]:
    """The cluster keeps the run until it has been graded here."""
    from terret.runs.dispatch.client import remove_from_cluster

    sent = sent_trial(folder) or SentTrial(new_run_id(), limits.max_cost, limits.max_tokens)
    write_record(
        folder / _RECORD, _VERSION, {"id": sent.run_id, "maxCostUsd": sent.max_cost, "maxTokens": sent.max_tokens}
    )
    try:
        yield sent
    finally:
        if sent.run:
            (folder / _RECORD).unlink()
            remove_from_cluster(sent.run)
