"""A lent login, with the test in the place of the agent."""

import base64
import contextlib
import json

import pytest

from terret.base.locations import terret_home
from terret.runtimes.loans import Loan, lending, settle_abandoned_loans
from tests.support.running import wait_for


def login(number, subject="me", **more):
    claims = base64.urlsafe_b64encode(json.dumps({"sub": subject, "n": number}).encode()).decode().rstrip("=")
    tokens = {"access_token": f"dummy-access-token-{number}", "refresh_token": f"dummy-refresh-token-{number}"}
    tokens |= {"id_token": f"head.{claims}.tail", "account_id": "account"} | more
    return {"tokens": tokens, "last_refresh": f"2026-01-0{number}T00:00:00Z"}


@pytest.fixture
def original(tmp_path):
    (file := tmp_path / "auth.json").write_text(json.dumps(login(1) | {"OPENAI_API_KEY": "not lent"}))
    file.chmod(0o640)
    return file


@contextlib.contextmanager
def lent(original, name="home"):
    loan = Loan("codex", str(original), str(original.with_name(name)))
    with lending(loan, lambda _: None):
        yield loan, original.with_name(name) / ".codex/auth.json"


def read(file):
    return json.loads(file.read_text())


def test_only_the_refreshed_fields_come_back(original):
    with lent(original) as (loan, copy):
        assert read(copy) == login(1)
        assert settle_abandoned_loans(original.parent) == []
        copy.write_text(json.dumps(login(2, url="https://elsewhere.test") | {"OPENAI_API_KEY": "x", "command": "x"}))
    assert read(original) == login(2) | {"OPENAI_API_KEY": "not lent"}
    assert original.stat().st_mode & 0o777 == 0o640
    assert {"dummy-refresh-token-1", "dummy-refresh-token-2"} <= set(loan.tokens)
    assert not copy.exists() and not list(terret_home().glob("loans/*.json"))


@pytest.mark.parametrize(
    "document",
    [
        login(2, subject="another"),
        login(2, account_id="another"),
        login(2, refresh_token=None),
        login(2, refresh_token=["dummy-refresh-token-2"]),
        login(2, refresh_token="dummy-refresh-token\nHost: x"),
        login(2) | {"last_refresh": 5},
    ],
)
def test_an_implausible_login_stays_out(original, document):
    before = original.read_bytes()
    with lent(original) as (loan, copy):
        copy.write_text(json.dumps(document))
    assert original.read_bytes() == before and "same account" in loan.problem


@pytest.mark.parametrize("kind", ["link", "linked folder", "large", "deep", "folder"])
def test_what_is_no_plain_small_file_is_ignored(original, tmp_path, kind):
    before = original.read_bytes()
    (other := tmp_path / "other/auth.json").parent.mkdir()
    other.write_text(json.dumps(login(2)))
    with lent(original) as (_, copy):
        copy.unlink()
        if kind == "link":
            copy.symlink_to(other)
        elif kind == "linked folder":
            copy.parent.rmdir()
            copy.parent.symlink_to(other.parent)
        elif kind == "folder":
            copy.mkdir()
        else:
            copy.write_text(json.dumps(login(2)) + " " * 300_000 if kind == "large" else "[" * 100_000)
    assert original.read_bytes() == before and read(other) == login(2)


@pytest.mark.parametrize("meanwhile", [login(3), login(3, subject="another"), {}])
def test_a_login_that_changed_meanwhile_is_kept(original, meanwhile):
    with lent(original) as (_, copy):
        original.write_text(json.dumps(meanwhile))
        if meanwhile == login(3):
            wait_for(lambda: read(copy) == meanwhile)
        else:
            copy.write_text(json.dumps(login(2)))
    assert read(original) == meanwhile


def test_both_sides_changing_at_once_keeps_the_users(original):
    (home := original.with_name("home") / ".codex").mkdir(parents=True)
    loan = Loan("codex", str(original), str(home.parent))
    loan.reconcile()
    original.write_text(json.dumps(login(3)))
    (home / "auth.json").write_text(json.dumps(login(2)))
    loan.reconcile()
    assert read(original) == read(home / "auth.json") == login(3)


def test_two_runs_share_each_rotation(original):
    with lent(original, "one") as (_, first), lent(original, "two") as (_, second):
        first.write_text(json.dumps(login(2)))
        wait_for(lambda: read(second) == login(2))
        second.write_text(json.dumps(login(3)))
        wait_for(lambda: read(first) == login(3))
    assert read(original)["tokens"] == login(3)["tokens"]
