"""What one release stored opens, whole, in every later one. What a later one stored is refused untouched."""

import contextlib
import re
import sqlite3

import pytest

from tests.compatibility.stored import FIXTURES, opened

RELEASES = pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*.tar.gz")), ids=lambda path: path.name)
_HOME, _PROJECT = "home/terret", "home/project"
_COMPARE = "compare ../../experiment/compare.json --model script:../../script-1.yaml --pairs 2 --out ../../comparison"
READERS = {
    f"{_HOME}/settings.json": "config set verify true",
    f"{_HOME}/approvals.json": "skill trust dates --yes",
    f"{_HOME}/resources.db": "resource delete Schedule nightly",
    f"{_HOME}/runs/runs.db": "runs discard {run}",
    f"{_HOME}/runs/{{run}}/workspace/workspace.json": "runs apply {run} --yes",
    f"{_HOME}/drafts/*/draft.json": "doc approve {draft} --yes",
    f"{_HOME}/improve/*/log.json": "improve improve.yaml --apply --yes",
    f"{_HOME}/memory/*.json": "memory show gardener",
    f"{_HOME}/runtimes/own/conformance.json": "runtime list",
    f"{_HOME}/runtimes/own/folders.json": "runtime list",
    f"{_HOME}/skills/shelves/*/shelf.json": "gc",
    f"{_HOME}/skills/shelves/*/entries/dates/quarantine.json": "skill trust dates --yes",
    f"{_PROJECT}/_agents/skills.lock.json": "skill remove money",
    f"{_PROJECT}/_agents/sync.json": "sync",
    f"{_PROJECT}/_agents/tasks.jsonl": "task sync",
    f"{_PROJECT}/.terret/tasks/tasks.db": "task add More",
    f"{_PROJECT}/.terret/context/uses.sqlite": "context --stats",
    f"{_PROJECT}/.terret/jobs/*/job.json": "job wait {job}",
    f"{_PROJECT}/.terret/jobs/*/result.json": "job wait {job}",
    "comparison/design.json": _COMPARE,
    "comparison/trials/001-baseline/trial.json": _COMPARE,
}
BROWSER_READERS = {
    f"{_HOME}/grants.db": "grant revoke --all",
    f"{_HOME}/browser/ledger.db": "browser ledger --clear",
    f"{_HOME}/browser/sites.db": "browser memory clear http://localhost:8001",
    f"{_HOME}/browser/scripts.db": "browser script remove {script}",
}


def kept(old, new):
    """`new` without the keys that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: kept(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [kept(*pair) for pair in zip(old, new, strict=True)]
    return new


def make_newer(file):
    if file.read_bytes().startswith(b"SQLite"):
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        text, count = re.subn(r'"(version|terret)": ?\d+', r'"\1": 99', file.read_text(), count=1)
        assert count
        file.write_text(text)


@RELEASES
def test_a_release_s_data_reads_as_that_release_read_it(fixture):
    with opened(fixture) as (terret, _, printed):
        for arguments, document in printed:
            assert kept(document, terret(*arguments, code=None)) == document, arguments


@RELEASES
@pytest.mark.slow
def test_work_that_a_release_left_can_be_finished(fixture):
    with opened(fixture) as (terret, journey, _):
        journey.finish(terret)


@pytest.mark.parametrize("pattern", READERS | BROWSER_READERS)
def test_newer_data_is_refused_untouched(pattern):
    command = (READERS | BROWSER_READERS)[pattern]
    with opened(FIXTURES / ("1.tar.gz" if pattern in READERS else "2-browser.tar.gz")) as (terret, _, _):
        (file,) = terret.user.folder.glob(pattern.format(**terret.names))
        make_newer(file)
        before = file.read_bytes()

        done = terret.user.terret(*command.format(**terret.names).split(), cwd=terret.repo, code=None)

        assert (done.returncode, "newer Terret" in done.stderr) == (2, True), done.stdout + done.stderr
        assert file.read_bytes() == before
