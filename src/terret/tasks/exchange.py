"""Tasks to and from JSONL: the shared file, imports and exports. Nothing here approves a condition."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from terret.base.database import transaction
from terret.base.errors import TerretError
from terret.base.files import crosses_link, write_atomic
from terret.base.json_text import refuse_list
from terret.base.text import read_text
from terret.base.wording import some
from terret.tasks import beads, links, store
from terret.tasks.fields import LINKS, bad_field, seconds
from terret.tasks.graph import TaskGraph
from terret.tasks.record import MARKER, Record, merge, merge_by_hand, parse_object, read_record
from terret.tasks.shared_file import SHARED_FILE, file_mark
from terret.tasks.task import Task

MAX_FILE_BYTES = 256 * 1024 * 1024
KEPT_DAYS = 90

_CONFLICT_MARKER = re.compile(r"(<{7,}|\|{7,}|={7,}|>{7,})(?: |$)")


@dataclass(frozen=True)
class Intake:
    """What a file did to the graph."""

    added: int = 0
    changed: int = 0
    skipped: int = 0
    """Lines that are not tasks."""
    warnings: tuple[str, ...] = ()


def export_text(graph: TaskGraph) -> str:
    """One line for each task, sorted by id. Claims stay out: they mean nothing on another machine."""
    return "".join(line + "\n" for line in store.lines(graph.database).values())


def take_in(graph: TaskGraph, root: Path) -> Intake:
    """Merges the shared file of the worktree at `root` into the graph, and leaves the file alone."""
    with transaction(graph.database):
        mark = file_mark(root)
        intake = _merge(graph, _shared_text(root), SHARED_FILE, importing=False)
        store.set_mark(graph.database, *mark)
    return intake


def sync(graph: TaskGraph, root: Path) -> tuple[Intake, bool]:
    """Merges the shared file and the graph into each other. Also returns whether the file changed."""
    with transaction(graph.database):
        before = _shared_text(root)
        intake = _merge(graph, before, SHARED_FILE, importing=False)
        after = export_text(graph)
        if after != before:
            (root / SHARED_FILE).parent.mkdir(exist_ok=True)
            write_atomic(root / SHARED_FILE, after)
        store.set_mark(graph.database, *file_mark(root))
    return intake, after != before


def import_text(graph: TaskGraph, text: str, name: str) -> Intake:
    """Imports an export of Beads or of Terret: every line, or none. Importing it again changes nothing."""
    refuse_list(text, name, "bad-line")
    with transaction(graph.database):
        return _merge(graph, text, name, importing=True)


def prune(graph: TaskGraph, days: int = KEPT_DAYS) -> list[Task]:
    """Deletes the tasks closed more than `days` ago. Each leaves its id, so that no old branch brings it back."""
    with transaction(graph.database):
        closed = store.select(graph.database, "status = 'closed'")
        old = [task for task in closed if seconds(task.closed_at or task.created_at) <= time.time() - days * 86400]
        store.save(graph.database, [Record(task.id, {}, {}) for task in old])
    return old


def _shared_text(root: Path) -> str:
    if crosses_link(root, SHARED_FILE):
        raise TerretError("linked-file", f"{SHARED_FILE} or its folder is a link.", "Put a plain one in its place.")
    return read_text(root / SHARED_FILE, MAX_FILE_BYTES) if (root / SHARED_FILE).exists() else ""


def _merge(graph: TaskGraph, text: str, name: str, *, importing: bool) -> Intake:
    database = graph.database
    stored = store.lines(database)
    unchanged = set(stored.values())
    merged: dict[str, Record] = {}
    numbers: dict[str, int] = {}
    skipped = 0
    for number, line in _task_lines(text, name):
        if line in unchanged:
            continue
        try:
            if record := _merge_line(graph, line, merged, importing):
                merged[record.id], numbers[record.id] = record, number
            else:
                skipped += 1
        except TerretError as error:
            if error.code == "damaged-store":
                raise
            code, advice = ("bad-line", "Correct or delete that line.")
            if error.code != "bad-task":
                code, advice = error.code, error.next
            raise TerretError(code, f"{name}, line {number}: {error.message}", f"{advice} Nothing changed.") from None

    changed = [record for record in merged.values() if record.line() != stored.get(record.id)]
    had_cycle = importing and links.any_cycle(database)
    store.save(database, changed)
    cycle = links.any_cycle(database)
    if cycle and importing and not had_cycle:
        raise links.cycle_error(cycle, f"{name}, line {max(numbers.get(task_id, 0) for task_id in cycle)}: ")
    added = sum(record.id not in stored and not record.pruned for record in changed)
    warnings = _warnings(changed, {*stored, *merged}, cycle)
    return Intake(added, sum(record.id in stored for record in changed), skipped, warnings)


def _merge_line(graph: TaskGraph, line: str, merged: dict[str, Record], importing: bool) -> Record | None:
    """The line's task, merged with what is known of it so far. None if the line is not a task."""
    document = parse_object(line)
    from_beads = importing and MARKER not in document
    if from_beads and not beads.is_task(document):
        return None
    if not importing and MARKER not in document and ("issue_type" in document or "dependencies" in document):
        raise bad_field("It is in the format of Beads, which `terret task import` reads from a file of its own.")
    record = beads.read_issue(document) if from_beads else read_record(document)
    # A line that Terret wrote carries a checksum, so one that reads differently now was changed by hand.
    by_hand = parse_object(record.line()).get("check") != document.get("check")
    known = merged.get(record.id) or store.find(graph.database, record.id)
    if known is None:
        return record
    if from_beads:
        return beads.reimported(known, record)
    return merge_by_hand(known, record) if by_hand else merge(known, record)


def _task_lines(text: str, name: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, with both sides of each git conflict. The common ancestor, which diff3 adds, is left out."""
    ancestor: tuple[int, int] | None = None
    for number, line in enumerate(text.split("\n"), 1):
        marker = match[1] if (match := _CONFLICT_MARKER.match(line)) else ""
        if ancestor:
            # A conflict inside the ancestor has longer markers.
            ancestor = None if marker == "=" * ancestor[1] else ancestor
        elif marker.startswith("|"):
            ancestor = number, len(marker)
        elif not marker and line.strip():
            yield number, line.strip()
    if ancestor:
        message = f"{name}, line {ancestor[0]}: This conflict marker has no `=======` after it."
        raise TerretError("bad-line", message, "Delete the marker. Nothing changed.")


def _warnings(changed: list[Record], ids: set[str], cycle: list[str] | None) -> tuple[str, ...]:
    warnings = []
    if missing := sorted({target for record in changed for kind in LINKS for target in record.members(kind)} - ids):
        warnings.append(f"Links name tasks that are not here, and block nothing: {some(missing, 10)}.")
    blocked = (record.values for record in changed if record.values.get("status") == "blocked")
    if foreign := sorted({repr(values["extra:status"]) for values in blocked if "extra:status" in values}):
        warnings.append(f"Tasks with a status that Terret does not know are marked blocked: {', '.join(foreign[:10])}.")
    if cycle:
        warnings.append(
            f"These tasks wait for each other: {' -> '.join(cycle)}. "
            "Remove one link with `terret task update ID --no-after ID` or `--no-parent ID`."
        )
    return tuple(warnings)
