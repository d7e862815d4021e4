"""Seeded random histories, on clones whose clocks disagree."""

import itertools
import random
from contextlib import ExitStack, suppress

import pytest

from terret.base.errors import TerretError
from terret.tasks import exchange, record, store
from terret.tasks.graph import open_graph
from terret.tasks.record import merge, new_record
from terret.tasks.shared_file import SHARED_FILE
from tests.tasks.support import ready, refused


@pytest.fixture
def clones(tmp_path):
    with ExitStack() as stack:
        graphs = [stack.enter_context(open_graph(tmp_path / f"{n}.db")) for n in range(3)]
        for graph in graphs:
            graph.database.execute("PRAGMA synchronous = OFF")
        yield graphs


@pytest.fixture
def pull(tmp_path):
    """Syncs a graph with a file that holds this text, or another graph's, and returns the result."""

    def pull(graph, source):
        (tmp_path / "_agents").mkdir(exist_ok=True)
        (tmp_path / SHARED_FILE).write_text(source if isinstance(source, str) else exchange.export_text(source))
        return exchange.sync(graph, tmp_path)[0]

    return pull


def random_edit(graph, choose):
    ids = [task.id for task in graph.list(closed=True)]
    if len(ids) < 5:
        return graph.add("Task", blockers=ids[-1:])
    task, kind = choose.choice(ids), choose.choice(["blockers", "parents", "files", "decisions"])
    steps = [
        lambda: graph.update(task, title=choose.choice("abc"), priority=choose.randrange(5)),
        lambda: graph.update(task, notes=choose.choice(["", "x", "y"])),
        lambda: graph.update(task, add={kind: [choose.choice(ids)]}),
        lambda: graph.update(task, remove={kind: [choose.choice(ids)]}),
        lambda: graph.update(task, status="open"),
        lambda: graph.close(task),
    ] * 6 + [lambda: exchange.prune(graph, 0)]
    with suppress(TerretError):
        return choose.choice(steps)()


@pytest.mark.parametrize("seed", range(12))
def test_clones_agree_whatever_the_order_of_merges(clones, pull, clock, seed):
    choose = random.Random(seed)
    versions = {}
    for _ in range(90):
        # So few moments that edits tie, and time runs backwards.
        clock.now = 1_800_000_000 + choose.randrange(3)
        graph, other = choose.sample(clones, 2)
        pull(graph, other) if choose.random() < 0.2 else random_edit(graph, choose)
        for task_id, line in store.lines(graph.database).items():
            versions.setdefault(task_id, {})[line] = None

    for lines in versions.values():
        records = [store.stored_record(line) for line in lines]
        for a, b, c in (choose.choices(records, k=3) for _ in range(20)):
            assert merge(a, b) == merge(b, a)
            assert merge(merge(a, b), c) == merge(a, merge(b, c))
            assert merge(merge(a, b), b) == merge(a, b)

    texts = [exchange.export_text(graph) for graph in clones]
    for graph in clones:
        for text in choose.sample(texts, 3):
            pull(graph, text)
    for one, other in itertools.pairwise(clones):
        assert exchange.export_text(one) == exchange.export_text(other)
        assert ready(one) == ready(other)
    everything = "\n".join(line for lines in versions.values() for line in lines)
    again = pull(clones[0], everything)
    assert (again.added, again.changed) == (0, 0)


def test_an_edit_outranks_what_it_saw_on_a_slow_clock(clones, pull, clock):
    fast, slow, _ = clones
    task = fast.add("Task").id
    fast.close(task)
    pull(slow, fast)
    clock.now -= 86400
    slow.update(task, status="open")
    pull(fast, slow)
    assert fast.get(task).status == "open"


def test_edits_by_hand_count_and_reach_other_clones(clones, pull):
    mine, theirs, _ = clones
    first = mine.add("First").id
    task = mine.add("Zebra", blockers=[first]).id
    original = exchange.export_text(mine)
    pull(theirs, original)
    mine.update(task, priority=0)
    for title in ("Mule", "Ant"):
        pull(mine, original.replace("Zebra", title).replace(f'["{first}"]', "[]") + '{"id":"new","title":"Typed"}')
        edited = mine.get(task)
        assert (edited.title, edited.blockers, edited.priority) == (title, (), 0)
    pull(mine, original)
    pull(theirs, mine)
    assert (theirs.get(task).title, ready(theirs)) == ("Ant", {first, task, "new"})


def test_a_cycle_made_by_two_branches_is_kept_reported_and_mendable(clones, pull):
    one, other, _ = clones
    a, b = one.add("A").id, one.add("B").id
    pull(other, one)
    one.update(a, add={"blockers": [b]})
    other.update(b, add={"blockers": [a]})
    assert f"{a} -> {b}" in pull(one, other).warnings[0]
    assert ready(one) == set()
    one.update(a, remove={"blockers": [b]})
    assert (pull(one, other).warnings, ready(one)) == ((), {a})


def test_a_pruned_task_does_not_return_from_an_old_branch(clones, pull, clock):
    graph = clones[0]
    old, recent, kept = (graph.add(title).id for title in ("Secret", "Recent", "Open"))
    branch = exchange.export_text(graph)
    graph.close(old)
    clock.now += 91 * 86400
    graph.close(recent)
    assert [task.id for task in exchange.prune(graph)] == [old]
    pull(graph, branch)
    assert {task.id for task in graph.list(closed=True)} == {recent, kept}
    assert "Secret" not in exchange.export_text(graph)


def test_the_ancestor_in_a_conflict_is_skipped_even_if_it_has_conflicts(graph, pull):
    a, b, base = (f'{{"id":"{name}","title":"T"}}' for name in ("a", "b", "base"))
    nested = ["<<<<<<<<< one", base, "=========", base, ">>>>>>>>> two"]
    pull(graph, "\n".join(["<<<<<<< HEAD", a, "||||||| merged", *nested, "=======", b, ">>>>>>> side"]))
    assert ready(graph) == {"a", "b"}
    with refused("bad-line", "line 2"):
        pull(graph, "\n".join([a, "||||||| merged", base]))


def test_thousands_of_versions_of_one_task_are_merged_with_linear_work(graph, pull, monkeypatch):
    versions = [new_record("t-1", {"title": "Task"}).edited({f"files:{n}.py": True}) for n in range(3000)]
    rank, ranked = record._rank, itertools.count()
    monkeypatch.setattr(record, "_rank", lambda *args: (next(ranked), rank(*args))[1])
    pull(graph, "\n".join(version.line() for version in versions))
    assert len(versions) <= next(ranked) < 20 * len(versions)
    assert len(graph.get("t-1").files) == 3000
