"""The list of runs and the reading of a recording, on stored data alone."""

import asyncio
import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from terret.base.database import open_database
from terret.base.errors import TerretError
from terret.runs import store
from terret.runs.events import FORMAT, RECORDING
from terret.runs.listing import page_of_runs
from terret.runs.receipt import new_receipt
from terret.runs.recording import follow_run
from terret.runs.store import Run, RunFilter, ownership, read_run, runs_folder

PROJECT = Path("/project")


def run_of(number, prompt="A task", phase="Succeeded", agent=None, runtime="builtin", project=PROJECT, **details):
    receipt = new_receipt(f"{number:010x}", prompt, str(project), "script:x", None)
    receipt |= {"phase": phase, "startedAt": f"2026-01-01T00:00:00.{number // 2:06}Z"}  # pairs start at once
    receipt["resolved"] |= {"agent": agent, "runtime": runtime}
    return Run(receipt, details, project)


def save_all(runs, migrations=store._MIGRATIONS):
    rows = [
        (r.id, r.receipt["startedAt"], bytes(r.project), r.receipt["phase"], "none", json.dumps(r.receipt), r.session)
        for r in runs
    ]
    with open_database(runs_folder() / "runs.db", migrations) as database:
        database.executescript("BEGIN")
        database.executemany("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, '{}', ?)", rows)
        database.commit()


def listed(cursor=None, limit=50, project=PROJECT, **wanted):
    page = page_of_runs(RunFilter(project=project, **wanted), cursor, limit)
    return [int(run["id"], 16) for run in page["runs"]], page["nextCursor"]


def test_pages_neither_repeat_nor_skip_a_run_while_others_start():
    save_all(run_of(number) for number in range(9))
    seen, cursor = listed(limit=2)
    while cursor:
        run_of(100 + len(seen)).save()
        more, cursor = listed(cursor, limit=2)
        seen += more
    assert seen == [8, 7, 6, 5, 4, 3, 2, 1, 0]


def test_filters_find_runs_that_an_older_terret_stored():
    refused = run_of(3, phase="Failed", runtime=None)
    refused.receipt["requested"]["runtime"] = "codex"
    odd = run_of(6)
    odd.receipt["steps"] = [{"result": {"score": float("nan")}}]
    runs = [run_of(1, "Raise 100% of\nthe LIMITS", agent="coder"), run_of(2, agent="coder", runtime="codex"), refused]
    save_all([*runs, run_of(4, project=Path("/other")), run_of(5, session="chat"), odd], store._MIGRATIONS[:2])

    assert listed()[0] == [6, 3, 2, 1]
    assert listed(project=None)[0] == [6, 4, 3, 2, 1]
    assert listed(phase="Failed")[0] == [3]
    assert listed(agent="coder")[0] == [2, 1]
    assert listed(runtime="codex")[0] == [3, 2]
    assert listed(runtime="codex", agent="coder")[0] == [2]
    assert listed(text="the limits")[0] == listed(text="%")[0] == listed(text="0000000001")[0] == [1]
    assert listed(text="script:x")[0] == []


def test_a_page_and_a_lookup_cost_no_more_among_many_runs(monkeypatch):
    database, instructions = store._database, []

    @contextmanager
    def counted():
        with database() as connection:
            connection.set_progress_handler(lambda: instructions.append(1), 1)
            yield connection

    def costs():
        early = listed(limit=1, agent="rare")[1]
        reads = [{}, {"project": None}, {"cursor": early}, {"phase": "Failed"}, {"agent": "rare"}, {"runtime": "pi"}]
        for read in [*(lambda w=w: listed(limit=10, **w) for w in reads), lambda: read_run("000000001f")]:
            instructions.clear()
            read()
            yield len(instructions)

    monkeypatch.setattr(store, "_database", counted)
    save_all(run_of(number, phase="Failed", agent="rare", runtime="pi") for number in range(60))
    few = list(costs())
    save_all(run_of(number) for number in range(60, 2000))
    assert [many / few for many, few in zip(costs(), few, strict=True)] == pytest.approx([1] * 7, abs=0.5)


def test_a_prefix_names_one_run():
    save_all([run_of(0xA100000000), run_of(0xA1F0000000), run_of(0xA200000000)])
    assert read_run("a1f").id == "a1f0000000"
    for prefix, problem in [("a1", "Several"), ("a3", "no run"), ("a%", "no run"), ("a2000000000", "no run")]:
        with pytest.raises(TerretError, match=problem):
            read_run(prefix)


def line(text):
    return json.dumps({"event": "text", "text": text}) + "\n"


def followed(run, after=0):
    async def collect():
        return [(number, event.data.get("text", event.kind)) async for number, event in follow_run(run, after)]

    return asyncio.run(collect())


def test_a_half_written_line_waits_for_its_end():
    run = run_of(1, phase="Running")

    async def follow(recording):
        events = follow_run(run)
        first = await anext(events)
        waiting = asyncio.ensure_future(anext(events))
        assert not (await asyncio.wait([waiting], timeout=0.15))[0]
        recording.write(line("two")[9:])
        run_of(1).save()
        return [first, await waiting, *[event async for event in events]]

    with ownership(run), open(run.folder / RECORDING, "w", buffering=1) as recording:
        run.save()
        recording.write(json.dumps({"schemaVersion": FORMAT}) + "\n" + line("one") + line("two")[:9])
        events = asyncio.run(follow(recording))
    assert [(n, e.data.get("text") or e.data["phase"]) for n, e in events] == [(1, "one"), (2, "two"), (3, "Succeeded")]


def test_a_damaged_missing_or_newer_recording():
    run = run_of(1)
    assert followed(run) == [(1, "finished")]
    run.folder.mkdir()
    (run.folder / RECORDING).write_text(f'{{"schemaVersion": "{FORMAT}"}}\n{line("a")}\0\0\n{line("b")}{{"cut')
    assert followed(run) == [(1, "a"), (3, "b"), (4, "finished")]
    assert followed(run, after=3) == [(4, "finished")]
    assert followed(run, after=4) == []
    (run.folder / RECORDING).write_text('{"schemaVersion": "terret.events.v2"}\n')
    with pytest.raises(TerretError, match="newer Terret"):
        followed(run)
