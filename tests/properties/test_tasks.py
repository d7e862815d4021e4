"""The merge of tasks as an algebra, and the graph against a model that follows docs/tasks.md word for word."""

from dataclasses import replace
from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st

from terret.base.errors import TerretError
from terret.tasks import exchange, store
from terret.tasks.fields import LINKS, STATUSES
from terret.tasks.graph import open_graph
from terret.tasks.record import Record, merge, new_record, parse_object, read_record
from tests.properties.support import seeded

IDS = ["a", "b", "c", "d", "e"]
PAST, FUTURE = "2001-01-01", "2999-01-01"
ODD = st.text('aé😀"\\\n\r\u2028:<', min_size=1, max_size=3).map("x{}".format)
VALUES = {
    "title": ODD,
    "status": st.sampled_from(["open", "open", *STATUSES]),
    "priority": st.integers(0, 4),
    "notes": ODD,
    "deferUntil": st.sampled_from([PAST, FUTURE]),
    "files:a:b": st.just(True),
    "extra:id": st.sampled_from([0, False, 1, True, 1.0, "", [], {"b": [None], "a": 1}]),
}


@st.composite
def records(draw, ids=("a",)):
    """Few stamps, so that edits often tie. A stamp without a value is a removal."""
    task = draw(st.sampled_from(ids))
    if draw(st.integers(0, 15)) == 7:
        return Record(task, {}, {})
    values = draw(st.fixed_dictionaries({"title": ODD}, optional={k: v for k, v in VALUES.items() if k != "title"}))
    links = [f"{kind}:{other}" for kind in LINKS for other in IDS]
    values |= dict.fromkeys(draw(st.lists(st.sampled_from(links), max_size=2)), True)
    stamps = draw(st.dictionaries(st.sampled_from([*VALUES, *values]), st.integers(1, 3)))
    return new_record(task, values).with_values({}, stamps)


@pytest.fixture
def emptied(tmp_path):
    """Returns the one graph, without any task."""
    with open_graph(tmp_path / "tasks.db") as graph:
        graph.database.execute("PRAGMA synchronous = OFF")

        def emptied():
            graph.database.executescript("DELETE FROM tasks; DELETE FROM links")
            return graph

        yield emptied


def awaited(tasks, task):
    children = [other.id for other in tasks.values() if set(other.parents) & set(task.waits_for)]
    return [other for other in (*task.blockers, *children) if other in tasks]


def closure(start, following):
    found = set(start)
    for _ in IDS:
        found |= {other for task in found for other in following(task)}
    return found


def modelled_ready(graph):
    tasks = {task.id: task for task in graph.list(closed=True)}
    live = {id for id, task in tasks.items() if task.status not in ("closed", "pinned")}

    def is_held_back(task):
        deferred = task.defer_until == FUTURE or (task.status == "deferred" and not task.defer_until)
        return task.id in live and (task.status == "blocked" or deferred or bool(live & set(awaited(tasks, task))))

    def lineage(id):
        return closure([id], lambda member: [parent for parent in tasks[member].parents if parent in tasks])

    free = [id for id, task in tasks.items() if task.status == "open"]
    return {id for id in free if not any(is_held_back(tasks[member]) for member in lineage(id))}


@seeded(60)
@given(records(), records(), records())
def test_merging_is_commutative_associative_and_idempotent_and_lines_round_trip(a, b, c):
    assert merge(a, b).line() == merge(b, a).line()
    assert merge(merge(a, b), c).line() == merge(a, merge(b, c)).line()
    assert merge(a, a).line() == a.line()
    assert read_record(parse_object(merge(a, b).line())) == merge(a, b)
    for key in {*a.values, *a.stamps} if not (a.pruned or b.pruned) else ():
        if a.stamps.get(key, 0) > b.stamps.get(key, 0):
            assert merge(a, b).values.get(key) == a.values.get(key)


@seeded(40)
@given(versions=st.lists(records(IDS), min_size=3, max_size=9), choose=st.randoms(use_true_random=True))
def test_files_give_one_graph_in_any_order_and_with_any_conflicts(emptied, tmp_path, versions, choose):
    ids = sorted({record.id for record in versions})
    expected = "".join(reduce(merge, (r for r in versions if r.id == id)).line() + "\n" for id in ids)
    (tmp_path / "_agents").mkdir(exist_ok=True)
    for _ in range(2):
        graph, lines = emptied(), [record.line() for record in choose.sample(versions * 2, 2 * len(versions))]
        for start in range(0, len(lines), 3):
            ours, *theirs = lines[start : start + 3]
            ancestor = '{"id": "ancestor", "title": "Left out"}'
            text = "\n".join(["<<<<<<< HEAD", ours, "||||||| base", ancestor, "=======", *theirs, ">>>>>>> side"])
            (tmp_path / "_agents/tasks.jsonl").write_bytes(text.encode())
            exchange.take_in(graph, tmp_path)
            assert {task.id for task in graph.ready(0)} == modelled_ready(graph)
        assert exchange.export_text(graph) == expected


STEPS = st.tuples(
    st.sampled_from([*LINKS, *LINKS, "unlink", "close", "open", "blocked", "deferred", PAST, FUTURE]),
    st.sampled_from(IDS),
    st.sampled_from(IDS),
)


@seeded(40)
@given(steps=st.lists(STEPS, min_size=8, max_size=20))
def test_every_edit_leaves_the_modelled_tasks_ready_and_only_a_cycle_is_refused(emptied, steps):
    graph = emptied()
    store.save(graph.database, [new_record(id, {"title": id}) for id in IDS])
    for step, id, other in steps:
        if step in LINKS:
            tasks, name = {task.id: task for task in graph.list(closed=True)}, step.replace("F", "_f")
            tasks[id] = replace(tasks[id], **{name: (*getattr(tasks[id], name), other)})
            needs = {task.id: [*awaited(tasks, task), *task.parents] for task in tasks.values()}
            if any(task in closure(needs[task], needs.get) for task in IDS):
                before = exchange.export_text(graph)
                with pytest.raises(TerretError, match="wait for each other"):
                    graph.update(id, add={step: [other]})
                assert exchange.export_text(graph) == before
            else:
                graph.update(id, add={step: [other]})
        elif step == "unlink":
            graph.update(id, remove=dict.fromkeys(LINKS, IDS))
        elif step == "close":
            graph.close(id)
        else:
            graph.update(id, **{"defer_until" if step in (PAST, FUTURE) else "status": step})
        assert {task.id for task in graph.ready(0)} == modelled_ready(graph)
