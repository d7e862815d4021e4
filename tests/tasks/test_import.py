import json

import pytest

from terret.tasks import exchange
from terret.tasks.graph import open_graph
from tests.tasks.support import EXPORT, ready, refused

READY = {f"kite-a{n}" for n in ("01", "05", "07", "07.1", "16", "18", "19", "24", "25")}


def issue(task_id="b-1", after=(), **fields):
    dependencies = [{"depends_on_id": target, "type": "blocks"} for target in after]
    return json.dumps({"id": task_id, "title": "Issue", "dependencies": dependencies, **fields}) + "\n"


def test_the_export_of_beads_gives_the_ready_set(task):
    assert task("import", EXPORT) == {"added": 25, "changed": 0, "skipped": 0, "warnings": []}
    assert {found["id"] for found in task("ready")} == READY
    first = task("show", "kite-a01")
    assert (first["priority"], first["description"]) == (1, "Tables for kites and spools.")
    assert (first["extra"]["labels"], first["extra"]["metadata"]) == (["core", "db"], {"area": "db"})
    assert task("import", "-", stdin=EXPORT.read_text())["changed"] == 0


def test_an_export_imports_as_the_same_graph(graph, tmp_path):
    exchange.import_text(graph, EXPORT.read_text(), "export")
    with open_graph(tmp_path / "other.db") as other:
        exchange.import_text(other, exchange.export_text(graph), "export")
        assert other.list(closed=True) == graph.list(closed=True)
        assert other.get("kite-a19").extra["dependencies"][0]["type"] == "related"


def test_an_issue_in_progress_goes_to_its_assignee_until_released(graph):
    exchange.import_text(graph, "".join(issue(n, status="in_progress", assignee="wren") for n in "ab"), "export")
    with refused("task-claimed", "wren"):
        graph.claim("a", "moss")
    assert graph.claim("a", "wren").claimed_by == "wren"
    assert graph.release("b").ready


def test_what_is_not_a_task_is_counted_and_odd_issues_are_kept(graph):
    text = '{"_type":"memory","key":"k","value":"v"}\n\n' + issue("gone", status="tombstone")
    text += issue("own", status="in_review") + issue("loose", ["external:other:api"], status="Open ", priority=1.0)
    intake = exchange.import_text(graph, text, "export")
    assert (intake.added, intake.skipped) == (2, 2)
    assert "external:other:api" in intake.warnings[0]
    assert "in_review" in intake.warnings[1]
    assert ready(graph) == {"loose"}
    assert graph.get("own").extra["status"] == "in_review"


def test_a_newer_export_updates_and_keeps_local_work(graph, clock):
    old = issue("a") + issue("b", after=["a"], notes="Old", updated_at="2026-01-01T00:00:00Z")
    exchange.import_text(graph, old, "old")
    local = graph.add("Local").id
    graph.update("b", done_when="make", add={"blockers": [local]})
    graph.close("a")
    exchange.import_text(graph, issue("a") + issue("b", title="New", updated_at="2035-01-01T00:00:00Z"), "new")
    exchange.import_text(graph, old, "old")
    b = graph.get("b")
    assert (b.title, b.notes, b.blockers, b.done_when) == ("New", None, (local,), "make")
    assert graph.get("a").status == "closed"


@pytest.mark.parametrize(
    "line",
    [
        '{"id":"x","title":"Cut',
        "[]",
        "[" * 100_000,
        '{"title":"No id"}',
        '{"id":"x"}',
        '{"id":7,"title":"T"}',
        '{"id":"x","title":"T","weight":NaN}',
        '{"id":"x","title":"T","owner":"\\ud800"}',
        issue(priority="high"),
        issue(status=["open"]),
        issue(created_at="yesterday"),
        issue(updated_at=5),
        issue(dependencies=["a"]),
        issue(dependencies=[{"type": "blocks"}]),
        '{"terret":1,"id":"x","title":"T","blockers":"a"}',
        '{"terret":1,"id":"x","title":"T","stamps":{"title":"now"}}',
    ],
    ids=lambda line: line[-40:],
)
def test_a_bad_line_is_named_and_nothing_is_imported(graph, line):
    with refused("bad-line", "export, line 3: "):
        exchange.import_text(graph, issue("good") + "\n" + line, "export")
    assert graph.list() == []


def test_a_cycle_or_a_newer_format_imports_nothing(graph):
    with refused("task-cycle", "line 2"):
        exchange.import_text(graph, issue("a", after=["b"]) + issue("b", after=["a"]), "export")
    with refused("newer-format", "line 2"):
        exchange.import_text(graph, issue() + '{"terret":2,"id":"x"}', "export")
    assert graph.list() == []
