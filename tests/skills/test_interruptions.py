"""Each command is killed before each of its renames in turn, which are the moments at which anything changes."""

import shutil
import sys
from itertools import count

import pytest

from tests.skills.support import contents, holders, skill_text
from tests.support.user import write_files

pytestmark = pytest.mark.slow

KILLED = """
import os, sys
from terret.cli.main import main

left = [int(sys.argv.pop(1))]
def count_down(event, arguments):
    if event == "os.rename":
        left[0] -= 1
        if left[0] < 0:
            os._exit(9)
sys.addaudithook(count_down)
main()
"""


@pytest.mark.parametrize(
    ("first", "words", "verdicts"),
    [
        (("update", "pdf"), ("trust", "pdf", "--yes", "--force"), {"pdf": "active"}),
        (("list",), ("disable", "pdf"), {"pdf": "disabled"}),
        (("disable", "pdf"), ("enable", "pdf"), {"pdf": "drifted"}),
        (("list",), ("remove", "pdf", "--yes"), {}),
    ],
    ids=["trust", "disable", "enable", "remove"],
)
def test_a_killed_command_loses_nothing_and_can_be_repeated(project, user, first, words, verdicts):
    write_files(project.get("pdf"), {"mine.md": "My own words"})
    project.source("pdf", {"SKILL.md": skill_text("pdf", "Newer.")})
    project.skill(*first)
    start, ends = shutil.copytree(user.home, user.folder / "start"), []

    for renames in count():
        shutil.rmtree(user.home)
        shutil.copytree(start, user.home)
        done = user.run(sys.executable, "-B", "-c", KILLED, renames, "skill", *words, cwd=project.root, code=None)
        if done.returncode == 9:
            assert not any("mine.md" in skill.folder.file_digests for skill in project.select().active)
            again = project.skill(*words, code=None)
            assert again.returncode == 0 or "There is no skill" in again.stderr, again.stderr
        assert [path for path in holders(user.home, "My own words") if "scratch" not in path]
        assert project.verdicts() == verdicts
        ends.append(contents(project.root))
        if done.returncode != 9:
            break

    assert done.returncode == 0
    assert renames >= 3
    assert all(end == ends[-1] for end in ends)
