import json
from contextlib import contextmanager

import pytest

from terret.tasks import exchange
from terret.tasks.graph import open_graph
from terret.tasks.snapshots import apply_changes, snapshot_changes, write_snapshot
from tests.tasks.support import ready, refused


@pytest.fixture
def own(graph):
    return graph.claim(graph.add("Own", done_when="make test").id, "run 1", None).id


@pytest.fixture
def run(graph, own, tmp_path):
    """Yields the run's copy of the graph, and a dict that holds its changes afterwards."""

    @contextmanager
    def run():
        start, working, changes = tmp_path / "start.db", tmp_path / "working.db", {}
        write_snapshot(graph, start, working, own)
        with open_graph(working) as copy:
            yield copy, changes
        changes.update(json.loads(json.dumps(snapshot_changes(start, working))))

    return run


def test_changes_arrive_when_applied_and_only_once(graph, own, run):
    plain, other = graph.add("Plain").id, graph.add("Other", blockers=[own]).id
    before = exchange.export_text(graph)
    with run() as (copy, changes):
        found = copy.add("Found", done_when="make lint").id
        later = copy.add("Later", blockers=[found]).id
        copy.update(own, notes="Half done", add={"files": ["a.py"], "decisions": ["Use UTC"]})
        copy.update(other, remove={"blockers": [own]})
        copy.close(plain, reason="On the way")
        copy.claim(found, "agent")
    assert exchange.export_text(graph) == before

    applied = apply_changes(graph, changes)
    assert (set(applied.changed), applied.skipped) == ({own, plain, other, found, later}, ())
    assert ready(graph) == {found, other}
    task = graph.get(own)
    assert (task.notes, task.files, task.decisions, task.held) == ("Half done", ("a.py",), ("Use UTC",), True)
    assert (graph.get(plain).close_reason, graph.get(found).done_when) == ("On the way", "make lint")
    assert apply_changes(graph, changes) == type(applied)((), ())

    graph.update(plain, status="open")
    graph.update(later, remove={"blockers": [found]})
    assert apply_changes(graph, changes).changed == ()


def test_a_run_is_told_at_once_what_it_may_not_do(graph, own, run):
    checked = graph.add("Checked", done_when="make").id
    with run() as (copy, changes):
        for task in (own, checked):
            for step in (copy.close, copy.drop, lambda task: copy.update(task, done_when="")):
                with refused("not-for-runs"):
                    step(task)
    assert changes["edits"] == []


def test_the_limits_hold_for_a_snapshot_that_was_changed_directly(graph, own, run):
    checked = graph.add("Checked", done_when="make").id
    with run() as (copy, changes):
        copy.database.execute("DELETE FROM marks")
        for task in (own, checked):
            copy.update(task, done_when="", notes="Kept")
            copy.drop(task, holder="run 1")
    assert len(changes["refused"]) == 4
    assert [edit["values"] for edit in changes["edits"]] == [{"notes": "Kept"}] * 2

    for edit in changes["edits"]:
        edit["values"] |= {"status": "pinned", "doneWhen": "true"}
    assert len(apply_changes(graph, changes).skipped) == 4
    assert [(task.status, task.done_when) for task in graph.list()] == [("in_progress", "make test"), ("open", "make")]


def test_what_changed_meanwhile_is_kept(graph, run):
    a, b, checked, gone, taken = (graph.add(title).id for title in ("A", "B", "Checked", "Gone", "Taken"))
    with run() as (copy, changes):
        copy.update(a, title="Run's", priority=0, add={"blockers": [b]})
        copy.update(gone, notes="Note")
        copy.close(checked)
        copy.close(taken)
    graph.update(a, title="User's")
    graph.update(b, add={"blockers": [a]})
    graph.update(checked, done_when="make")
    graph.claim(taken, "run 2", None)
    graph.close(gone)
    exchange.prune(graph, 0)

    applied = apply_changes(graph, changes)
    assert (applied.changed, len(applied.skipped)) == ((a,), 5)
    assert (graph.get(a).title, graph.get(a).priority) == ("User's", 0)
    assert ready(graph) == {a, checked}


def test_a_ruined_snapshot_and_unknown_data_are_refused(graph, own, tmp_path):
    start, working = tmp_path / "start.db", tmp_path / "working.db"
    write_snapshot(graph, start, working, own)
    working.write_text("ruined" * 100)
    with refused("damaged-store"):
        snapshot_changes(start, working)
    with refused("newer-format"):
        apply_changes(graph, {"version": 2})
    with refused("damaged-store"):
        apply_changes(graph, {"version": 1, "edits": [{}]})


def test_a_continuation_adds_to_a_task_that_the_applied_run_made(graph, run, tmp_path):
    with run() as (copy, first):
        found, other = copy.add("Found").id, copy.add("Other").id
    with open_graph(tmp_path / "working.db") as copy:
        copy.update(found, add={"decisions": ["Use UTC"], "blockers": [other]})
        copy.close(other, reason="On the way")
    apply_changes(graph, first)
    assert apply_changes(graph, snapshot_changes(tmp_path / "start.db", tmp_path / "working.db")).skipped == ()
    assert (graph.get(found).decisions, graph.get(found).blockers) == (("Use UTC",), (other,))
    assert graph.get(other).close_reason == "On the way"
