"""`terret falsify` on Python projects and on plain scripts."""

import signal
import subprocess
import sys
import sysconfig
import time

import psutil
import pytest

from tests.falsify.support import changed_repo, state_of, verdicts
from tests.support.user import write_files

BUG = "def add(a, b):\n    return a - b\n"
FIX = "def add(a, b):\n    return a + b\n"
OLD_TESTS = """
import pytest
from calc import add

def test_untouched():
    assert add(1, 0) == 1

def test_dropped():
    assert add(5, 0) == 5

@pytest.mark.parametrize("a, b, total", [(0, 0, 0)])
def test_table(a, b, total):
    assert add(a, b) == total
"""
NEW_TESTS = """
import pytest
from calc import add

def test_untouched():
    # A comment is no change.
    assert add(1, 0) == 1

@pytest.mark.parametrize("a, b, total", [(0, 0, 0), (1.5, 2, 3.5)])
def test_table(a, b, total):
    assert add(a, b) == total

class Shared:
    def test_inherited(self):
        assert add(2, 2) == 4

class TestAdd(Shared):
    def test_vacuous(self):
        assert add(0, 0) == 0

    @pytest.mark.skip
    def test_skipped(self):
        assert add(7, 7) == 14

def test_left_out():
    assert add(8, 8) == 16

def test_late_import():
    from calc import double
"""


def install(user, repo):
    """An environment with pytest, in which the project is an editable install."""
    user.run(sys.executable, "-m", "venv", "--without-pip", repo / ".venv")
    packages = next(repo.glob(".venv/lib/*/site-packages"))
    names = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py.py")
    user.run("cp", "-a", *(f"{sysconfig.get_path('purelib')}/{name}" for name in names), packages)
    write_files(repo, {".venv/.gitignore": "*\n", packages / "calc.pth": f"{repo}/src\n"})


def test_each_changed_test_gets_its_own_verdict_and_nothing_is_touched(user):
    # The wrapper sets its own PYTHONPATH, and starts pytest twice.
    makefile = "test:\n\t-PYTHONPATH=. python -m pytest -q tests -k 'not left_out'\n\tpython -m pytest -q other\n"
    before = {
        "Makefile": makefile,
        "src/calc.py": BUG,
        "tests/test_calc.py": OLD_TESTS,
        "other/conftest.py": "import pytest\n@pytest.fixture\ndef b():\n    return 0\n",
        "other/test_fixture.py": "from calc import add\ndef test_up(b):\n    assert add(0, b) == b\n"
        "def test_any(b):\n    assert add(0, b) is not None\n",
    }
    repo = user.repo(before)
    install(user, repo)
    user.git(repo, "switch", "-qc", "fix")
    write_files(repo, {"src/calc.py": FIX + "def double(a):\n    return 2 * a\n", "tests/test_calc.py": NEW_TESTS})
    user.commit(repo)
    new_file = "from calc import double\ndef test_double():\n    assert double(2) == 4\n"
    write_files(
        repo, {"tests/test_new.py": new_file, "other/conftest.py": before["other/conftest.py"].replace("0", "3")}
    )
    state = state_of(repo)

    report = user.json("falsify", "--", "make", "test", cwd=repo, code=1)

    assert verdicts(report) == {
        "test_table": "proven",
        "Shared.test_inherited": "proven",
        "TestAdd.test_vacuous": "vacuous",
        "TestAdd.test_skipped": "skipped",
        "test_left_out": "not-run",
        "test_late_import": "load-error",
        "test_double": "load-error",
        "test_up": "proven",
        "test_any": "vacuous",
    }
    tests = {test["name"]: test for test in report["tests"]}
    assert [(c["base"], c["new"]) for c in tests["test_table"]["cases"]] == [("passed", "passed"), ("failed", "passed")]
    assert [tests[name]["change"] for name in ("test_table", "test_double", "test_up")] == [
        "changed",
        "added",
        "indirect",
    ]
    assert (report["verdict"], report["sourceFiles"]) == ("vacuous", ["src/calc.py"])
    assert report["deletedTests"] == [{"name": "test_dropped", "file": "tests/test_calc.py", "line": 8}]
    assert state_of(repo) == state
    assert [path.name for path in (user.terret_home / "falsify").iterdir()] == ["lock"]


def test_no_sandbox_imports_the_copy_and_reads_the_commands_own_report(user):
    test = "from calc import add\ndef test_add():\n    assert add(1, 2) == 3\n"
    repo = changed_repo(user, {"src/calc.py": BUG}, {"src/calc.py": FIX, "tests/test_calc.py": test})
    install(user, repo)
    text = user.terret("falsify", "--no-sandbox", "--", "python -m pytest -q --junitxml=out.xml", cwd=repo).stdout
    assert "tests/test_calc.py:2 test_add (added)\n      assert -1 == 3\n" in text
    assert "Proven: 1 test is red on the base" in text
    assert not (repo / "out.xml").exists()


def unit_test(*lines, imports="import calc"):
    body = "".join(f"\n        {line}" for line in lines)
    return f"import unittest\n{imports}\nclass Calc(unittest.TestCase):\n    def test_it(self):{body}\n"


def test_unittest_with_subtests_data_and_a_test_that_the_change_breaks(user):
    from_data = unit_test("self.assertEqual(calc.add(0, int(open('tests/b.txt').read())) < 0, False)")
    before = {"calc.py": BUG, "tests/__init__.py": "", "tests/b.txt": "0", "tests/test_data.py": from_data}
    before["tests/test_old.py"] = unit_test("self.assertEqual(calc.add(1, 1), 0)")
    subtests = unit_test("for b in (0, 1):", "    with self.subTest(b):", "        self.assertEqual(calc.add(0, b), b)")
    repo = changed_repo(user, before, {"calc.py": FIX, "tests/b.txt": "4", "tests/test_sub.py": subtests})
    report = user.json("falsify", "--", "python3", "-m", "unittest", cwd=repo, code=1)
    assert {(test["file"], test["change"], test["verdict"]) for test in report["tests"]} == {
        ("tests/test_sub.py", "added", "proven"),
        ("tests/test_data.py", "indirect", "proven"),
        ("tests/test_old.py", "unchanged", "failing"),
    }
    assert report["verdict"] == "failing"


def test_an_import_error_alone_passes_only_when_allowed(user):
    test = unit_test("self.assertEqual(add(1, 2), 3)", imports="from calc import add")
    repo = changed_repo(user, {"calc.py": ""}, {"calc.py": FIX, "test_calc.py": test})
    report = user.json("falsify", "--", "python3", "-m", "unittest", cwd=repo, code=1)
    assert (report["verdict"], verdicts(report)) == ("inconclusive", {"Calc.test_it": "load-error"})
    assert "cannot import name 'add'" in report["tests"][0]["cases"][0]["message"]
    user.terret("falsify", "--allow-load-errors", "--", "python3", "-m", "unittest", cwd=repo)


def test_a_test_that_the_base_never_reached_is_not_counted_as_red(user):
    after = {"calc.py": FIX, "test_a.py": unit_test("assert calc.add(1, 2) == 3"), "test_b.py": unit_test("pass")}
    repo = changed_repo(user, {"calc.py": BUG}, after)
    report = user.json("falsify", "--", "python3", "-m", "unittest", "--failfast", cwd=repo, code=1)
    assert [test["verdict"] for test in report["tests"]] == ["proven", "not-run-on-base"]


@pytest.mark.parametrize(
    ("check", "verdict"),
    [("grep -q + calc.py", "proven"), ("true", "vacuous"), ("false", "failing"), ("./tool", "inconclusive")],
)
def test_a_runner_without_results_is_judged_as_a_whole(user, check, verdict):
    repo = changed_repo(user, {"calc.py": BUG}, {"calc.py": FIX, "check.sh": check, "tool": "#!/bin/sh\n"})
    (repo / "tool").chmod(0o755)
    report = user.json("falsify", "--as-test", "*.sh", "--", "sh", "check.sh", cwd=repo, code=int(verdict != "proven"))
    assert (report["verdict"], report["perTest"], report["tests"]) == (verdict, False, [])


def test_bad_input_and_changes_without_tests(user):
    repo = user.repo({"calc.py": BUG, "test_calc.py": unit_test("pass")})
    assert (
        user.json("falsify", "--base", "nowhere", "--", "true", cwd=repo, code=2)["error"]["code"] == "unknown-revision"
    )
    assert user.json("falsify", cwd=repo, code=2)["error"]["code"] == "usage"
    (repo / "test_calc.py").unlink()
    text = user.terret("falsify", "--", "true", cwd=repo, code=1).stdout
    assert "in need of a guard" in text and "test_calc.py:4 Calc.test_it" in text and "No test was added" in text


def test_a_hang_on_the_base_is_no_proof(user):
    repo = changed_repo(user, {"calc.py": BUG}, {"calc.py": FIX, "tests/check.sh": "grep -q + calc.py || sleep 600"})
    report = user.json("falsify", "--timeout", "4", "--", "sh", "tests/check.sh", cwd=repo, code=1)
    assert report["runs"]["base"]["stopped"] == "did not finish within 4 seconds"


def test_an_interruption_leaves_nothing_behind(user):
    repo = changed_repo(user, {"calc.py": BUG}, {"calc.py": FIX, "tests/check.sh": "exec sleep 600"})
    for number, code in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):  # the second also clears what the first left
        popen = subprocess.Popen([*user.launcher, "falsify", "sh", "tests/check.sh"], cwd=repo, env=user.env)
        deadline = time.monotonic() + 120
        while len(sleepers := _named(popen.pid, "sleep")) < 2:
            assert time.monotonic() < deadline and popen.poll() is None
            time.sleep(0.05)
        popen.send_signal(number)
        assert popen.wait(120) == code
        assert not psutil.wait_procs(sleepers, 120)[1]
    assert [path.name for path in (user.terret_home / "falsify").iterdir()] == ["lock"]


def _named(pid, name):
    try:
        return [child for child in psutil.Process(pid).children(recursive=True) if child.name() == name]
    except psutil.Error:
        return []
