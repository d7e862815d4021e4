"""Who wrote a change, as far as receipts prove it, and the label that follows from that."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from terret.backends.patch import read_changes
from terret.base.errors import TerretError
from terret.base.wording import some
from terret.reviews.diff.change import Entry
from terret.runs.receipt import Receipt, Step
from terret.runs.store import Run, newest_runs, read_run, session_stretches

INDEPENDENT = "independent review"
AUTHOR = "author review"
_STATES = re.compile(rb"index (\w+)\.\.(\w+)|old mode (\d+)\nnew mode (\d+)")
_DECORATION = re.compile(
    r"\[.*\]|[@:-]v\d+:\d+|[@-]20\d\d-?\d\d-?\d\d|-\d{3,4}$|-\d\d-\d\d$|[:-]i?q\d\w*|[:-]b?fp?\d+|:[a-z]+$"
)
_FILLER = "anthropic openai google meta azure aws bedrock vertex databricks latest preview exp instruct it gguf"
_Edits = dict[str, list[tuple[str, str, Run]]]
"""For each path, the state before a run and the state after it."""


@dataclass(frozen=True)
class Author:
    run: str
    model: str | None
    """None if no receipt shows which model answered."""


@dataclass(frozen=True)
class Authorship:
    authors: list[Author]
    unexplained: list[str]
    """The files whose change is not wholly the work of those runs."""


def trace_authors(project: Path, entries: Sequence[Entry]) -> Authorship:
    """A file is the work of applied runs only if their patches lead from its old bytes to its new ones."""
    paths = {entry.path for entry in entries}
    edits: _Edits = defaultdict(list)
    for run in [*newest_runs(project, None), *(run for run in session_stretches(None) if run.project == project)]:
        if run.receipt["patch"]["state"] in ("applied", "superseded") and paths & set(run.receipt["changedFiles"]):
            with contextlib.suppress(OSError):
                for path, before, after in _edits(run.patch):
                    edits[path].append((before, after, run))
    runs: dict[str, Run] = {}
    unexplained = []
    for entry in entries:
        old, new = entry.objects if entry.objects[0] != entry.objects[1] else entry.modes
        onward = _reachable(old, [(before, after) for before, after, _ in edits[entry.path]])
        backward = _reachable(new, [(after, before) for before, after, _ in edits[entry.path]])
        runs |= {run.id: run for before, after, run in edits[entry.path] if before in onward and after in backward}
        if new not in onward:
            unexplained.append(entry.path)
    return Authorship(list(dict.fromkeys(author for run in runs.values() for author in authors_of(run))), unexplained)


def authors_of(run: Run) -> list[Author]:
    """Those of a run's patch, which holds the work of the runs that it includes."""
    authors = own_authors(run)
    if run.session and run.receipt["continues"]:  # the receipts of a chat's earlier stretches are not kept
        authors.append(Author(run.id, None))
    for earlier in run.details.get("includes", []):
        try:
            authors += own_authors(read_run(earlier))
        except TerretError:
            authors.append(Author(earlier, None))
    return list(dict.fromkeys(authors))


def own_authors(run: Run) -> list[Author]:
    """In a workflow, a step that finished and changed nothing is no author."""
    steps = run.receipt["steps"]
    writers = [step for step in steps if step["changedFiles"] or (not step["finishedAt"] or step["failure"])]
    works: Sequence[Receipt | Step] = writers if steps else [run.receipt]
    return list(dict.fromkeys(Author(run.id, observed_model(work)) for work in works))


def observed_model(work: Receipt | Step) -> str | None:
    """The gateway lets only the resolved model through. A runtime that may pass it by could have used any."""
    seen = work["observed"]["models"] and work["usage"]["state"] != "unmetered-exception"
    return work["resolved"]["model"] if seen else None


def derive_label(authorship: Authorship, reviewers: Sequence[str | None]) -> tuple[str, str]:
    """The label, and the reason for it."""
    authors, unexplained = authorship.authors, authorship.unexplained
    if unexplained or not authors:
        files = some(unexplained, 3)
        return AUTHOR, f"No receipt shows who wrote the change{f' to {files}' * bool(files)}."
    if unseen := next((author for author in authors if author.model is None), None):
        return AUTHOR, f"No receipt shows which model wrote run {unseen.run}."
    if not reviewers or None in reviewers:
        return AUTHOR, "The receipt does not show which model reviewed."
    judges = sorted(set(filter(None, reviewers)))
    for author in authors:
        if any(model_identity(author.model or "") == model_identity(judge) for judge in judges):
            return AUTHOR, f"The reviewer's model wrote run {author.run}, as {author.model}."
    writers = sorted({author.model or "" for author in authors})
    return INDEPENDENT, f"{', '.join(writers)} wrote the change, and {', '.join(judges)} reviewed it."


def model_identity(spec: str) -> tuple[str, ...]:
    """The same for one model under any provider, route, date or spelling. In doubt, two names are one model."""
    provider, _, name = spec.partition(":")
    if provider == "script":
        return (provider, name)
    name = re.sub(r"^([a-z-]+\.)+(?=[a-z])", "", name.lower().rpartition("/")[2])
    name = _DECORATION.sub("", name)
    words = set(re.findall(r"[a-z]+", name)).difference(_FILLER.split())
    return (*sorted(words), ".".join(re.findall(r"\d+", name)).removesuffix(".0"))


def _edits(patch: Path) -> Iterator[tuple[str, str, str]]:
    """Each path with its object before and after, and its mode if that changed."""
    sections = re.split(rb"(?m)^(?=diff --git )", patch.read_bytes())[1:]
    paths = dict(zip(dict.fromkeys(s.partition(b"\n")[0] for s in sections), read_changes(patch), strict=True))
    for section in sections:
        name, _, rest = section.partition(b"\n")
        header = re.split(rb"(?m)^(?:--- |GIT binary patch)", rest, maxsplit=1)[0]
        for states in _STATES.findall(header):
            before, after = (state.decode() for state in states if state)
            yield paths[name].path, before, after


def _reachable(start: str, edges: Sequence[tuple[str, str]]) -> set[str]:
    found = {start}
    while more := {after for before, after in edges if before in found} - found:
        found |= more
    return found
