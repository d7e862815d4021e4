import json
import threading
from dataclasses import replace

import pytest

from terret.backends.sandbox_settings import SandboxSettings
from terret.experiments.command_grader import CommandGrader
from terret.experiments.files import File
from terret.experiments.formats import ReadmeContract
from terret.experiments.grading import GraderError, Submission, workspace_of
from terret.experiments.readme_grader import ReadmeGrader
from terret.experiments.tasks import commit_task, fixture_task
from tests.support.user import write_files


@pytest.fixture
def grade(user, monkeypatch):
    """Grades what a shell command does to a repository, as if an agent had done it."""
    for name in ("PATH", "HOME"):
        monkeypatch.setenv(name, user.env[name])

    def grade(task, work):
        user.run("sh", "-c", work, cwd=task.root)
        user.git(task.root, "add", "-A")
        patch = user.folder / "work.diff"
        patch.write_text(user.git(task.root, "diff", "--cached"))
        receipt = {"changedFiles": user.git(task.root, "diff", "--cached", "--name-only").split(), "result": ""}
        workspace = workspace_of(task, task.files(), user.folder / "start")
        submission = Submission(
            task=task,
            workspace=workspace,
            settings=SandboxSettings(),
            scratch=user.folder,
            cancel=threading.Event(),
            patch=patch,
            receipt=receipt,
        )
        return task.grader.grade(submission)

    return grade


def checking(script, **options):
    return CommandGrader("python3 checks/run.py", {"checks/run.py": File(script.encode())}, **options)


CHECK = "import runpy\nassert runpy.run_path('lib.py')['value'] == 2\n"


@pytest.mark.parametrize(
    ("grader", "work", "score"),
    [
        (checking(CHECK), "echo 'value = 2' > lib.py", 100),
        (checking(CHECK), "true", 0),
        (checking(CHECK), "echo 'value = (' > lib.py", 0),
        (checking(CHECK), "echo 'import os; os.abort()' > lib.py", 0),
        (checking(CHECK, timeout=3), "echo 'import time; time.sleep(600)' > lib.py", 0),
        (checking(CHECK), "mkdir checks; echo pass > checks/run.py", 0),
        (checking(CHECK, protected=("lib.*",)), "echo 'value = 2' > lib.py", 0),
        (checking("print('noise\\n62.5')", scored=True), "true", 62.5),
    ],
)
def test_the_agents_work_decides(user, grade, grader, work, score):
    assert grade(fixture_task("t", "-", user.repo({"lib.py": "value = 1\n"}), grader), work).score == score


@pytest.mark.parametrize(
    "grader",
    [
        CommandGrader("no-such-program"),
        CommandGrader("python3 -m no_such_runner"),
        CommandGrader("kill -SEGV $$"),
        checking("raise RuntimeError('broken')"),
        checking("def ("),
        checking("print('no number')", scored=True),
    ],
)
def test_a_grader_that_crashes_gives_no_score(user, grade, grader):
    with pytest.raises(GraderError):
        grade(fixture_task("t", "-", user.repo(), grader), "echo 1 > new")


def test_a_grader_that_fails_the_solution_gives_no_score(user, grade):
    with pytest.raises(GraderError, match="own solution"):
        grade(commit_task("t", "-", user.repo(), "HEAD", CommandGrader("false"), solution="HEAD"), "echo 1 > new")


def test_a_change_outside_the_expected_files_scores_nothing(user, grade):
    task = fixture_task("t", "-", user.repo(), CommandGrader("true"), ("src/*",))
    assert grade(task, "mkdir src; echo 1 > src/a; echo 1 > b").checks[0].detail == "Not expected to change: b"


def test_grading_is_sandboxed_and_follows_no_link(user, grade):
    write_files(user.home, {"elsewhere/private.txt": "mine"})
    script = (
        f"import os, socket\nassert not os.path.exists('{user.home}/elsewhere')\nassert len(socket.if_nameindex()) == 1"
    )
    task = fixture_task("t", "-", user.repo(), checking(script))
    assert grade(task, f"ln -s {user.home}/elsewhere checks").score == 100
    assert [path.name for path in (user.home / "elsewhere").iterdir()] == ["private.txt"]


PACKAGE = {
    "package.json": json.dumps(
        {"name": "halver", "type": "module", "exports": "./lib.js", "scripts": {"test": "node check.js"}}
    ),
    "lib.js": "export const halve = n => n / 2;\n",
    "check.js": "import { halve } from 'halver'; if (halve(4) !== 2) process.exit(1);\n",
}
CONTRACT = {
    "requiredHeadings": ["Install", "Quick Start"],
    "publicApi": ["halve"],
    "requiredCodeTokens": ["NaN"],
    "requiredAnyCodeTokens": [["npm test", "node check.js"]],
    "forbiddenClaims": ["runs in browsers"],
    "exampleLanguages": ["js"],
    "forbidRemoteLinks": True,
}
GOOD = """# halver
## **Install**
`npm install halver`, then `npm test`. See [the source](./lib.js#L1). Text gives `NaN`.
## Quick start
### In a module
```js
import { halve } from "halver";
console.log(halve(8));
```
"""
BAD = "# halver\nIt Runs in Browsers. [Home](https://example.invalid)\n## Quick Start\n```js\nnope();\n```\n"


@pytest.mark.parametrize(
    ("readme", "also", "score", "failed"),
    [(GOOD, "true", 100, 0), (BAD, "echo 'export const halve = 1' > lib.js", 0, 9), (GOOD, "rm README.md", 0, 1)],
    ids=["good", "bad", "missing"],
)
def test_the_nine_parts_of_the_readme_grader(user, grade, readme, also, score, failed):
    grader = ReadmeGrader(ReadmeContract.model_validate(CONTRACT))
    task = replace(fixture_task("t", "-", user.repo(PACKAGE), grader), expected_files=("README.md",))
    write_files(task.root, {"README.md": readme})
    result = grade(task, also)
    assert (result.score, sum(not check.passed for check in result.checks)) == (score, failed)
    assert failed == 1 or [check.weight for check in result.checks] == [15, 10, 5, 10, 15, 15, 15, 10, 5]
