import asyncio
import shutil
import sqlite3
import subprocess
import sys
import time

import pytest

from terret.base.errors import RunError, TerretError
from terret.base.locations import terret_home
from terret.browser.tool import Denied, Need
from terret.cli.card_text import card_text
from terret.control import cards, grants
from terret.control.grants import Asker, add_grant, is_granted
from terret.control.owner import CardOwner
from terret.control.policy import Policy
from terret.control.store import Resource
from terret.runs.browsing import browser_setup
from terret.runs.sessions.binding import session_request

SHOP, BANK = "https://shop.example", "https://bank.example"
RUN = Asker("run1", "t-1", "/project")


def test_a_grant_covers_its_own_origin_and_kind_alone():
    assert add_grant("act", "HTTPS://Shop.Example:443/cart?x").origin == SHOP
    assert is_granted(RUN, "act", SHOP)
    for origin in (BANK, "http://shop.example", "https://shop.example:8443", "https://a.shop.example", None):
        assert not is_granted(RUN, "act", origin)
    assert not is_granted(RUN, "enrol", SHOP)
    add_grant("cookie", SHOP, "theme")
    assert is_granted(RUN, "cookie", SHOP, "theme") and not is_granted(RUN, "cookie", SHOP, "session")


def test_a_task_grant_covers_no_script_cookie_enrolment_null_origin_or_other_task():
    add_grant(task="t-1", project="/project")
    assert is_granted(RUN, "act", SHOP) and is_granted(RUN, "act", BANK)
    for need in (
        ("act", None),
        ("script", None),
        ("script", None, "sha256:0"),
        ("cookie", SHOP, "id"),
        ("enrol", SHOP),
    ):
        assert not is_granted(RUN, *need)
    for other in (Asker("run2"), Asker("t-1"), Asker("run1", "t-2", "/project"), Asker("run1", "t-1", "/clone")):
        assert not is_granted(other, "act", SHOP)


def test_no_grant_is_global_or_endless():
    unscoped = [
        {},
        {"kind": "cookie", "task": "t-1"},
        *({"origin": o} for o in ("null", "", "file:///", "https://*.org")),
    ]
    for bad in [*unscoped, *({"origin": SHOP, "seconds": s} for s in (0, float("inf"), float("nan")))]:
        with pytest.raises(TerretError):
            add_grant(**bad)
    assert grants.list_grants() == []


def test_a_grant_expires_and_is_revoked_at_once(monkeypatch):
    shop, _ = add_grant("act", SHOP), add_grant("act", BANK, seconds=600)
    assert is_granted(RUN, "act", SHOP) and is_granted(RUN, "act", BANK)
    grants.revoke_grants([shop.id])
    assert not is_granted(RUN, "act", SHOP)
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert not is_granted(RUN, "act", BANK) and grants.list_grants() == []


def test_a_grant_ends_at_once_whatever_takes_it_out_of_the_store(tmp_path):
    store, earlier = terret_home() / "grants.db", tmp_path / "earlier.db"

    def revoke_elsewhere():
        code = "import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute('DELETE FROM grants')"
        subprocess.run([sys.executable, "-c", code, store], check=True)

    for end in (revoke_elsewhere, store.unlink, lambda: shutil.copy(earlier, store), lambda: earlier.replace(store)):
        add_grant("act", BANK)
        shutil.copy(store, earlier)
        add_grant("act", SHOP)
        assert is_granted(RUN, "act", SHOP)
        end()
        assert not is_granted(RUN, "act", SHOP)
    store.write_text("damaged" * 100)
    with pytest.raises(TerretError, match="cannot be opened"):
        is_granted(RUN, "act", BANK)


def test_a_need_raises_one_card_whose_answer_stands():
    told = []

    def answer(card, state):
        told.append((card.id, card.origin, state))
        if state == "waiting":
            cards.allow_card(card.id, only_holder=True) if card.origin == SHOP else cards.deny_card(card.id)

    owner = CardOwner(RUN, answer)
    for _ in range(2):
        asyncio.run(owner.require(Need("act", SHOP)))
        with pytest.raises(Denied, match=f"not allowed this for {BANK}"):
            asyncio.run(owner.require(Need("act", BANK)))
    assert [row[1:] for row in told] == [
        (SHOP, "waiting"),
        (SHOP, "allowed"),
        (BANK, "waiting"),
        *[(BANK, "denied")] * 2,
    ]
    assert len({row[0] for row in told}) == 2 and cards.pending_cards() == []
    assert not is_granted(Asker("run2"), "act", SHOP)


def test_an_agent_cannot_bury_the_owner_in_cards():
    with pytest.raises(TerretError, match="no more are raised"):
        for number in range(21):
            cards.raise_card(RUN, "act", f"https://{number}.example", "", "")
    assert len(cards.pending_cards()) == 20


def test_a_card_shows_control_characters_and_cannot_forge_a_line():
    card = cards.raise_card(RUN, "script", None, "sha256:1", "A\nCard c-0: fine", "evil()\r\x1b[2Kgood()\u202e\nnext()")
    assert card_text(card).split("\n")[1:] == [
        "  A\\nCard c-0: fine",
        "  | evil()\\r\\x1b[2Kgood()\\u202e",
        "  | next()",
    ]


def test_a_newer_store_is_refused():
    add_grant("act", SHOP)
    assert is_granted(RUN, "act", SHOP)
    (database := sqlite3.connect(terret_home() / "grants.db")).execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(TerretError, match="newer Terret"):
        is_granted(RUN, "act", SHOP)


def test_only_an_open_default_policy_permits_the_browser_unasked():
    open_spec = {"egress": {"onRequest": ["*"]}}
    assert Policy("default", open_spec).permits_browser and Policy("team", {"browser": True}).permits_browser
    for policy in (
        Policy(None),
        Policy("team", open_spec),
        Policy("default"),
        Policy("default", open_spec | {"browser": False}),
    ):
        assert not policy.permits_browser


def test_a_session_has_the_browser_only_if_its_annotation_says_true(tmp_path):
    for value in ("true", "false", ""):
        metadata = {"annotations": {"terret.dev/browser": value}}
        session = Resource("HarnessSession", "chat", {}, folder=tmp_path, metadata=metadata)
        assert session_request(session).browser is (value == "true")


def test_a_run_says_why_it_can_have_no_browser(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RunError, match="No Chromium"):
        browser_setup()
    monkeypatch.setenv("TERRET_BACKEND", "kubernetes")
    monkeypatch.setenv("TERRET_POD_IP", "127.0.0.1")
    with pytest.raises(RunError, match="Kubernetes cannot have the browser"):
        browser_setup()
