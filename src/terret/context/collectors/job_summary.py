"""The errors and failed tests of the latest job that failed and has not been run again."""

import os
from typing import TYPE_CHECKING

from terret.context.gathering import Gathering
from terret.context.roles import exclusion_by_path
from terret.context.sections import Item, Section

if TYPE_CHECKING:
    from terret.jobs.store import Job

_MESSAGE_LINES = 8
_TAIL_LINES = 20


def collect_build(gathering: Gathering) -> Section:
    return _collect(gathering, "build-summary", "Build errors", "build")


def collect_tests(gathering: Gathering) -> Section:
    return _collect(gathering, "test-summary", "Failed tests", "test run")


def _collect(gathering: Gathering, name: str, title: str, noun: str) -> Section:
    job = gathering.failed_jobs[name]
    if not job or not (summary := job.summary):
        note = f"No failed {noun} is on record. To record one, run it as `terret job run -- COMMAND`."
        return Section(name, title, [Item(note)])
    counts = {key: count for key, count in summary.to_json()["tests"].items() if count is not None}
    ending = [f"`{job.command}` failed", f" with exit code {summary.exit_code}" * (summary.exit_code is not None)]
    ending += [f", {count:,} {key}" for key, count in counts.items()]
    heading = " ".join([f"{''.join(ending)}.", *summary.notes, f"Whole log: `terret job log {job.id}`."])
    fields = {"job": job.id, "command": job.command, "exitCode": summary.exit_code, "tests": counts}
    faults: list[tuple[str | None, int | None, str | None, str]]
    faults = [(test.file, test.line, test.name, test.message) for test in summary.failed_tests]
    faults += [(error.file, error.line, error.code, error.message) for error in summary.errors]
    shown = faults[: gathering.limits["maxErrors"]]
    items = [Item(heading, fields), *(_fault(gathering, job, *fault) for fault in shown)]
    if not (summary.recognised and faults):
        items.append(Item("The end of the log", lines=tuple(summary.tail.rstrip().split("\n")[-_TAIL_LINES:])))
    return Section(name, title, items, len(faults) - len(shown))


def _fault(gathering: Gathering, job: "Job", file: str | None, line: int | None, name: str | None, text: str) -> Item:
    path = gathering.locate(job, file)
    if file and exclusion_by_path(os.path.basename(file)) == "secret":
        text = "[redacted]"
    first, *rest = text.strip().split("\n")
    place = f"{path or file}:{line}" if file and line else path or file
    fields = {"line": line, "name": name, "message": first}
    item = Item(
        " ".join(filter(None, [place, name, first])), fields, tuple(rest), path, path and "named by the failure"
    )
    return item.shortened(_MESSAGE_LINES)
