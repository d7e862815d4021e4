"""A page that watches a run or a chat loses and doubles nothing, whatever happens to its connection."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.browser import expect, visit
from tests.support.controller import apply, manifest
from tests.support.link import Link
from tests.support.running import wait_for

pytestmark = pytest.mark.slow

PARTS = 4
ANSWER = "Every part is done, déjà: 完了."


class Work:
    """An agent that makes four tool calls. Each but the first waits until the test lets it go on."""

    def __init__(self, user, start_studio):
        self.user = user
        gate = "until [ -e go-{0} ]; do sleep 0.05; done # part-{0}"
        model = user.script(
            *({"when": {"step": part}, "shell": gate.format(part) if part else ": part-0"} for part in range(PARTS)),
            {"say": ANSWER},
        )
        repo = user.repo()
        apply(user, repo, manifest("Agent", "coder", model=model))
        self.studio = start_studio(cwd=repo)

    def release(self, *parts):
        for part in parts:
            (next(self.user.terret_home.glob("runs/*/scratch/agent/files")) / f"go-{part}").touch()

    def begin(self, kind, page, way):
        """Shows the work at its first gate, on a page that reaches the studio by `way`."""
        if kind == "run":
            run = self.studio.post("/runs", {"prompt": "Do the parts", "agent": "coder"})
            visit(page, way, f"/runs/{run['id']}")
        else:
            self.studio.post("/agents/coder/chat")
            visit(page, way, "/agents/coder")
            page.get_by_role("textbox", name="Message").fill("Do the parts")
            page.keyboard.press("Enter")
        expect_calls(page, 2)

    def await_answer(self):
        wait_for(lambda: any("Every" in file.read_text() for file in self.user.terret_home.glob("runs/*/events.jsonl")))


@pytest.fixture
def work(user, start_studio):
    return Work(user, start_studio)


@pytest.fixture(params=["run", "chat"])
def kind(request):
    return request.param


def log(page):
    return page.get_by_role("group", name="Steps").or_(page.get_by_role("region", name="Conversation"))


def expect_calls(page, count):
    expect(log(page).locator("summary")).to_have_text([re.compile(f"part-{part}") for part in range(count)])


def expect_all_once(page):
    expect(log(page)).to_contain_text(ANSWER)
    expect(page.get_by_role("button", name=re.compile("Cancel (run|turn)"))).to_have_count(0)
    expect_calls(page, PARTS)
    expect(log(page).locator(".tool-done")).to_have_count(PARTS)
    assert [log(page).inner_text().count(words) for words in ("Every", "完了")] == [1, 1]


def test_a_refresh(page, work, kind):
    work.begin(kind, page, work.studio)
    page.reload()
    expect_calls(page, 2)
    work.release(1, 2, 3)
    expect_all_once(page)
    page.reload()
    expect_all_once(page)


def test_a_stream_that_drops_twice(page, work, kind):
    page.watch.allow("net::ERR_")
    with Link(work.studio) as link:
        work.begin(kind, page, link)
        link.cut()
        expect(page.get_by_role("main").get_by_text("Reconnecting")).to_be_visible()
        work.release(1)
        link.mend()
        expect_calls(page, 3)

        link.cut()
        work.release(2, 3)
        work.await_answer()
        expect_calls(page, 3)
        link.mend()
        expect_all_once(page)
        expect(page.get_by_text("Reconnecting")).to_have_count(0)


def test_a_slow_network_that_breaks_in_mid_event(page, work, kind):
    page.watch.allow("net::ERR_")
    with Link(work.studio) as link:
        work.begin(kind, page, link)
        link.slow = True
        work.release(1, 2, 3)
        expect(log(page)).to_contain_text("part-2")
        link.cut()
        link.mend()
        expect_all_once(page)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_restart_of_the_server_ends_its_own_work_and_says_so(page, work, kind, ending):
    page.watch.allow("net::ERR_")
    work.begin(kind, page, work.studio)
    getattr(work.studio, ending)()
    expect(page.get_by_text("The studio does not answer")).to_be_visible()
    work.studio.start()

    expect(page.get_by_text("Reconnecting")).to_have_count(0)
    expect(page.get_by_role("button", name=re.compile("Cancel (run|turn)"))).to_have_count(0)
    expect(page.get_by_role("main")).to_contain_text(re.compile("Cancelled|Failed|Cut off"))
    expect_calls(page, 2)
    expect(log(page).locator(".tool-done")).to_have_count(1)


def test_a_run_from_the_terminal_goes_on_through_a_restart_of_the_server(page, work, user):
    page.watch.allow("net::ERR_")
    with ThreadPoolExecutor() as terminal:
        command = ("run", "Do the parts", "--agent", "coder", "--timeout", 120)
        finished = terminal.submit(user.json, *command, cwd=user.home / "project")
        run = wait_for(lambda: work.studio.get("/runs")["runs"])[0]
        visit(page, work.studio, f"/runs/{run['id']}")
        expect_calls(page, 2)
        work.studio.kill()
        work.release(1)
        work.studio.start()
        expect_calls(page, 3)
        work.release(2, 3)
        expect_all_once(page)
        assert finished.result()["result"] == ANSWER
