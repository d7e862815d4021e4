"""A user who types every command that has `--json`, and so stores every format."""

import contextlib
import json
import sqlite3

import yaml

from tests.documents import support as documents
from tests.review import support as reviews
from tests.support.comparing import knowing_model, write_manifest
from tests.support.controller import apply, manifest
from tests.support.user import PROJECT, write_files
from tests.workflows.support import says

_SKILL = "---\nname: money\ndescription: Rules for amounts.\n---\nCount in whole cents.\n"
_HARNESS = "language 0.3\nworkflow solo { session coder }\nharness plain { workflow solo agent coder { } }\n"
_IMPROVE = {"schemaVersion": "terret.improve.v1", "goal": "Raise it.", "allow": ["score.txt"], "rounds": 1, "pairs": 6}
_IMPROVE |= {"score": {"command": "cat score.txt", "better": "higher"}}
_EVAL = {"tests": [{"vars": {"prompt": "Say it."}, "assert": [{"type": "contains", "value": "Done"}]}]}
_TESTS = ("python3", "-B", "-m", "unittest", "-v")


class Journey:
    def __init__(self, user, names=None):
        self.user = user
        self.repo = user.home / "project"
        self.names = names or {}
        """The IDs that commands gave out."""
        self.printed = []
        """The arguments of each command, and its document."""

    def __call__(self, *arguments, code=0, **options):
        document = self.user.json(*arguments, cwd=self.repo, code=code, **options)
        self.printed.append(([str(word) for word in arguments], document))
        return document


def store(terret):
    """Leaves work of every kind unfinished, and returns the commands that read it."""
    user = terret.user
    user.repo(reviews.BASE | {"README.md": "# Halves\n", "score.txt": "1\n", "plain.harness": _HARNESS})
    terret("config", "set", "model", user.script({"say": "Done.\n<remember>Amounts are in cents.</remember>"}))
    terret("config", "set", "sandbox.processes", 512, "--project")
    steps = (_store_harness, _store_tasks_and_jobs, _store_resources, _store_experiments, _store_runs)
    return [["config", "get"], *(command for step in steps for command in step(terret))]


def _store_harness(terret):
    write_files(sources := terret.user.folder / "skills", {"money/SKILL.md": _SKILL})
    write_files(sources, {"dates/SKILL.md": _SKILL.replace("money", "dates")})
    terret("init")
    terret("skill", "discover", sources)
    for name in ("money", "dates"):
        terret("skill", "add", sources / name)
    terret("skill", "trust", "money", "--yes")
    write_files(terret.repo, {".claude/settings.json": '{"hooks": {}, "env": {"CURRENCY": "EUR"}}\n'})
    terret("sync", "--runtime", "gemini")
    terret("approve", ".claude/settings.json", "--yes")
    terret("context", "repo-orientation")
    return [["skill", "list"], ["skill", "review", "dates"], ["skill", "verify"], ["context", "--stats"]]


def _store_tasks_and_jobs(terret):
    names = terret.names
    names["task"] = terret("task", "add", "Halve exactly", "--done-when", "true")["id"]
    names["later"] = terret("task", "add", "Round é", "--after", names["task"])["id"]
    terret("task", "sync")
    terret.user.commit(terret.repo)
    terret("job", "run", "--", "sh", "-c", "echo 'calc.py:2: error: Wrong  [misc]'; exit 1", code=1)
    names["job"] = terret("job", "list")[0]["id"]
    tasks = (["task", "list"], ["task", "ready"], ["task", "graph"], ["task", "show", names["later"]])
    return [*tasks, ["job", "list"], ["job", "log", names["job"]]]


def _store_resources(terret):
    user, example = terret.user, PROJECT / "examples/reference-adapter"
    write_files(user.folder, {"adapter.py": (example / "adapter.py").read_bytes()})
    described = {"contractVersion": "v1alpha1", "command": ["python3", "{{files}}/adapter.py"], "files": ["adapter.py"]}
    resources = (
        manifest("AgentRuntime", "own", **described),
        manifest("Policy", "team", runtimes=[{"name": "own"}], budget={"maxTokens": 1_000_000}),
        manifest("Agent", "gardener", policyRef="team", memory={"maxSizeKB": 4}),
        manifest("AgentRun", "once", agentRef="gardener", task="Tidy up."),
        manifest("Schedule", "nightly", agentRef="gardener", task="Tidy up.", schedule="@daily", suspend=True),
    )
    apply(user, terret.repo, *resources)
    terret("resource", "apply", "-f", user.folder / "manifests.yaml")
    terret("runtime", "add", "own", "--yes")
    try:
        terret("controller", "--local", "--detach")
        terret("resource", "wait", "AgentRun/once")
        terret.names["session"] = terret("chat", stdin="The word is marmalade.\n")["session"]["name"]
        terret("controller", "--status")
        terret("chat", "--stop")
    finally:
        terret("controller", "--stop")
    kinds = ("Policy", "Agent", "AgentRun", "Schedule", "HarnessSession")
    return [*(["resource", "get", kind] for kind in kinds), ["memory", "show", "gardener"]]


def _store_experiments(terret):
    user = terret.user
    compare = ["compare", write_manifest(user.folder / "experiment"), "--model", knowing_model(user), "--pairs", 2]
    terret(*(compare := [*compare, "--out", user.folder / "comparison"]))
    write_files(terret.repo, {"improve.yaml": yaml.safe_dump(_IMPROVE)})
    raising = user.steps({"write": {"path": "score.txt", "content": "2\n"}})
    terret(*(improve := ["improve", "improve.yaml", "--model", raising]))
    return [compare, improve]


def _store_runs(terret):
    user, repo, names = terret.user, terret.repo, terret.names
    writing = documents.writes(repo, documents.path_of("design", "halves"), documents.design(repo, name="halves"))
    drafting = user.script(documents.review(documents.HINT), writing, says("drafted"))
    names["draft"] = terret("doc", "design", "Halves", "--model", drafting)["id"]
    write_files(repo, {"calc.py": reviews.WRONG})
    terret("review", "--model", user.script(reviews.reviews(reviews.finding())), code=1)
    fixing = user.steps({"write": {"path": "calc.py", "content": reviews.RIGHT}})
    names["run"] = terret("run", "--task", names["task"], "--model", fixing, "--verify", "true")["id"]
    names["failed"] = terret("run", "Fail", "--model", user.script({"error": 401}), code=1)["id"]
    rule = {"text": "Keep money in integer cents, because floats round.", "files": []}
    proposed = terret("rules", "propose", "-", "--model", user.script(says("done", rules=[rule])), stdin="Use cents.")
    names["rules"] = proposed["receipt"]["id"]
    runs = (["runs", "list"], ["runs", "show", names["run"]], ["runs", "diff", names["run"]])
    return [*runs, ["doc", "list"], ["doc", "show", names["draft"]]]


def finish(terret):
    """Takes up all that `store` left, and checks that none of it was lost."""
    user, repo, names = terret.user, terret.repo, terret.names
    with contextlib.closing(sqlite3.connect(user.terret_home / "runs/runs.db")) as runs, runs:
        runs.execute("UPDATE runs SET started_at = date() || substr(started_at, 11)")  # or they would expire
    recalling = user.script({"when": {"contains": "marmalade"}, "say": "Recalled."}, {"say": "Forgotten."})
    try:
        assert terret("chat", "--model", recalling, stdin="Which word?\n")["turns"][0]["result"] == "Recalled."
    finally:
        terret("controller", "--stop")
    recalling = user.script({"when": {"contains": "Halve exactly"}, "say": "Recalled."}, {"say": "Forgotten."})
    continued = terret("run", "Go on", "--continue", names["run"], "--model", recalling)
    assert (continued["result"], continued["warnings"]) == ("Recalled.", [])
    assert [skill["name"] for skill in continued["observed"]["skills"]].count("money") == 1
    terret("runs", "apply", continued["id"], "--yes")
    assert (repo / "calc.py").read_text() == reviews.RIGHT
    assert [task["id"] for task in terret("task", "ready")] == [names["later"]]
    terret("improve", "improve.yaml", "--apply", "--yes")
    assert (repo / "score.txt").read_text() == "2\n"
    terret("rules", "accept", names["rules"], "--yes")
    assert "integer cents" in (repo / "AGENTS.md").read_text()
    terret("doc", "approve", names["draft"], "--yes")
    assert list(repo.glob("_agents/designs/*-halves-design.md"))
    assert terret("run", "Prove it", "--runtime", "own")["phase"] == "Succeeded"
    assert terret("job", "wait", names["job"], code=1)["errors"][0]["line"] == 2
    terret("sync")
    terret("sync", "--check")
    terret("skill", "trust", "dates", "--yes")


def type_the_rest(terret):
    """The commands that neither `store` nor `finish` needs."""
    user, repo, later = terret.user, terret.repo, terret.names["later"]
    for command in ("check", "doctor", "context --list", "hub index", "runtime list", "runtime check own"):
        terret(*command.split(), code=None)
    for command in ("claim --as me", f"renew {later} --as me", f"release {later}", f"update {later} --title Round"):
        terret("task", *command.split())
    terret("task", "export")
    terret("task", "import", "_agents/tasks.jsonl")
    terret("task", "done", later)
    terret("task", "drop", terret("task", "add", "Nothing")["id"])
    terret("task", "prune", "--yes", code=None)
    terret("job", "cancel", terret("job", "start", "--", "sleep", "600")["id"])
    terret("job", "wait", terret("job", "start", "--", "true")["id"])
    terret("job", "inbox")
    log = "FAILED test_a.py::test_a - assert 1\n=== 1 failed, 1 passed in 0.1s ===\n"
    terret("job", "summarize", "-", "--command", "pytest", "--exit-code", 1, stdin=log, code=None)
    for command in ("disable money", "enable money", "install", "update money", "remove dates"):
        terret("skill", *command.split())
    write_files(repo, {"broken.harness": "language 0.3\nharness {"})
    terret("compile", "broken.harness", code=1)
    terret("run", "Do it", "--harness", "plain.harness", "--dry-run")
    write_files(repo, {"calc.py": reviews.WRONG})
    user.commit(repo)
    write_files(repo, {"calc.py": reviews.RIGHT, "test_calc.py": reviews.unit_test("half(3) == 1.5")})
    terret("falsify", "--base", "HEAD", "--", *_TESTS)
    user.commit(repo, "Halve odd numbers without rounding them down")
    terret("suite", "from-history", "--verify", "python3 -m unittest {tests}")
    write_files(repo, {"eval.yaml": json.dumps(_EVAL)})
    terret("eval", "eval.yaml")
    terret("runs", "discard", terret("run", "Write", "--model", user.steps({"shell": "touch new"}))["id"])
    for command in ("memory clear gardener", "resource delete Schedule nightly", "config unset model"):
        terret(*command.split())
    terret("runtime", "remove", "own")
    terret("gc", "--older-than", 0, "--unapplied")
