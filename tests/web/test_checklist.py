"""The eleven decisions that a user must be able to make and audit, each walked with the mouse and by keyboard alone."""

import re

import pytest

from tests.support.browser import expect, settle, visit
from tests.support.hands import Keyboard, Mouse
from tests.support.studio_seed import UNMETERED_REASON

pytestmark = pytest.mark.slow

RECORD_STATES = """() => {
    window.states = [];
    new MutationObserver(() => {
        const state = document.querySelector(".chat-state")?.textContent.trim();
        if (state && state !== states.at(-1)) states.push(state);
    }).observe(document.body, { subtree: true, childList: true, characterData: true });
}"""


class Walk:
    """A user at the studio's first page, who gets everywhere else by its links."""

    def __init__(self, page, hand, studio):
        self.page, self.hand, self.studio = page, hand, studio
        self.main = page.get_by_role("main")
        visit(page, studio)

    def follow(self, *addresses):
        for address in addresses:
            if self.page.url != self.studio.url + address:
                self.hand.press(self.page.locator(f"a[href='{address}']").last)
                expect(self.page).to_have_url(self.studio.url + address)
                self.page.wait_for_function("() => document.querySelector('main').contains(document.activeElement)")
                settle(self.page)

    def button(self, name):
        return self.main.get_by_role("button", name=name, exact=True)

    def choose(self, label, value):
        self.hand.select(self.main.get_by_role("combobox", name=label), value)

    def outcome(self):
        return self.main.get_by_role("form", name="New run").get_by_role("status")

    def run(self, task):
        """Starts the run of the form, and returns its receipt once the page shows that it has succeeded."""
        self.hand.write(self.main.get_by_role("textbox", name="Task"), task)
        self.hand.press(self.button("Start run"))
        expect(self.main.get_by_role("heading", name="Result")).to_be_visible()
        receipt = self.studio.get(self.page.url.removeprefix(self.studio.url))
        assert (receipt["prompt"], receipt["phase"]) == (task, "Succeeded")
        return receipt

    def answer(self, question):
        """The row of the provenance card."""
        return self.main.locator("dl > div").filter(has=self.page.get_by_role("term").filter(has_text=question))

    def start_chat(self):
        self.follow("/agents", "/agents/coder")
        self.page.evaluate(RECORD_STATES)
        self.hand.press(self.button("Start chat"))
        self.await_state("Connected")

    def await_state(self, state):
        expect(self.main.get_by_role("region", name="Chat").get_by_role("status").first).to_have_text(state)

    def say(self, text):
        self.hand.write(self.main.get_by_role("textbox", name="Message"), text)
        self.hand.press(self.button("Send"))
        expect(self.turns().filter(has_text=text)).to_have_attribute("data-state", "succeeded")

    def turns(self):
        return self.main.locator("li.turn")


@pytest.fixture(params=[Mouse, Keyboard], ids=["mouse", "keyboard"])
def walk(request, page, seeded):
    return Walk(page, request.param(page), seeded)


def default_of(profile, agent):
    return profile.user.json("resource", "get", "agent", agent)["spec"].get("runtimeRef")


def test_choose_an_approved_default_runtime_on_the_agent(walk, profile):
    walk.follow("/agents", "/agents/coder")
    expect(walk.main.get_by_role("radio", name="draft-adapter")).to_be_disabled()
    expect(walk.main).to_contain_text("affects future runs only")

    walk.hand.check(walk.main.get_by_role("radio", name="reference-adapter"))
    assert default_of(profile, "coder") is None
    walk.hand.press(walk.button("Save runtime"))

    expect(walk.page.get_by_text("coder will use reference-adapter")).to_be_visible()
    assert default_of(profile, "coder") == "reference-adapter"
    assert walk.studio.get(f"/runs/{profile.runs['fix']}")["resolved"]["runtime"] == "builtin"


def test_override_the_runtime_for_one_run(walk, profile):
    walk.follow("/runs/new")
    walk.choose("Agent", "coder")
    walk.choose("Runtime", "reference-adapter")
    expect(walk.outcome()).to_contain_text("This run will use reference-adapter")

    assert walk.run("Say hello")["requested"] == {"source": "override", "runtime": "reference-adapter"}
    expect(walk.answer("What was requested?")).to_contain_text("reference-adapter, as an override")
    assert default_of(profile, "coder") is None


def test_the_selector_starts_at_the_agents_default(walk):
    walk.follow("/runs/new")
    expect(walk.outcome()).to_contain_text(re.compile("This run will use.*built"))
    walk.choose("Agent", "summariser")
    chosen = walk.main.get_by_role("combobox", name="Runtime").locator("option:checked")
    expect(walk.outcome()).to_contain_text("This run will use reference-adapter, the default of summariser.")
    expect(chosen).to_have_text("Use agent default")

    assert walk.run("Say hello")["requested"] == {"source": "agent-default", "runtime": "reference-adapter"}


def test_inspect_the_resolved_runtime_and_the_executed_digest(walk, profile):
    runtimes = {runtime["name"]: runtime for runtime in profile.user.json("runtime", "list")}
    walk.follow(f"/runs/{profile.runs['adapter']}")

    expect(walk.answer("What resolved?")).to_contain_text("reference-adapter, on contract v1alpha1")
    expect(walk.answer("Who supports it?")).to_contain_text("The tools team")
    walk.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    walk.hand.press(walk.answer("What executed?").get_by_role("button"))
    assert walk.page.evaluate("navigator.clipboard.readText()") == runtimes["reference-adapter"]["digest"]


def test_start_a_chat_and_come_back_to_it(walk, profile):
    walk.start_chat()
    walk.say("Explain the split")
    expect(walk.turns()).to_contain_text(["divides a bill in cents"])

    walk.follow("/agents", "/agents/summariser")
    expect(walk.main).to_contain_text("This agent cannot chat")
    walk.follow("/agents", "/agents/coder")
    walk.await_state("Connected")
    expect(walk.turns()).to_have_count(1)
    assert len(profile.user.json("resource", "get", "sessions")) == 1


def test_stop_and_resume_a_chat_without_making_a_run(walk, profile):
    runs = walk.studio.get("/runs")
    walk.start_chat()
    walk.say("First question")

    walk.hand.press(walk.button("Stop session"))
    walk.await_state("Stopped")
    expect(walk.main.get_by_role("textbox", name="Message")).to_be_disabled()
    assert profile.user.json("resource", "get", "session", "coder-chat")["spec"]["desiredState"] == "stopped"
    walk.hand.press(walk.button("Resume chat"))
    walk.await_state("Connected")
    walk.say("Second question")

    assert walk.page.evaluate("states")[-4:] == ["Connected", "Stopped", "Starting", "Connected"]
    assert walk.studio.get("/runs") == runs
    assert profile.user.json("resource", "get", "runs") == []


def test_the_transcript_stays_on_this_device_and_out_of_the_resources(walk, profile):
    walk.page.watch.allow("net::ERR_")
    walk.start_chat()
    walk.say("Remember the quince")
    walk.studio.restart()

    walk.page.reload()
    expect(walk.turns()).to_contain_text(["Remember the quince"])
    assert "quince" in walk.page.evaluate("JSON.stringify(localStorage)")
    stored = [path.read_bytes() for path in profile.user.terret_home.glob("resources.db*")]
    assert b"coder-chat" in b"".join(stored) and b"quince" not in b"".join(stored)

    walk.hand.press(walk.button("Clear history on this device"))
    walk.hand.press(walk.page.get_by_role("dialog").get_by_role("button", name="Clear"))
    expect(walk.turns()).to_have_count(0)
    assert "quince" not in walk.page.evaluate("JSON.stringify(localStorage)")


def test_see_readiness_and_eligibility_before_submitting(walk):
    runs = walk.studio.get("/runs")
    walk.follow("/runs/new")
    expect(walk.main.get_by_role("option", name="draft-adapter (not ready)")).to_be_disabled()
    walk.choose("Agent", "reviewer")
    walk.choose("Runtime", "reference-adapter")

    expect(walk.outcome()).to_contain_text("Policy read-only does not permit runtime reference-adapter.")
    expect(walk.outcome()).to_contain_text("Use one that it permits (builtin)")
    expect(walk.button("Start run")).to_be_disabled()
    walk.hand.write(walk.main.get_by_role("textbox", name="Task"), "Say hello")
    walk.page.keyboard.press("Control+Enter")

    walk.choose("Runtime", "")
    expect(walk.outcome()).to_contain_text("This run will use")
    expect(walk.button("Start run")).to_be_enabled()
    assert walk.studio.get("/runs") == runs


def test_tell_what_was_requested_from_what_is_enforced_and_what_is_claimed(walk, profile):
    walk.follow(f"/runs/{profile.runs['answer']}")
    labels = {
        "What was requested?": "Requested",
        "What resolved?": "Resolved",
        "What executed?": "Recorded",
        "What is guaranteed?": "Platform-enforced",
        "What is only claimed?": "Adapter-claimed",
        "Was usage accounted for?": "Observed",
    }
    for question, label in labels.items():
        expect(walk.answer(question).get_by_role("term")).to_have_text(question + label)
    expect(walk.answer("What is guaranteed?")).to_contain_text(re.compile("Network.*Credentials.*Read-only"))
    expect(walk.answer("What is guaranteed?")).not_to_contain_text("tools")
    expect(walk.answer("What is only claimed?")).to_contain_text(re.compile("permitted tools.*Not verified"))


def test_see_the_accounting_state_and_the_reason_for_an_exception(walk, profile):
    tokens = walk.studio.get(f"/runs/{profile.runs['fix']}")["usage"]["inputTokens"]
    for key, *said in (
        ("fix", "Metered", f"{tokens:,} tokens in"),
        ("unmetered", "Unmetered exception", UNMETERED_REASON),
        ("accounting", "Unavailable", "Not metered"),
    ):
        walk.follow("/runs", f"/runs/{profile.runs[key]}")
        for words in said:
            expect(walk.answer("Was usage accounted for?")).to_contain_text(words)


def test_a_failure_has_a_stable_category_and_a_next_action(walk, profile):
    categories = {"denied": "policy-denied", "unready": "runtime-not-ready"}
    for key, category in (categories | {key: key for key in ("timeout", "accounting", "model")}).items():
        walk.follow("/runs", f"/runs/{profile.runs[key]}")
        failure = walk.main.get_by_role("region", name="Failure")
        expect(failure.get_by_role("code").first).to_have_text(category)
        advice = walk.studio.get(f"/runs/{profile.runs[key]}")["failure"]["next"]
        expect(failure).to_contain_text(f"Next: {advice.partition('`')[0]}")
        expect(failure.get_by_role("heading")).not_to_have_text("The run failed")
