"""Running all readers over one log, and settling what they found."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from terret.jobs.leftovers import Leftovers
from terret.jobs.logtext import clean_blocks, decoded
from terret.jobs.results import Results
from terret.jobs.scanning import Scanner
from terret.jobs.summary import Summary


def read_log(log: BinaryIO, summary: Summary, root: Path | None, reports: object) -> Summary:
    leftovers = Leftovers(failed=summary.status != "passed")
    results = Results(str(root) if root else None)
    from terret.jobs.readers.tsc import TscReader

    Scanner([TscReader(results)]).scan(clean_blocks(decoded(log)), leftovers.watch)
    errors = tuple(results.errors) if summary.status != "passed" else ()
    return replace(
        summary, errors=errors or tuple(leftovers.likely_errors()), recognised=bool(errors), tail=leftovers.tail()
    )
