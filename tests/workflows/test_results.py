import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from terret.backends.workspace import Copy
from terret.runs.steering import Brief
from terret.runs.workflows.results import InvalidResultError, ResultForm
from tests.support.user import write_files
from tests.workflows.support import result


@pytest.fixture
def read(tmp_path):
    copy = Copy(tmp_path / "copy")
    files = {"a.py": "one\r\ntwo", "pkg/b.py": "one\n", "empty": "", "blob": b"\0\1\n", ".git/config": "x\n"}
    write_files(copy.files, files)
    write_files(tmp_path, {"outside/secret": "x\n"})
    (copy.files / "link").symlink_to(tmp_path / "outside/secret")
    (copy.files / "linked").symlink_to(tmp_path / "outside")
    place = SimpleNamespace(copy=copy, root=Path("/repo"), workspace=SimpleNamespace(folder=Path("pkg")))

    def read(answer, **brief):
        text = answer if isinstance(answer, str) else json.dumps(answer)
        return ResultForm(("done", "stuck"), Brief(**brief)).read(text, place)

    return read


def test_the_last_result_is_found_among_prose_and_keeps_only_what_was_asked_for(read):
    final = json.dumps(result("done", 'Braces {"status": 1} and half a pair \ud83d', aside="CHATTER"), indent=2)
    answer = f'At first {json.dumps(result("stuck"))}, then {{"broken\n```json\n{final}\n```\nSee {{"x": 1}}.'
    assert read(answer) == result("done", 'Braces {"status": 1} and half a pair ?')


def test_paths_are_given_from_the_top(read):
    found = read(result("done", evidence=[("./a.py", 2), ("/repo/pkg/b.py", 1), ("b.py", 1), ("../a.py", 1)]))
    assert [item["file"] for item in found["evidence"]] == ["a.py", "pkg/b.py", "pkg/b.py", "a.py"]


@pytest.mark.parametrize(
    ("file", "line"),
    [
        *(("a.py", 3), ("pkg/b.py", 2), ("empty", 1), ("blob", 1), ("gone.py", 1), ("pkg", 1), ("a\0b", 1)),
        *(("link", 1), ("linked/secret", 1), ("../../outside/secret", 1), ("/a.py", 1), (".git/config", 1)),
    ],
)
def test_evidence_must_name_a_real_line_of_the_copy(read, file, line):
    with pytest.raises(InvalidResultError, match=r"^\""):
        read(result("done", evidence=[(file, line)]))


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ("All done!", "no valid JSON object"),
        ('{"a":' * 100_000, "no valid JSON object"),
        (result("finished"), "status: 'finished' is not one of"),
        (result("done", confidence=1.5), "confidence"),
        (result("done", confidence=float("nan")), "confidence"),
        (result("done", confidence=True), "confidence"),
        (result("done", " "), "summary"),
        (result("done", "x" * 60_000), "longer than"),
        (result("done", needsMoreContext="no"), "needsMoreContext"),
        (result("done", evidence=[("a.py", 0)]), r"evidence\[0\].line"),
        ({"status": "done"}, "'summary' is a required"),
    ],
    ids=range(11),
)
def test_an_invalid_result_is_explained(read, answer, problem):
    with pytest.raises(InvalidResultError, match=problem):
        read(answer)


def test_a_brief_adds_fields_and_a_check(read):
    def consistent(found, files):
        return "A blocker is open." if found["blockers"] and (files / "a.py").exists() else None

    brief = {"fields": {"blockers": {"type": "integer"}}, "check": consistent}
    assert read(result("done", blockers=0), **brief)["blockers"] == 0
    for answer, problem in ((result("done"), "'blockers' is a required"), (result("done", blockers=1), "is open")):
        with pytest.raises(InvalidResultError, match=problem):
            read(answer, **brief)
