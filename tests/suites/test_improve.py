import random
import subprocess

import pytest
import yaml

from terret.base.errors import TerretError
from terret.experiments.improve.scoring import judge
from terret.experiments.improve.spec import load_spec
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

    assert "from 1000 to 10" in user.terret("improve", "improve.yaml", "--apply", cwd=root).stdout
    assert user.git(root, "status", "--porcelain") == " M src/lookup.py\n"
    assert (root / "src/lookup.py").read_text() == BINARY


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
def test_noise_yields_no_winner(user):
    root = project(user, rounds=3, pairs=6, score={"command": NOISE, "better": "higher"})
    model = rounds(user, *({"shell": f"echo '# try {n}' >> src/lookup.py"} for n in range(3)))

    report = user.json("improve", "improve.yaml", "--model", model, cwd=root, code=1)

    assert (report["improved"], report["patch"]) == (False, None)
    assert "unconfirmed" in [each["outcome"] for each in report["rounds"]]


@pytest.mark.slow
def test_the_harness_itself_is_improved_against_a_suite(user):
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

    report = user.json("improve", "improve.yaml", "--model", model, cwd=root)

    assert (report["baseline"], report["best"], report["changedFiles"]) == (0, 100, ["AGENTS.md"])
