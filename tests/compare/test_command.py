import json
import re
import signal
import subprocess
import sys

import pytest

from tests.support.comparing import RIGHT, SECRET, SKILL, knowing_model, write_manifest
from tests.support.provider import Provider
from tests.support.running import wait_for
from tests.support.runtimes import give_runtime
from tests.support.user import write_files
from tests.workflows.support import LOOP, says


def finished(out):
    return {file.parent.name: (file.parent / "receipt.json").read_text() for file in out.glob("trials/*/trial.json")}


def started(user, out, trials, *arguments):
    """The comparison's process, once it has finished this many trials."""
    argv = [*user.launcher, *map(str, arguments)]
    process = subprocess.Popen(
        argv, cwd=user.home, env=user.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    wait_for(lambda: len(finished(out)) >= trials or process.poll() is not None, 250)
    assert process.poll() is None, process.communicate()
    return process


def scores(verdict, side):
    return [trial["score"] for trial in verdict["trials"] if trial["variant"] == side]


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_nested_harness_is_compared_across_a_kill(user):
    pairs = 5  # the fewest that can be accepted
    file, out = write_manifest(user.folder / "experiment"), user.folder / "out"
    model = knowing_model(user, answer='<script>alert(1)</script><img src="x">\x1b[31m')
    command = ["compare", file, "--out", out, "--model", model, "--pairs", pairs, "--jobs", 2]
    with started(user, out, pairs, *command) as process:
        wait_for(lambda: any(user.terret_home.glob("runs/*/scratch/runtime.log")))
        process.kill()
        assert "only a very large effect" in process.stderr.read()
    before = finished(out)
    assert pairs <= len(before) < 2 * pairs
    assert user.json(*command, "--seed", 9, code=2)["error"]["code"] == "design-changed"

    verdict = user.json(*command, cwd=user.home)
    assert before.items() < finished(out).items()
    assert verdict == json.loads((out / "verdict.json").read_text())
    assert (verdict["status"], verdict["axis"], verdict["effect"]) == ("accept", "harness", 100)
    assert (scores(verdict, "baseline"), scores(verdict, "candidate")) == ([0] * pairs, [100] * pairs)
    candidate = verdict["variants"]["candidate"]
    assert candidate["skills"] == {"password": {"inlined": pairs}}
    for trial in (trial for trial in verdict["trials"] if trial["variant"] == "candidate"):
        assert "+marmalade" in (out / trial["patch"]).read_text()
        assert json.loads((out / trial["receipt"]).read_text())["resolved"]["sourceLocks"] == candidate["sourceLocks"]
    page = (out / "report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and "<svg" in page
    assert not re.search(r"<script|<img|<link|https?://|url\(|\x1b", page)
    assert user.json("runs", "list", "--all") == []
    assert [
        path for store in ("runs", "trials") for path in (user.terret_home / store).iterdir() if path.is_dir()
    ] == []


@pytest.mark.slow
def test_a_commit_task_has_the_projects_dependencies_and_nothing_from_later(user):
    repo = user.repo({"app.py": "", ".gitignore": ".venv\n"})
    start = user.git(repo, "rev-parse", "HEAD").strip()
    write_files(repo, {"check.py": "import helper\nassert open('answer.txt').read() == 'marmalade\\n'\n"})
    write_files(repo, {"answer.txt": "marmalade\n"})
    user.commit(repo, "The solution")
    solution, blob = user.git(repo, "rev-parse", "HEAD", "HEAD:answer.txt").split()
    user.run(sys.executable, "-m", "venv", "--without-pip", ".venv", cwd=repo)
    write_files(next(repo.glob(".venv/lib/*/site-packages")), {"helper.py": ""})
    grader = {"command": "python check.py", "fromSolution": ["check.py"]}
    task = {
        "id": "quiz",
        "prompt": "Mend answer.txt, check.py.",
        "commit": start,
        "solution": solution,
        "grader": grader,
    }
    write_files(repo, {"suite.json": json.dumps({"schemaVersion": "terret.suite.v1", "tasks": [task]})})
    write_files(repo, {"AGENTS.md": SECRET})
    user.terret("config", "set", "verify", "false", cwd=repo)
    look = (
        f"seen=$(pwd; ls; git cat-file -t {blob}; git log --all --format=%s; python -c 'import helper' && echo ready)"
    )
    model = user.script(
        {"when": {"step": 0}, "shell": f'{look}; echo "$seen" > seen.txt'},
        {"when": {"step": 1, "contains": "marmalade"}, **RIGHT},
        {"say": "Done."},
    )

    done = user.terret("compare", "suite.json", "--model", model, "--pairs", 1, "--jobs", 2, cwd=repo)
    (out,) = (repo / "comparisons").iterdir()
    verdict = json.loads((out / "verdict.json").read_text())
    assert (scores(verdict, "baseline"), scores(verdict, "candidate")) == ([0], [100])
    assert "harness AGENTS.md" in done.stdout and "4 more pairs" in done.stdout
    added = re.findall(r"^\+(?!\+)(.*)", (out / "trials/001-baseline/patch.diff").read_text(), re.MULTILINE)
    assert added == [str(repo), "app.py", "Start", "ready"]
    assert user.git(repo, "status", "--short").split() == ["??", "AGENTS.md", "??", "suite.json"]


@pytest.mark.slow
def test_an_outage_is_no_loss_but_too_many_turns_are(user):
    model = user.script({"when": {"contains": SECRET}, "error": 401}, {"when": {"step": 0}, **RIGHT}, {"shell": "true"})
    file = write_manifest(user.folder / "experiment", runtime={"maxTurns": 3}, trials={"count": 1})
    verdict = user.json("compare", file, "--model", model, "--jobs", 2, code=1)
    assert (verdict["status"], verdict["losses"], verdict["infrastructureErrors"]) == ("infrastructure_error", 0, 1)
    assert (scores(verdict, "baseline"), scores(verdict, "candidate")) == ([0], [None])
    assert any("its 3 requests" in trial["note"] for trial in verdict["trials"])


@pytest.mark.slow
def test_an_agent_that_times_out_loses_unless_its_model_never_answered(user):
    model = user.script({"when": {"contains": SECRET}, "shell": "sleep 600"}, {"say": "Late.", "delay": 300})
    file = write_manifest(user.folder / "experiment", runtime={"timeoutMs": 60_000}, trials={"count": 1})
    verdict = user.json("compare", file, "--model", model, "--jobs", 2, code=1)
    assert (scores(verdict, "baseline"), scores(verdict, "candidate")) == ([None], [0])
    assert any("within 60 seconds" in trial["note"] for trial in verdict["trials"])


@pytest.mark.slow
def test_an_interrupted_comparison_decides_nothing(user):
    file, out = write_manifest(user.folder / "experiment"), user.folder / "out"
    command = ["compare", file, "--out", out, "--model", knowing_model(user)]
    with started(user, out, 1, *command, "--json") as process:
        assert user.json(*command, code=1)["error"]["code"] == "still-running"
        process.send_signal(signal.SIGINT)
        verdict = json.loads(process.communicate()[0])
    assert (process.returncode, verdict["complete"], verdict["status"]) == (1, False, "insufficient_evidence")
    assert verdict["infrastructureErrors"] == 0


@pytest.mark.slow
def test_the_ceiling_holds_across_a_resume_and_costs_nobody_a_loss(user):
    file = write_manifest(user.folder / "experiment", trials={"count": 2})
    with Provider(knowing_model(user)) as provider:
        command = ["compare", file, "--model", "anthropic:claude-sonnet-4-5"]
        env = provider.env("anthropic")
        first = user.json(*command, "--max-cost", 0.025, env=env, code=1)
        assert "ceiling" in first["reason"] and 0 < first["spent"]["costUsd"] <= 0.025
        asked = len(provider.requests)
        user.json(*command, "--max-cost", first["spent"]["costUsd"] / 2, env=env, code=1)
        assert len(provider.requests) == asked
        verdict = user.json(*command, "--max-cost", 5, env=env)
    assert scores(verdict, "candidate") == [100, 100] and verdict["costRatio"] > 1
    assert verdict["spent"]["tokens"] == provider.input_tokens + provider.output_tokens


@pytest.mark.slow
def test_without_ablates_an_installed_skill_that_git_ignores(user):
    repo = user.repo({".gitignore": ".agents\n"})
    write_files(user.folder, {"source/password/SKILL.md": SKILL.replace("Knows the password.", SECRET)})
    user.terret("skill", "add", user.folder / "source/password", cwd=repo)
    user.terret("skill", "trust", "password", "--yes", cwd=repo)
    task = {"id": "quiz", "prompt": "Answer.", "commit": "HEAD", "grader": {"command": "grep -q marmalade answer.txt"}}
    write_files(repo, {"suite.json": json.dumps({"schemaVersion": "terret.suite.v1", "tasks": [task]})})
    for difference in (["--without", "password"], ["--base", "HEAD"]):
        verdict = user.json(
            "compare", "suite.json", *difference, "--model", knowing_model(user), "--pairs", 1, cwd=repo
        )
        assert (scores(verdict, "baseline"), scores(verdict, "candidate")) == ([0], [100])
        assert verdict["variants"]["baseline"]["skills"] == {}


@pytest.mark.slow
def test_a_state_machine_is_compared_with_one_agent_on_a_vendors_runtime(user):
    give_runtime(user, "codex")
    variants = {"baseline": {"harness": "informed", "runtime": "codex"}, "candidate": "team"}
    file = write_manifest(user.folder / "experiment", variants=variants, trials={"count": 1})
    with open(file.parent / "team/nested/team.harness", "a") as harness:
        harness.write(LOOP.partition("\n")[2].replace("use skill tidy", "use skill password"))
    model = user.script(
        {"when": {"step": 0, "contains": SECRET}, "shell": "echo marmalade > answer.txt"},
        {"when": {"contains": SECRET}, **says("done")},
        says("approved"),
    )
    verdict = user.json("compare", file, "--model", model, "--jobs", 2)
    assert (scores(verdict, "baseline"), scores(verdict, "candidate")) == ([100], [100])
    assert (verdict["axis"], verdict["variants"]["baseline"]["runtime"]) == ("harness+runtime", "codex")
    assert [list(variant["skills"]) for variant in verdict["variants"].values()] == [["password"]] * 2
    assert verdict["spent"]["tokens"] == sum(trial["tokens"] for trial in verdict["trials"])
