"""Whatever a page or Chromium does, the answer is bounded and the next call works."""

import contextlib
import os
import subprocess
import sys

import psutil
import pytest

from terret.browser import session
from tests.support.guarded import PATIENCE
from tests.support.running import wait_for
from tests.support.unprivileged import UnprivilegedUser

pytestmark = pytest.mark.browser

_OPEN_A_TAB = """
import asyncio, sys
from terret.browser.chromium import launch, new_context

async def main():
    async with launch(None) as chromium:
        page = await (await new_context(chromium)).new_page()
        await page.goto("chrome://sandbox")
        await page.get_by_text("adequately").wait_for()
        print((await page.inner_text("body")).strip().splitlines()[-1], flush=True)
        sys.stdin.read()

asyncio.run(main())
"""


@contextlib.contextmanager
def impatient(agent):
    """Only for a call that is bound to run out of time."""
    agent.guard.browser.patience = 3
    yield
    agent.guard.browser.patience = PATIENCE


def still_works(agent, app):
    app.pages["/fine"] = "Fine"
    agent.ok("open_tab", url=app.url("/fine"))
    return "Fine" in agent.ok("read_page")


def chromium_processes(parent):
    return {process for process in psutil.Process(parent).children(recursive=True) if "chrom" in process.name()}


def test_a_hung_tab_is_closed(site, guarded):
    app = site({"/": "<button onclick='for (;;);'>Spin</button>"})
    agent = guarded(app.origin)
    agent.ok("open_tab", url=app.url())
    ref, page = agent.ref("Spin"), agent.guard.browser.tabs[1].page
    agent.evaluate("setTimeout(() => { navigator.sendBeacon('/spinning'); for (;;); }); null")
    wait_for(lambda: "/spinning" in app.paths())
    with impatient(agent):
        assert agent.data("list_tabs")["tabs"][0]["responding"] is False
        assert agent.call("click_element", ref=ref).code == "tab-hung"
    wait_for(page.is_closed)
    assert still_works(agent, app)


def test_a_crashed_tab_is_reported_and_a_dead_chromium_is_started_again(site, guarded):
    app = site({"/": "Hello"})
    others, other_drivers = chromium_processes(os.getpid()), set(psutil.Process().children())
    agent = guarded(app.origin, chromium=None)
    agent.ok("open_tab", url=app.url())
    for process in chromium_processes(os.getpid()) - others:
        with contextlib.suppress(psutil.NoSuchProcess):
            if "--type=renderer" in " ".join(process.cmdline()):
                process.kill()
    reply = agent.call("read_page", tab=1)
    assert reply.is_error and "crashed" in reply.text
    assert still_works(agent, app)

    for victim in ("chromium", "driver"):
        [driver] = set(psutil.Process().children()) - other_drivers
        (driver if victim == "driver" else driver.children()[0]).kill()
        assert agent.call("find_elements").is_error
        assert still_works(agent, app)


def test_a_huge_or_endless_page_gives_a_bounded_result(site, guarded):
    def endless(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<p>Beginning</p>" + b" " * 4096)
        handler.server.site.closing.wait()

    rows = "".join(f"<p><a href=#{n}>Row {n:05}</a></p>" for n in range(5000))
    app = site({"/": f"<title>{'t' * 99_999}</title>{rows}", "/endless": endless})
    agent = guarded(app.origin)
    assert len(agent.ok("open_tab", url=app.url())) < 400
    first, second, last = (agent.ok("read_page", offset=offset) for offset in (0, 20_000, 40_000))
    assert len(first) < 21_000 and "nextOffset: 20000" in first and first.strip().endswith("Row 01999")
    assert "\n\nRow 02000\n" in second and last.endswith("Row 04999") and "nextOffset" not in last
    found = agent.data("find_elements")
    assert len(found["elements"]) == 150 and "more" in found
    assert list(agent.refs(query="04999")) == ["Row 04999"]

    agent.evaluate("location = '/endless'")
    wait_for(lambda: agent.guard.browser.tabs[1].url.endswith("/endless"))
    agent.ok("wait_for", text="Beginning", seconds=25)
    agent.guard.browser.patience = 15
    assert "Beginning" in agent.ok("read_page")


def test_a_server_that_fails_and_a_download_give_clear_errors(site, guarded):
    file = (200, {"Content-Disposition": "attachment; filename=a.zip"}, "zip")
    pages = {"/": "<a href=/file>Get</a>", "/file": file, "/drop": lambda _: None}
    app = site({**pages, "/silent": lambda handler: handler.server.site.closing.wait() and None})
    agent = guarded(app.origin)
    assert agent.call("open_tab", url=app.url("/file")).code == "download"
    agent.ok("open_tab", url=app.url())
    assert "ERR_EMPTY_RESPONSE" in agent.call("navigate_tab", url=app.url("/drop")).text
    assert agent.call("screenshot").code == "not-web"
    agent.ok("navigate_tab", url=app.url())
    agent.guard.browser.take_events()
    clicked = agent.ok("click_element", ref=agent.ref("Get"))
    wait_for(lambda: "a download was refused: a.zip" in clicked + agent.ok("list_tabs"))
    with impatient(agent):
        assert agent.call("navigate_tab", url=app.url("/silent")).outcome == "failed"
    assert still_works(agent, app)


def test_dialogs_are_answered_and_floods_of_them_or_of_pop_ups_end(site, guarded, monkeypatch):
    monkeypatch.setattr(session, "MAX_TABS", 2)
    monkeypatch.setattr(session, "_MAX_DIALOGS", 5)
    page = """<button onclick="this.after(confirm('Sure?'))">Ask</button>
        <button onclick="for (;;) alert(1)">Nag</button>
        <button onclick="for (const _ of [1, 2, 3]) window.open()">Pop</button>"""
    app = site({"/": page})
    agent = guarded(app.origin)
    agent.ok("open_tab", url=app.url())
    refs, window = agent.refs(), agent.guard.browser.tabs[1].page.context
    assert "confirm dialog dismissed: Sure?" in agent.ok("click_element", ref=refs["Ask"])
    assert "confirm dialog accepted" in agent.ok("click_element", ref=refs["Ask"], accept_dialog=True)
    assert "truefalse" in agent.ok("read_page")
    agent.ok("click_element", ref=refs["Pop"])
    wait_for(lambda: len(window.pages) == len(agent.data("list_tabs")["tabs"]) == 2)
    assert agent.call("open_tab", url=app.url()).code == "too-many-tabs"
    assert "dialogs without end" in agent.call("click_element", ref=refs["Nag"]).text
    monkeypatch.setattr(session, "MAX_TABS", 9)
    assert still_works(agent, app)


def test_chromium_has_its_sandbox_for_a_user_who_is_not_root(tmp_path):
    done = UnprivilegedUser(tmp_path).run(sys.executable, "-c", _OPEN_A_TAB.replace("sys.stdin.read()", "pass"))
    assert "You are adequately sandboxed" in done.stdout


def test_chromium_ends_when_terret_is_killed(tmp_path):
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", _OPEN_A_TAB], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env
    ) as terret:
        assert terret.stdout.readline()
        started = chromium_processes(terret.pid)
        terret.kill()
    assert started

    def has_ended(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    wait_for(lambda: all(map(has_ended, started)))
