"""The pages of agents, in a browser."""

import pytest

from tests.support.browser import expect, visit
from tests.support.provider import Provider
from tests.web.test_agents import give_one_shot

pytestmark = pytest.mark.slow

RULES = (
    {"when": {"last": "Hang"}, "shell": "sleep 600"},
    {"when": {"last": "Write"}, "shell": "sleep 2; echo hello > new.txt"},
    {"when": {"last": "Break"}, "error": 400},
    {"say": "It is **done**. <img src=x onerror=alert(1)>"},
)
FILL_STORAGE = """() => {
    for (let size = 1 << 22, n = 0; size >= 1; n++)
        try { localStorage.setItem(`f${n}`, "x".repeat(size)); } catch { size >>= 1; }
}"""
LIVE = "[aria-live], [role=status], [role=log]"
KEPT = "Object.keys(localStorage).filter((key) => key.includes('/turn/')).length"
SEED_TURNS = """() => {
    for (let n = 0; n < 200; n++) {
        const endedAt = new Date(1e12 + n).toISOString();
        const turn = { id: `old-${n}`, prompt: `Old ${n}`, state: "succeeded", parts: [], result: "", endedAt };
        localStorage.setItem(`terret.chat.v1/coder-chat/turn/${turn.id}`, JSON.stringify(turn));
    }
    localStorage.setItem("terret.chat.v1/coder-chat/turn/damaged", "{");
}"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def send(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def expect_turns(page, *states):
    expect(page.locator("li.turn")).to_have_count(len(states))
    for number, state in enumerate(states):
        expect(page.locator("li.turn").nth(number)).to_have_attribute("data-state", state)


def test_a_new_user_makes_an_agent_chats_through_faults_and_applies_the_work(user, start_studio, page):
    repo = user.repo()
    studio = start_studio("--model", user.script(*RULES), cwd=repo)
    page.watch.allow("net::ERR_")
    visit(page, studio, "/agents")
    press(page, "New agent")
    page.get_by_label("Name").fill("coder")
    press(page, "Create agent")
    expect(page.locator(".chat-state")).to_have_text("Connected")

    # The server takes the message and its answer is lost, so the page sends it again.
    page.route("**/turns", lambda route: (route.fetch(), route.abort()), times=1)
    send(page, "Write a file")
    expect(page.locator(".tool-call")).to_be_visible()
    page.reload()
    expect_turns(page, "succeeded")
    expect(page.locator("li.turn strong")).to_have_text("done")
    expect(page.locator("li.turn img")).to_have_count(0)

    send(page, "Hang")
    expect(page.locator(".tool-call")).to_have_count(2)
    studio.kill()
    studio.start()
    expect_turns(page, "succeeded", "interrupted")
    expect(page.locator(".tool-call").last).to_have_class("tool-call tool-unknown")
    expect(page.locator(".chat-state")).to_have_text("Connected")
    expect(page.get_by_label("Message")).to_be_focused()
    expect(page.locator(".chat-footer")).to_contain_text(f"On a copy of {repo.name}")
    send(page, "Hang again")
    expect(page.locator(".tool-call")).to_have_count(3)
    press(page, "Cancel turn")
    expect_turns(page, "succeeded", "interrupted", "cancelled")
    send(page, "Break")
    expect(page.locator("li.turn").last).to_contain_text("The turn failed")

    press(page, "Stop session")
    expect(page.get_by_label("Message")).to_be_disabled()
    press(page, "Changes")
    press(page, "Apply")
    press(page, "Apply changes")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert (repo / "new.txt").read_text() == "hello\n"
    press(page, "Resume chat")
    expect(page.get_by_label("Message")).to_be_focused()
    page.reload()
    expect_turns(page, "succeeded", "interrupted", "cancelled", "failed")
    expect(page.locator(".tool-call")).to_have_count(3)


def test_the_history_is_bounded_clearable_and_outlasts_a_full_storage(user, start_studio, page):
    studio = start_studio("--model", user.script(*RULES))
    studio.post("/agents", {"name": "coder"})
    visit(page, studio, "/agents/coder")
    page.evaluate(SEED_TURNS)
    press(page, "Start chat")
    send(page, "First")
    expect(page.locator("li.turn").last).to_contain_text("It is done.")
    expect(page.locator("li.turn")).to_have_count(20)
    press(page, "Show earlier turns (180)")
    expect(page.locator("li.turn").first).to_contain_text("Old 161")
    assert page.evaluate(KEPT) == 201, "the latest 200, and the damaged one"

    press(page, "Clear history on this device")
    press(page, "Clear history")
    page.reload()
    expect(page.get_by_text("No messages yet")).to_be_visible()

    page.evaluate(FILL_STORAGE)
    send(page, "Second")
    expect_turns(page, "succeeded")
    expect(page.get_by_text("storage is full")).to_be_visible()
    page.reload()
    expect_turns(page, "succeeded")
    expect(page.locator("li.turn")).to_contain_text("Second")

    user.terret("resource", "delete", "HarnessSession", "coder-chat")
    expect(page.locator(".chat-state")).to_have_text("Unavailable")
    press(page, "Retry")
    press(page, "Start chat")
    expect(page.get_by_text("No messages yet")).to_be_visible()


def test_a_reply_streams_across_a_refresh_and_is_announced_once(user, start_studio, page):
    answer = " ".join(f"word{number}" for number in range(60))
    with Provider(user.script({"say": answer})) as provider:
        studio = start_studio("--model", "openai-chat:small", env=provider.env("openai-chat"))
        studio.post("/agents", {"name": "coder"})
        studio.post("/agents/coder/chat")
        visit(page, studio, "/agents/coder")
        rest = provider.hold(main_only=True)
        send(page, "Count")
        expect(page.locator(".chat-parts")).to_contain_text("word0")
        page.get_by_label("Message").fill("A draft")
        page.reload()
        expect(page.locator(".chat-parts")).to_contain_text("word0")
        expect(page.locator(LIVE).filter(has_text="word0")).to_have_count(0)
        rest.set()
        expect(page.locator(LIVE).filter(has_text="The agent replied: word0")).to_have_count(1)
        expect(page.locator(".chat-parts")).to_have_text(answer)
        expect(page.get_by_label("Message")).to_have_value("A draft")


def test_a_message_that_could_not_be_sent_for_long_waits_for_its_author(user, start_studio, page):
    studio = start_studio("--model", user.script(*RULES))
    studio.post("/agents", {"name": "coder"})
    studio.post("/agents/coder/chat")
    page.watch.allow("net::ERR_")
    visit(page, studio, "/agents/coder")
    page.route("**/turns", lambda route: route.abort())
    send(page, "Hello")
    expect_turns(page, "sending")
    page.evaluate("() => { const later = Date.now() + 3_600_000; Date.now = () => later; }")
    expect_turns(page, "unsent")
    page.unroute("**/turns")
    press(page, "Send again")
    expect_turns(page, "succeeded")


def test_the_runtime_card_warns_before_it_saves(user, start_studio, page):
    give_one_shot(user, "once")
    give_one_shot(user, "draft", approve=False)
    studio = start_studio()
    studio.post("/agents", {"name": "coder"})
    visit(page, studio, "/agents/coder")
    expect(page.get_by_role("radio", name="draft")).to_be_disabled()
    expect(page.locator(".runtime-option", has_text="once")).to_contain_text("Policy will deny it.")
    page.get_by_role("radio", name="once").check()
    press(page, "Save runtime")
    expect(page.locator(".chat")).to_contain_text("one-shot")
    expect(page.locator(".chat").get_by_role("link")).to_have_attribute("href", "/runs/new?agent=coder")
    assert user.json("resource", "get", "Agent", "coder")["spec"] == {"runtimeRef": "once"}
    page.get_by_role("radio", name="Built-in").check()
    press(page, "Save runtime")
    expect(page.get_by_role("button", name="Start chat")).to_be_visible()
    assert studio.get("/agents/coder")["spec"] == {}
    page.get_by_role("link", name="Review it under Harnesses").click()
    expect(page.get_by_role("button", name="Review and approve")).to_be_in_viewport()
    page.go_back()
    page.get_by_role("link", name="codex").click()
    expect(page.get_by_text("terret runtime add codex")).to_be_in_viewport()


def test_a_turn_that_was_cut_off_stays_after_the_one_whose_time_it_took(user, start_studio, page):
    visit(page, start_studio(), "/agents")
    orders = page.evaluate(
        """async () => {
        const script = document.querySelector("script[type=module]").src;
        const { Conversation } = await import(new URL("pages/agents/conversation.js", script));
        const [before, endedAt] = [0, 1].map((n) => new Date(1e12 + n).toISOString());
        return [["a", "b"], ["b", "a"]].map(([first, second]) => {
            localStorage.clear();
            for (const [id, state, since] of [[first, "succeeded", before], [second, "interrupted", endedAt]]) {
                const turn = { id, prompt: "", state, parts: [], result: "", since, endedAt };
                localStorage.setItem(`terret.chat.v1/one/turn/${id}`, JSON.stringify(turn));
            }
            return new Conversation("one").turns.map((turn) => turn.state);
        });
    }"""
    )
    assert orders == [["succeeded", "interrupted"]] * 2
