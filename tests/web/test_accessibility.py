"""What holds on every page and in every dialog: axe-core's rules, a phone's width, focus, motion and inert text."""

import re

import pytest

from tests.support.browser import PHONE_WIDTH, axe_violations, expect, settle, visit
from tests.support.controller import apply, manifest
from tests.support.hands import Keyboard
from tests.support.running import wait_for
from tests.support.studio_seed import HOSTILE

pytestmark = pytest.mark.slow

PAGES = """
    /runs /runs?q=nothing-like-this /runs/new /runs/{fix} /runs/{hostile} /runs/{harness} /runs/{verification}
    /runs/{denied} /runs/{unmetered} /runs/unknown /agents /agents/coder /agents/reviewer /agents/migrator
    /agents/unknown /harnesses /harnesses?tab=policies /harnesses?tab=sessions /tasks /skills /skills/changelog
    /skills/release-notes /skills/hostile /comparisons /comparisons/{comparison} /context /unknown
""".split()  # noqa: SIM905
FIRST_PAGES = ("/runs", "/runs/new", "/agents", "/harnesses", "/tasks", "/skills", "/comparisons", "/context")
DIALOGS = (
    ("/runs/{hostile}", "Apply"),
    ("/runs/{fix}", "Discard"),
    ("/agents", "New agent"),
    ("/agents/coder", "Edit"),
    ("/agents/coder", "Clear history"),
    ("/harnesses", "Review and approve"),
    ("/harnesses?tab=sessions", "YAML"),
    ("/tasks", "Escape <img"),
    ("/skills/hostile", "Trust"),
    ("/comparisons/{comparison}", "Pair 1"),
    ("/context", "Read repo-orientation"),
)
"""Each is a page, and part of the name of the control that opens the dialog."""
SHOWING_HOSTILE_TEXT = ("/runs", "/runs/{hostile}", "/agents/coder", "/agents/migrator", "/tasks", "/skills/hostile")

OPEN_ALL = "document.querySelectorAll('details').forEach((details) => { details.open = true; })"
TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll("dialog[open], dialog[open] > *")]
    .filter((box) => box.scrollWidth > box.clientWidth)
    .map((box) => `${box.tagName}.${box.className} scrolls sideways: ${box.scrollWidth} px`)"""
INJECTED = "body :is(script, iframe, [onerror], [onload], img[src=x], img[src*=invalid], [href^='javascript:'])"
FOCUS_IS_INSIDE = "document.querySelector('dialog[open]').contains(document.activeElement)"


@pytest.fixture
def places(seeded, profile):
    """The values for the addresses above. The chat of coder has had a turn with a tool call and hostile text."""
    apply(profile.user, profile.repo, manifest("HarnessSession", "coder-chat", agentRef="coder", runtimeRef="builtin"))
    wait_for(lambda: seeded.get("/sessions/coder-chat")["state"] == "Connected")
    seeded.post("/sessions/coder-chat/turns", {"id": "first-turn", "text": f"Show markup {HOSTILE}"})
    return profile.runs | {"comparison": seeded.get("/comparisons")["comparisons"][0]["id"]}


def faults(page, where):
    return [f"{where}: {fault}" for fault in axe_violations(page) + page.evaluate(TOO_WIDE)]


def faults_in_every_look(page, where):
    """In both themes, and at a phone's width."""
    found = []
    for theme, width in (("light", 1280), ("dark", 1280), ("light", PHONE_WIDTH)):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=theme)
        page.wait_for_function("(theme) => matchMedia(`(prefers-color-scheme: ${theme})`).matches", arg=theme)
        found += faults(page, f"{where} ({theme}, {width} px)")
    page.set_viewport_size({"width": 1280, "height": 800})
    return found


def unfold(page):
    page.evaluate(OPEN_ALL)
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
    settle(page)


def test_the_two_themes_differ_and_the_checks_see_a_fault(page, start_studio):
    visit(page, start_studio())
    colours = "[getComputedStyle(document.querySelector('h1')).color]"
    light = page.evaluate(colours)
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(f"(light) => {colours}[0] !== light[0]", arg=light)

    page.evaluate("document.querySelector('main').appendChild(document.createElement('button')).style.width = '200vw'")
    found = "\n".join(faults(page, "/runs"))
    assert "button-name" in found and "scrolls sideways" in found


def test_every_page_is_accessible_and_keeps_hostile_text_inert(page, seeded, places):
    page.watch.allow(r"status of 404.*/unknown")
    found = []
    for address in PAGES:
        visit(page, seeded, address.format(**places))
        if address == "/agents/coder":
            expect(page.locator("li.turn")).to_have_attribute("data-state", "succeeded")
        unfold(page)
        if address in SHOWING_HOSTILE_TEXT and "<img src=x" not in page.get_by_role("main").text_content():
            found.append(f"{address}: the hostile text is not shown")
        assert page.locator(INJECTED).count() == 0, address
        found += faults_in_every_look(page, address)
    assert not found, "\n".join(found)


def test_every_page_of_a_new_user(page, start_studio):
    page.watch.allow(r"status of 400.*/runs/preview")  # no model is set
    studio = start_studio()
    page.goto(studio.url)
    expect(page.get_by_label("Token")).to_be_focused()
    found = faults_in_every_look(page, "the request for the token")
    page.goto(studio.start_url)
    for address in FIRST_PAGES:
        visit(page, studio, address)
        found += faults_in_every_look(page, address)
    assert not found, "\n".join(found)


def test_every_dialog_is_accessible_and_traps_and_returns_the_focus(page, seeded, places):
    found = []
    for address, name in DIALOGS:
        visit(page, seeded, address.format(**places))
        if address == "/context":
            page.get_by_role("button", name="Measure sizes").click()
        opener = page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first
        Keyboard(page).press(opener)
        dialog = page.get_by_role("dialog")
        expect(dialog).to_be_visible()
        unfold(page)
        for key in ("Tab", "Shift+Tab"):
            for _ in range(dialog.locator("a, button, input, select, textarea, summary, [tabindex]").count() + 1):
                page.keyboard.press(key)
                assert page.evaluate(FOCUS_IS_INSIDE), f"{key} leaves the dialog of {name}"
        expect(page.locator(INJECTED)).to_have_count(0)
        found += faults_in_every_look(page, f"the dialog of {name}")
        page.keyboard.press("Escape")
        expect(dialog).to_have_count(0)
        if not opener.evaluate("(opener) => opener === document.activeElement"):
            found.append(f"the dialog of {name}: the focus does not return")
    assert not found, "\n".join(found)


def test_a_live_run_is_announced_and_keeps_still_for_those_who_ask(page, seeded):
    run = seeded.post("/runs", {"prompt": "Profile the importer", "agent": "coder"})
    visit(page, seeded, f"/runs/{run['id']}")
    status = page.get_by_role("main").get_by_role("status")
    expect(status.filter(has_text=re.compile("Running.*sleep 600"))).to_be_visible()
    assert faults_in_every_look(page, "a live run") == []
    assert page.evaluate("document.getAnimations().length") > 0

    page.emulate_media(reduced_motion="reduce")
    page.wait_for_function("() => document.getAnimations().length === 0")
    Keyboard(page).press(page.get_by_role("button", name="Cancel run"))
    expect(status.filter(has_text="Cancelled")).to_be_visible()
    assert page.evaluate("document.getAnimations().length") == 0
