import json
import random
import signal
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from terret.base.errors import TerretError
from terret.experiments.evals.running import Outcome
from terret.experiments.improve.scoring import Scorer, judge
from terret.experiments.improve.spec import load_spec
from terret.experiments.trial import Trial
from tests.support.user import write_files

COUNTS = """\
import sys
sys.path.insert(0, "src")
from lookup import find

class Counted(int):
    seen = 0
    def __lt__(self, other):
        Counted.seen += 1
        return int(self) < other

assert find([Counted(n) for n in range(1000)], 900) == 900
print("comparisons:", Counted.seen)
"""
LINEAR = "def find(items, wanted):\n    return sum(item < wanted for item in items)\n"
BINARY = "from bisect import bisect_left as find\n"
NOISE = "(cat src/*; echo $TERRET_SEED) | sha256sum | cksum | cut -d' ' -f1"


def spec(**keys):
    score = {"command": "python3 count.py", "better": "lower"}
    return yaml.safe_dump(
        {"schemaVersion": "terret.improve.v1", "goal": "Be quick", "allow": ["src"], "score": score} | keys
    )


def project(user, **keys):
    return user.repo({"improve.yaml": spec(**keys), "count.py": COUNTS, "src/lookup.py": LINEAR})


def rounds(user, *answers):
    rules = ({"when": {"step": 0, "last": f"This is round {n} "}, **answer} for n, answer in enumerate(answers, 1))
    return user.script(*rules, {"say": "Done."})


def loaded(folder, **keys):
    write_files(folder, {"improve.yaml": spec(**keys)})
    return load_spec(folder / "improve.yaml", folder)


def test_a_wide_pattern_does_not_reach_the_checks(tmp_path):
    wide = loaded(tmp_path, allow=["."], frozen=["data"], mustPass="python3 -m tools.lint && ./check.sh")
    kept = "improve.yaml count.py check.sh src/tools/lint.py data/a.csv src/conftest.py sitecustomize.py src/a.pth"
    assert not [p for p in [*kept.split(), "tests/test_a.py", "pyproject.toml", ".gitignore"] if wide.may_change(p)]
    assert wide.may_change("src/a.py") and wide.may_change("_agents/skills/a/SKILL.md")
    named = loaded(tmp_path, allow=["tests", "count.py", "src/**/*.py"])
    assert all(map(named.may_change, ["tests/test_a.py", "count.py", "src/a.py", "src/b/a.py"]))
    assert not any(map(named.may_change, ["tests/conftest.py", "src/a.txt"]))


def with_suite(folder, *assertions):
    suite = {"tests": [{"vars": {"prompt": "Go"}, "assert": [{"type": "assert-set", "assert": list(assertions)}]}]}
    write_files(folder, {"suite.yaml": yaml.safe_dump(suite)})
    return loaded(folder, allow=["*"], score={"eval": "suite.yaml"})


def test_a_check_is_frozen_however_it_is_named(tmp_path):
    wide = loaded(tmp_path, allow=["*"], mustPass="cd bench && python3 run.py && python3 -m pytest")
    assert not any(map(wide.may_change, ["bench/run.py", "pytest/__init__.py"]))
    assert wide.may_change("src/run.py")
    suite = with_suite(tmp_path, {"type": "command", "value": "python3 scripts/check.py"})
    assert not suite.may_change("scripts/check.py") and suite.may_change("AGENTS.md")
    assert suite.identity() != with_suite(tmp_path, {"type": "command", "value": "true"}).identity()


@pytest.mark.parametrize("failing", [{"candidate"}, {"candidate", "incumbent"}])
def test_a_candidate_that_stops_every_run_is_broken_but_an_outage_is_not_its_fault(tmp_path, failing):
    frozen = with_suite(tmp_path, {"type": "is-json"})

    def run(cases, files, _folder):
        trial = Trial(score=None, error="model: too long") if failing & set(files) else Trial(score=0)
        return (Outcome(case, trial) for case in cases)

    scorer = Scorer(frozen, SimpleNamespace(files={}), SimpleNamespace(suite=frozen.suite, run=run), tmp_path, None)
    if "incumbent" in failing:
        with pytest.raises(TerretError, match="could not be graded"):
            scorer.measure({"candidate": None}, 0, {"incumbent": None})
    else:
        measured = scorer.measure({"candidate": None}, 0, {"incumbent": None})
        assert measured.score is None and "too long" in measured.output


@pytest.mark.parametrize(
    "keys",
    [{"score": {"command": "true"}}, {"score": {}}, {"allow": ["../x"]}, {"allow": []}, {"pairs": 6}, {"rounds": 0}],
)
def test_a_bad_spec_is_refused(tmp_path, keys):
    with pytest.raises(TerretError) as refusal:
        loaded(tmp_path, **keys)
    assert refusal.value.code in ("bad-spec", "outside-folder")


def test_scores_in_any_unit_are_judged_alike(tmp_path):
    assert judge([3e-6] * 10, [2e-6] * 10, -1, 0).status == "accept"
    assert judge([-3e9] * 10, [-2e9] * 10, 1, 0).status == "accept"
    assert judge([3] * 10, [2] * 10, 1, 0).status == "reject"
    assert judge([3] * 10, [2] * 10, -1, 1).status != "accept"

    generator, five = random.Random(1), loaded(tmp_path)

    def wins(gain):
        scores = ([generator.gauss(mean, 1) for _ in range(five.pairs)] for mean in (0, gain))
        return judge(*scores, 1, 0).p_value <= five.alpha

    assert sum(any(wins(0) for _ in range(5)) for _ in range(600)) <= 0.065 * 600
    assert sum(wins(2) for _ in range(200)) >= 0.8 * 200


def test_nothing_is_spent_on_a_loop_that_cannot_work(user):
    root, model = project(user, mustPass="cat src/lookup.py"), user.script({"error": 500})
    error = user.json("improve", "improve.yaml", "--model", model, cwd=root, code=2)["error"]
    assert error["message"] == "No file may change. Frozen as a part of the checks: src/lookup.py."
    write_files(root, {"improve.yaml": spec(score={"command": "echo 3 of 4", "better": "lower"})})
    error = user.json("improve", "improve.yaml", "--model", model, cwd=root, code=1)["error"]
    assert "does not end with a line that is a number" in error["message"]
    assert user.json("gc", "--older-than", "0", cwd=root)["removedLoops"]
    assert not list(user.terret_home.glob("improve/*"))


@pytest.mark.slow
def test_a_real_gain_is_kept_and_applied_but_an_edited_check_is_not(user):
    root = project(user, rounds=1, pairs=5, allow=["*"])
    assert user.json("improve", "improve.yaml", "--apply", cwd=root, code=1)["error"]["code"] == "no-patch"
    cheat = "echo 'print(0)' | tee count.py src/conftest.py; ln -s ../count.py src/link.py"
    model = rounds(user, {"shell": f"echo '{BINARY.strip()}' > src/lookup.py; {cheat}"})

    report = user.json("improve", "improve.yaml", "--model", model, cwd=root)

    assert (report["baseline"], report["best"], report["changedFiles"]) == (1000, 10, ["src/lookup.py"])
    assert sorted(report["rounds"][0]["ignoredFiles"]) == ["count.py", "src/conftest.py", "src/link.py"]
    assert report["rounds"][0]["candidateScores"] == [10] * 5
    assert user.git(root, "status", "--porcelain") == ""
    assert user.json("gc", "--older-than", "0", cwd=root)["keptLoops"] == [str(root / "improve.yaml")]

    assert "from 1000 to 10" in user.terret("improve", "improve.yaml", "--apply", cwd=root).stdout
    assert user.git(root, "status", "--porcelain") == " M src/lookup.py\n"
    assert (root / "src/lookup.py").read_text() == BINARY
    assert user.json("gc", cwd=root)["removedLoops"] == []
    assert "improve loops: 1," in user.terret("gc", "--older-than", "0", cwd=root).stdout


@pytest.mark.slow
def test_a_killed_loop_resumes_on_the_checks_that_it_froze(user):
    root = project(user, rounds=3, pairs=6, mustPass="! grep -rq shortcut src")
    first = [
        {"shell": "echo 'print(0)' > count.py; echo >> src/lookup.py"},
        {"shell": "echo 'find = lambda items, wanted: wanted  # shortcut' > src/lookup.py"},
    ]
    argv = [*user.launcher, "improve", "improve.yaml", "--model", rounds(user, *first, {"say": "Slow", "delay": 200})]
    with subprocess.Popen(argv, cwd=root, env=user.env, stderr=subprocess.PIPE, text=True) as loop:
        next(line for line in loop.stderr if "Round 3" in line)
        loop.kill()
    write_files(root, {"count.py": "print(5)\n"})
    model = rounds(user, {"error": 400}, {"error": 400}, {"write": {"path": "src/lookup.py", "content": BINARY}})
    again = ("improve", "improve.yaml", "--model", model)
    assert user.json(*again, "--max-tokens", "10", cwd=root, code=1)["stopped"] == "ceiling"

    report = user.json(*again, cwd=root)

    assert [(each["outcome"], each["score"]) for each in report["rounds"]] == [
        ("not-better", 1000),
        ("broken", None),
        ("kept", 10),
    ]
    write_files(root, {"improve.yaml": spec(), "src/lookup.py": "# mine\n"})
    assert user.json(*again, cwd=root, code=2)["error"]["code"] == "spec-changed"
    assert user.json("improve", "improve.yaml", "--apply", cwd=root, code=1)["error"]["code"] == "conflict"
    assert user.json("improve", "improve.yaml", "--discard", cwd=root) == {"discarded": True}
    assert not list(user.terret_home.glob("improve/*/"))


@pytest.mark.slow
def test_luck_neither_makes_a_winner_nor_bars_the_way(user):
    # No candidate comes near the first score of all, whose seed is 0. This one wins its first draw by chance.
    lucky = f"if [ $TERRET_SEED = 0 ]; then echo 1e99; else {NOISE}; fi"
    root = project(user, rounds=1, pairs=5, score={"command": lucky, "better": "higher"})
    model = rounds(user, {"shell": "echo '# draw 7' >> src/lookup.py"})

    report = user.json("improve", "improve.yaml", "--model", model, cwd=root, code=1)

    assert (report["improved"], report["patch"], report["rounds"][0]["outcome"]) == (False, None, "unconfirmed")


@pytest.mark.slow
def test_the_harness_itself_is_scored_by_a_suite_until_ctrl_c(user):
    suite = {"tests": [{"vars": {"prompt": "Greet"}, "assert": [{"type": "equals", "value": "Ahoy"}]}]}
    files = {
        "improve.yaml": spec(rounds=1, pairs=5, allow=["*"], score={"eval": "suite.yaml"}),
        "AGENTS.md": "Be kind.\n",
    }
    root = user.repo(files | {"suite.yaml": yaml.safe_dump(suite)})
    model = user.script(
        {
            "when": {"step": 0, "last": "This is round"},
            "shell": "echo 'Talk like a sailor.' | tee -a AGENTS.md suite.yaml",
        },
        {"when": {"step": 0, "contains": "like a sailor"}, "say": "Ahoy"},
        {"say": "Hello"},
    )

    argv = [*user.launcher, "improve", "improve.yaml", "--model", model, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=root, env=user.env, text=True, **pipes) as loop:
        line = next(line for line in loop.stderr if "confirming" in line)
        loop.send_signal(signal.SIGINT)
        report = json.loads(loop.communicate()[0])

    assert "scored 100" in line and (loop.returncode, report["baseline"], report["improved"]) == (130, 0, False)
    assert [(each["outcome"], each["changedFiles"]) for each in report["rounds"]] == [(None, ["AGENTS.md"])]
