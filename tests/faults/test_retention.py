"""Every store is bounded, and no work that waits is dropped without a word."""

import copy
import json
import os
import re
import shutil
import time
from dataclasses import replace
from datetime import timedelta

import pytest

from terret.jobs.folder import JOB, RESULT, JobFolder
from terret.runs.leftovers import remove_leftovers
from terret.runs.receipt import timestamp
from terret.runs.store import read_run
from tests.support.user import PROJECT, write_files


def age(path, days):
    for each in (path, *path.rglob("*")):
        os.utime(each, (time.time() - days * 86400,) * 2)


def duplicate(run, number, **details):
    """An older run like this one, stored as a run stores itself. The higher its number, the older it is."""
    receipt = copy.deepcopy(run.receipt) | {"id": f"{number:010}", "startedAt": timestamp(ago=timedelta(hours=number))}
    twin = replace(run, receipt=receipt, details=run.details | details)
    shutil.copytree(run.folder, twin.folder, copy_function=os.link)
    twin.save()
    return twin.id


@pytest.mark.slow
def test_a_thousand_runs_and_jobs_stay_within_bounds_and_no_patch_goes_unsaid(user, monkeypatch):
    monkeypatch.setenv("TERRET_HOME", str(home := user.terret_home))
    repo, writing, idle = user.repo(), user.steps({"shell": "echo work >new.txt"}), user.steps()
    waiting, settled = (read_run(user.json("run", "Go", "--model", m, cwd=repo)["id"]) for m in (writing, idle))
    ids = {number: duplicate(settled if number % 50 else waiting, number) for number in range(1, 1101)}
    overdue = [ids[1000], ids[1050], ids[1100]]
    duplicate(waiting, 2000, session="deleted", connected=True)
    with JobFolder(repo / ".terret/jobs" / user.json("job", "run", "--", "true", cwd=repo)["id"]) as job:
        for _ in range(1000):
            with JobFolder.create(job.path.parent) as twin:
                for name in (JOB, RESULT):
                    twin.write(name, job.read(name))
    age(job.path.parent, 1)

    last = user.terret("run", "Go", "--model", idle, cwd=repo)
    listed = {run["id"] for run in user.json("runs", "list", "--limit", 0, cwd=repo)}
    assert len(listed) == 1000 + len(overdue) and listed >= {*overdue, ids[997]}
    assert {folder.name for folder in home.glob("runs/*/")} == listed | {"0000002000"}
    assert "not applied: 3." in last.stderr

    said = user.terret("gc", cwd=repo).stdout
    assert all(name in said for name in (*overdue, "session deleted", "--unapplied"))
    assert len(list(repo.glob(".terret/jobs/*/"))) == 200
    user.terret("runs", "apply", overdue[0], cwd=repo)
    assert (repo / "new.txt").read_text() == "work\n"

    forced = user.terret("gc", "--unapplied", "--json", cwd=repo)
    assert sorted(json.loads(forced.stdout)["removedRuns"]) == overdue
    assert sorted(re.findall(r"\d{10}", forced.stderr)) == overdue[1:] and "session deleted" in forced.stderr

    kept = user.json("gc", "--older-than", 0, cwd=repo)["keptRuns"]
    assert sorted(kept) == sorted([waiting.id, *(ids[number] for number in range(50, 1000, 50))])
    said = user.terret("gc", "--older-than", 0, "--unapplied", cwd=repo).stdout
    assert all(run_id in said for run_id in kept)
    left = [path for top in (home, repo / ".terret") for path in top.rglob("*") if path.is_file()]
    assert {path.name for path in left if path.stat().st_size} == {"runs.db", ".gitignore"}
    assert len(left) < 10


@pytest.mark.slow
def test_gc_clears_what_killed_commands_left_but_not_their_work(user):
    home, repo = user.terret_home, user.repo()
    outside = user.json("job", "run", "--", "true")["id"]
    empty, lost, starting = (f"runs/{digit * 10}" for digit in "abc")
    litter = ["scratch/tmp1/patch", "runtimes/pi+partial/a", "falsify/a/b", "trials/a/b", f"{empty}/events.jsonl"]
    kept = [f"{lost}/patch.diff", "scratch/mine/notes", "scripts/mine/build.sh", "runs/mine/loss.csv"]
    write_files(home, dict.fromkeys([*litter, *kept], "x"))
    write_files(home, {"sessions/gone.json": '{"version": 1, "uid": "u"}', "sessions/gone.jsonl": "x"})
    age(home, 100)
    write_files(home, dict.fromkeys(in_use := ["scratch/tmp2/patch", f"{starting}/events.jsonl"], "x"))

    done = user.terret("gc", "--json", cwd=repo)

    left = {str(path.relative_to(home)) for path in home.rglob("*") if path.is_file() and path.stat().st_size}
    assert left == {"runs/runs.db", *kept, *in_use}
    assert json.loads(done.stdout)["removedJobs"] == [outside]
    assert f"Kept the work of a run that has no receipt: {home}/{lost}" in done.stderr
    assert "Deleted the work of a run" in user.terret("gc", "--unapplied").stdout
    assert not (home / lost).exists()


def test_only_a_cluster_s_gateway_clears_old_scripts(user, monkeypatch):
    for name, value in {"HOME": user.terret_home, "BACKEND": "kubernetes", "POD_IP": "127.0.0.1"}.items():
        monkeypatch.setenv(f"TERRET_{name}", str(value))
    write_files(scripts := user.terret_home / "scripts", {"old/key": "x", "new/key": "x"})
    age(scripts / "old", 100)
    remove_leftovers()
    assert os.listdir(scripts) == ["new"]


@pytest.mark.parametrize("record", [JOB, RESULT])
def test_a_newer_job_is_not_cleared(user, record):
    from terret.jobs.retention import prune

    write_files(store := user.folder / "jobs", {f"0000000{n}/{record}": f'{{"version": {n}}}' for n in (1, 2)})
    age(store, 100)
    assert prune(store) == ["00000001"]


def test_the_manual_lists_every_store():
    source = "".join(file.read_text() for file in (PROJECT / "src/terret").rglob("*.py"))
    names = re.findall(r'(?:home_folder\(|terret_home\(\) / |state_folder\(repository, )"([\w.]+)"', source)
    names += re.findall(r'_FILE = "(\w+\.db)"', source)
    manual = (PROJECT / "docs/storage.md").read_text()
    assert len(set(names)) > 10
    assert {name for name in names if not re.search(rf"[`/]{re.escape(name)}[`/]", manual)} == set()
