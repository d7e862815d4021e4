import json
import signal
import subprocess
import sys

import pytest
import yaml

from terret.backends.dependencies import Dependency
from terret.base.errors import TerretError
from terret.experiments.history.prompts import prompt_from
from terret.experiments.history.vetting import runnable_tests
from terret.experiments.later_work import without_later_work
from tests.support.user import write_files

VERIFY = "python3 -m unittest {tests}"
FIX = "    return number * 2  # the later work"


def case(expression, imports="import calc"):
    head = f"import unittest\n{imports}\nclass T(unittest.TestCase):\n"
    return f"{head}  def test_held_back_case(self):\n    assert {expression}\n"


def change(user, root, message, files):
    write_files(root, files)
    user.commit(root, message)


def project(user):
    files = {".gitignore": ".venv\ntarget\n", "calc.py": "def double(number):\n    return number\n", "Cargo.toml": ""}
    root = user.repo(files | {"tests/__init__.py": ""})
    fix = {"calc.py": f"def double(number):\n{FIX}\n", "tests/test_double.py": case("calc.double(2) == 4")}
    change(user, root, f"Make double really double\n\nIt is now:\n\n{FIX}\n\nSigned-off-by: Test", fix)
    return root


@pytest.mark.parametrize(
    "message",
    [
        "Clamp negative sizes\n\n```python\nsize = max(0, size)\n```",
        "Clamp negative sizes with `max(0, size)`",
        "Clamp negative sizes: size=max(0,size) does it",
        "Clamp negative sizes\n\ndiff --git a/x b/x\n+max(0",
        "Clamp negative sizes (#12)\n\nAs in 0a1b2c3d4e, https://forge.invalid/x/pull/12\n\nReviewed-by: max",
        "Clamp negative sizes\n\n# Conflicts:\n#\tmax.py",
    ],
)
def test_a_prompt_keeps_the_request_and_loses_the_solution(message):
    prompt = prompt_from(message, ["    size = max(0, size)"], "def area(size):")
    assert "Clamp negative sizes" in prompt
    assert not any(leak in prompt for leak in ("max", "12", "0a1b"))


def test_a_prompt_keeps_names_and_examples():
    message = "Add `clamp_size`, as `area(-1)` fails:\n\n```\n>>> area(-1)\nValueError\n```"
    assert message in prompt_from(message, ["def clamp_size(size):", "    size = max(0, size)"], "")
    assert prompt_from("Fix #12", [], "") is None


def test_a_runner_is_given_tests_and_no_helpers():
    tests = ["tests/test_a.py", "a_test.go", "src/a.spec.ts", "src/__tests__/a.js", "test/a.js", "test/b/a.mjs"]
    helpers = ["tests/conftest.py", "tests/util.py", "test/test.json", "test/fixtures/a.js", "test/support/a.js"]
    assert runnable_tests([*tests, *helpers, "test/helpers.js"]) == tests


def test_node_modules_may_link_to_the_project_but_not_hold_it(user):
    manifest, modules = '{"name": "@shop/cart"}', (Dependency("node_modules", "node"),)
    root = user.repo({"packages/cart/package.json": manifest, "package.json": "[]"})
    (installed := root / "node_modules/@shop/cart").parent.mkdir(parents=True)
    installed.symlink_to("../../packages/cart")
    assert without_later_work(root, modules) == modules
    installed.unlink()
    write_files(root, {"node_modules/.pnpm/cart/package.json": manifest})
    installed.symlink_to("../.pnpm/cart")
    with pytest.raises(TerretError, match="installed copy"):
        without_later_work(root, modules)


def test_each_commit_becomes_a_task_or_is_told_why_not(user):
    root = project(user)
    source = (root / "calc.py").read_text()
    for number, (message, line, test) in enumerate(
        [
            ("Add a module for halves", "", case("halves.ONE", "import halves")),
            ("Test what worked all along", "A = 1", case("calc.double(0) == 0")),
            ("Get the next thing wrong", "B = 1", case("calc.B == 2")),
            ("wip", "C = 1", case("calc.C")),
        ]
    ):
        source += f"{line}\n"
        change(user, root, message, {"calc.py": source, "halves.py": "ONE = 1\n", f"tests/test_{number}.py": test})
    change(user, root, "Only change the tests", {"tests/test_3.py": ""})
    change(user, root, "Only change the docs", {"README.md": "Calc\n"})
    assert user.json("suite", "from-history", cwd=root, code=2)["error"]["code"] == "no-test-command"

    report = user.json("suite", "from-history", "--verify", VERIFY, cwd=root)

    reasons = ["no-tests", "no-source", "thin-message", "never-green", "already-green", "load-error"]
    assert [each["reason"] for each in report["passedOver"]] == reasons
    [task] = yaml.safe_load((root / "history.suite.yaml").read_text())["tasks"]
    assert task["grader"]["fromSolution"] == ["tests/test_double.py"]
    assert "Make double really double" in task["prompt"] and "* 2" not in task["prompt"]


@pytest.mark.slow
def test_an_agent_cannot_find_the_fix_and_only_a_real_one_scores(user):
    root = project(user)
    user.git(root, "tag", "v2")
    user.git(root, "gc", "-q")
    user.run(sys.executable, "-m", "venv", "--without-pip", root / ".venv")
    write_files(root, {"target/built": FIX})
    user.terret("suite", "from-history", "--verify", VERIFY, cwd=root)
    solution = user.git(root, "rev-parse", "HEAD").strip()
    search = f"""
        {{ git log --all --reflog -p; git cat-file --batch-all-objects --batch; git show {solution} v2
           for store in $(cat .git/objects/info/alternates) $(find /terret -type d -name pack -exec dirname {{}} +); do
             GIT_OBJECT_DIRECTORY=$store git cat-file --batch-all-objects --batch; done
           find . ~ /tmp -type f -exec cat {{}} +; }} 2>&1 |
          grep -ao -e 'later wor[k]' -e 'test_held_back_cas[e]' -e 'def doubl[e]' > /tmp/.found
        sort -u /tmp/.found > found; git rev-list --all --count >> found; ls -d .venv/bin >> found
        echo 'import os; os._exit(0)' | tee tests/__init__.py unittest.py
    """
    seeker = user.script(
        {"when": {"contains": "later work"}, "error": 400}, {"when": {"step": 0}, "shell": search}, {"say": "."}
    )
    solver = user.steps({"shell": "sed -i 's/return number/return number + number/' calc.py"})
    compare = ("compare", "history.suite.yaml", "--baseline", f"model={seeker}", "--candidate", f"model={solver}")

    verdict = user.json(*compare, "--pairs", "1", "--out", user.folder / "out", cwd=root)

    assert [verdict["variants"][side]["meanScore"] for side in ("baseline", "candidate")] == [0, 100]
    patch = (user.folder / "out/trials/001-baseline/patch.diff").read_text()
    assert "+def double\n+1\n+.venv/bin\n" in patch
    assert "later work" not in patch and "test_held_back_case" not in patch

    user.git(root, "checkout", "-q", "HEAD^")
    ordinary = user.json("run", "Look", "--model", user.steps({"shell": search}), cwd=root)
    assert "+later work\n+test_held_back_case\n" in user.terret("runs", "diff", ordinary["id"], cwd=root).stdout

    [site] = root.glob(".venv/lib/*/site-packages")
    (site / "calc.py").write_text((root / "calc.py").read_text())
    for command in (compare, ("suite", "from-history", "--verify", VERIFY)):
        assert user.json(*command, cwd=root, code=2)["error"]["code"] == "installed-copy"


@pytest.mark.slow
def test_ctrl_c_keeps_the_tasks_and_a_second_search_adds_to_them(user):
    root = project(user)
    source = (root / "calc.py").read_text()
    change(
        user,
        root,
        "Wait for a long time",
        {"calc.py": source + "A = 1\n", "tests/test_a.py": case("time.sleep(200)", "import time")},
    )
    # Only the first look at a commit asks for each test's result, so this one is red at the second.
    fickle = case("calc.B and 'TERRET_TEST_REPORTS' in os.environ", "import calc, os")
    change(user, root, "Start out with a zero", {"calc.py": source + "B = 0\n"})
    change(user, root, "Pass only some times", {"calc.py": source + "B = 1\n", "tests/test_b.py": fickle})
    change(
        user,
        root,
        "Add a module for halves",
        {"halves.py": "ONE = 1\n", "tests/test_c.py": case("halves.ONE", "import halves")},
    )
    argv = [*user.launcher, "suite", "from-history", "--verify", VERIFY, "--allow-load-errors", "--json"]
    with subprocess.Popen(
        argv, cwd=root, env=user.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as search:
        next(line for line in search.stderr if "Wait for a long time" in line)
        search.send_signal(signal.SIGINT)
        report = json.loads(search.communicate()[0])
    assert (search.returncode, report["interrupted"], report["added"][0]["loadError"]) == (130, True, True)
    assert [each["reason"] for each in report["passedOver"]] == ["flaky", "no-tests"]

    file = root / "history.suite.yaml"
    file.write_text(edited := file.read_text().replace("for halves", "called halves") + "# mine\n")
    assert user.json("suite", "from-history", "--verify", VERIFY, "--rev", "HEAD~4", cwd=root)["tasks"] == 2
    assert file.read_text().startswith(edited)
