"""Approval cards, grants and the ledger in the studio."""

import sys

import pytest

from tests.support.browser import PHONE_WIDTH, axe_violations, expect, visit
from tests.support.hands import Keyboard
from tests.support.running import wait_for

pytestmark = pytest.mark.browser

SERVE = """terret job start -- python3 -m http.server --bind 127.0.0.1 8123
until python3 -c 'import socket; socket.create_connection(("127.0.0.1", 8123))' 2>/dev/null; do sleep 0.1; done"""
RAISE = """import sys
from terret.control.cards import raise_card
from terret.control.grants import Asker
print(raise_card(Asker("asker"), "script", None, "sha256:abc", "run the script prices", sys.argv[1]).id)"""
SCRIPT = "Hosts: api.shop.test\n\n// <img src=x onerror=alert(1)> safe\u202eevil\nreturn 1;"


def assert_accessible(page):
    for theme, width in (("dark", PHONE_WIDTH), ("light", 1280)):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=theme)
        page.wait_for_function("(theme) => matchMedia(`(prefers-color-scheme: ${theme})`).matches", arg=theme)
        assert axe_violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_run_waits_for_its_card_which_only_a_gesture_allows(page, user, start_studio):
    site = "http://127.0.0.1:8123"  # in the run's sandbox
    opening = {"call": {"tool": "open_tab", "arguments": {"url": site}}}
    model = user.steps({"shell": SERVE}, opening)
    studio = start_studio("--model", model)
    page.route("**/api/v1/cards?*", lambda route: route.fulfill(json={"cards": []}))  # so no page attends
    visit(page, studio, "/runs/new")
    page.get_by_label("Task").fill("Look at the shop")
    page.get_by_label("Give it a browser").check()
    page.get_by_role("button", name="Start run").click()
    [waiting] = wait_for(lambda: studio.get("/cards")["cards"])
    page.unroute_all()

    card = page.get_by_role("group", name="Approval needed: act on a site")
    expect(card.get_by_text(site, exact=True)).to_be_visible()
    Keyboard(page).press(card.get_by_role("button", name="Allow…"))
    allow = page.get_by_role("dialog").get_by_role("button", name="Allow")
    allow.evaluate("(button) => button.click()")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
    assert studio.get("/grants") == {"grants": []}
    Keyboard(page).press(allow)
    expect(page.get_by_role("main").get_by_role("status").filter(has_text="Succeeded")).to_be_visible()

    [grant] = studio.get("/grants")["grants"]
    assert (grant["origin"], grant["task"]) == (site, waiting["holder"])
    page.get_by_role("navigation").get_by_role("link", name="Browser").click()
    row = page.get_by_role("table", name="Activity").get_by_role("row").filter(has_text="open_tab")
    for shown in (site, "Irreversible", "Done"):
        expect(row).to_contain_text(shown)
    assert_accessible(page)
    Keyboard(page).press(page.get_by_role("button", name=f"Revoke {site}"))
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    assert studio.get("/grants") == {"grants": []}


def test_a_script_is_shown_exactly_on_any_page_and_can_be_denied(page, user, start_studio):
    studio = start_studio()
    card_id = user.run(sys.executable, "-c", RAISE, SCRIPT).stdout.strip()
    visit(page, studio, "/skills")
    card = page.get_by_role("group", name="Approval needed: run a script")
    assert card.locator("pre").text_content() == SCRIPT.replace("\u202e", "[U+202E]")
    expect(page.get_by_text("The studio is loading")).to_have_count(0)
    expect(page.locator("#announcer")).to_contain_text("Approval needed")
    assert_accessible(page)
    Keyboard(page).press(card.get_by_role("button", name="Allow…"))
    assert axe_violations(page) == []
    page.keyboard.press("Escape")
    assert studio.post(f"/cards/{card_id}/allow", {"seconds": 0}, status=400)["error"]["code"] == "invalid-request"

    Keyboard(page).press(card.get_by_role("button", name="Deny"))
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    expect(card).to_have_count(0)
    assert studio.post(f"/cards/{card_id}/allow", status=404)["error"]["code"] == "unknown-card"
    assert studio.get("/grants") == {"grants": []}
