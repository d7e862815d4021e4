import random
import sys
from contextlib import suppress
from subprocess import PIPE, Popen

import pytest

from terret.base.errors import TerretError
from terret.tasks import drawing, exchange
from tests.tasks.support import ready, refused


def test_ready_goes_by_priority_then_age(graph):
    ids = [graph.add("Task", priority=priority).id for priority in (3, 1, 3, 0, 1)]
    assert [task.id for task in graph.ready()] == [ids[n] for n in (3, 1, 4, 0, 2)]
    assert len(graph.ready(2)) == 2


def test_a_blocker_holds_back_descendants_until_it_closes(graph):
    first = graph.add("First").id
    epic = graph.add("Epic", blockers=[first]).id
    child = graph.add("Child", parents=[epic]).id
    leaf = graph.add("Leaf", parents=[child]).id
    assert ready(graph) == {first}
    with refused("task-not-ready", f"its ancestor {epic} waits for {first}"):
        graph.claim(leaf, "ann")
    graph.close(first)
    assert ready(graph) == {epic, child, leaf}
    with refused("task-not-ready", "it is closed"):
        graph.claim(first, "ann")
    assert graph.update(first, status="open").closed_at is None
    assert ready(graph) == {first}


def test_a_deferral_ends_on_its_date(graph, clock):
    epic = graph.add("Epic", defer_until="2030-01-01").id
    child = graph.add("Child", parents=[epic]).id
    assert ready(graph) == set()
    clock.now = 1_893_456_000
    assert ready(graph) == {epic, child}


def test_a_cycle_is_refused_with_its_path(graph):
    a = graph.add("A").id
    b = graph.add("B", blockers=[a]).id
    c = graph.add("C", parents=[b]).id
    before = exchange.export_text(graph)
    with refused("task-cycle", f"{a} -> {c} -> {b} -> {a}"):
        graph.update(a, title="Changed", add={"blockers": [c]})
    with refused("task-cycle", f"{a} -> {a}"):
        graph.update(a, add={"parents": [a]})
    assert exchange.export_text(graph) == before


def test_a_lapsed_claim_is_offered_again(graph, clock):
    task = graph.add("Task").id
    assert graph.claim(None, "ann", 60).status == "in_progress"
    with refused("task-claimed", "ann"):
        graph.claim(task, "bob")
    with refused("nothing-ready"):
        graph.claim(None, "bob")
    clock.now += 50
    graph.renew(task, "ann", 60)
    clock.now += 50
    assert ready(graph) == set()
    clock.now += 11
    assert graph.get(task).claimed_by is None
    assert graph.claim(None, "bob").id == task
    for late in (graph.renew, graph.release, lambda task, holder: graph.close(task, holder=holder)):
        with refused("task-claimed", "bob"):
            late(task, "ann")
    assert graph.release(task).ready


def test_a_held_task_is_its_holders_alone_and_can_be_handed_on(graph, clock):
    task = graph.add("Task").id
    graph.claim(task, "run 1", None)
    assert graph.claim(task, "run 1", 5).held
    clock.now += 10**9
    for step in (graph.release, graph.close, graph.drop):
        with refused("task-claimed", "held by run 1"):
            step(task)
    for _ in range(2):
        assert graph.hand_over(task, "run 1", "run 2").held
    with refused("task-claimed"):
        graph.release(task, "run 1")
    with refused("task-claimed"):
        graph.hand_over(task, "run 1", "run 3")
    assert graph.close(task, holder="run 2").claimed_by is None


def test_closing_needs_the_condition_that_the_task_has_now(graph):
    task = graph.add("Task", done_when="true").id
    graph.update(task, done_when="make test")
    for passed in (None, "true"):
        with refused("condition-unchecked"):
            graph.close(task, passed=passed)
    assert graph.close(task, passed="make test").status == "closed"


@pytest.mark.parametrize(
    "fields",
    [
        {"title": " \n"},
        {"title": "x" * 1001},
        {"title": "\udcff"},
        {"priority": 5},
        {"priority": True},
        {"defer_until": "tomorrow"},
        {"done_when": "a\0b"},
        {"files": [""]},
        {"blockers": ["two words"]},
    ],
)
def test_a_bad_field_adds_nothing(graph, fields):
    with refused("bad-task"):
        graph.add(**{"title": "Task", **fields})
    assert graph.list() == []


def test_a_link_needs_its_task(graph):
    with refused("unknown-task", "t-gone"):
        graph.add("Task", blockers=["t-gone"])
    assert graph.list() == []


def ready_by_definition(tasks):
    by_id = {task.id: task for task in tasks}
    unsettled = {task.id for task in tasks if task.status != "closed"}

    def held_back(task):
        awaited = {*task.blockers, *(other.id for other in tasks if set(other.parents) & set(task.waits_for))}
        own = task.id in unsettled and (task.status in ("blocked", "deferred") or awaited & unsettled)
        return own or any(held_back(by_id[parent]) for parent in task.parents)

    return {task.id for task in tasks if task.status == "open" and not held_back(task)}


@pytest.mark.parametrize("seed", range(5))
def test_the_stored_readiness_follows_every_edit(graph, seed):
    choose = random.Random(seed)
    ids = [graph.add("Task").id for _ in range(10)]
    for _ in range(150):
        task, kind = choose.choice(ids), choose.choice(["blockers", "parents", "waitsFor"])
        with suppress(TerretError):
            match choose.randrange(5):
                case 0 | 1:
                    graph.update(task, add={kind: [choose.choice(ids)]})
                case 2:
                    graph.update(task, remove={kind: ids})
                case 3:
                    graph.close(task)
                case 4:
                    graph.update(task, status=choose.choice(["open", "open", "open", "blocked", "deferred"]))
        assert ready(graph) == ready_by_definition(graph.list(closed=True))


def test_a_long_chain_is_handled_without_recursion(graph):
    lines = [f'{{"terret":1,"id":"c{n}","title":"T","parents":["c{n - 1}"]}}' for n in range(1, 1500)]
    exchange.import_text(graph, "\n".join(['{"id":"c0","title":"T"}', *lines]), "chain")
    graph.update("c0", status="blocked")
    assert ready(graph) == set()
    with refused("task-cycle", "c0 -> c1499 -> c1498"):
        graph.update("c0", add={"blockers": ["c1499"]})
    tree = drawing.as_tree(graph.list())
    assert tree.count("] T") == 1500
    assert max(map(len, tree.splitlines())) < 80


RACER = """
import sys
from pathlib import Path
from terret.base.errors import TerretError
from terret.tasks.graph import open_graph

print(flush=True)
sys.stdin.read()
while True:
    with open_graph(Path(sys.argv[1])) as graph:
        try:
            print(graph.claim(None, sys.argv[2]).id)
        except TerretError as error:
            sys.exit(error.code != "nothing-ready")
"""


def test_sixteen_processes_claim_each_of_200_tasks_once(graph, tmp_path, user):
    ids = [graph.add("Task").id for _ in range(200)]
    racers = [
        Popen([sys.executable, "-c", RACER, tmp_path / "tasks.db", f"r{n}"], stdin=PIPE, stdout=PIPE, env=user.env)
        for n in range(16)
    ]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    won = [(task, f"r{n}") for n, racer in enumerate(racers) for task in racer.stdout.read().decode().split()]
    assert [racer.wait() for racer in racers] == [0] * 16
    assert sorted(task for task, _ in won) == sorted(ids)
    assert dict(won) == {task.id: task.claimed_by for task in graph.list()}
