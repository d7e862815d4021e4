"""The tools as an agent uses them."""

import struct
from urllib.parse import parse_qsl

import pytest

from terret.browser.screenshots import screenshot_path
from tests.support.running import wait_for

pytestmark = pytest.mark.browser

FORM = """<title>Sign up</title><h1>Join   us</h1><p hidden>Unseen</p>
<form method=post action=/done>
  <label>Name <input name=name value=old></label> <input name=childNodes type=hidden>
  <label for=p>Password</label><input id=p name=password type=password>
  <button type=button onclick="p.type = 'text'">Show</button>
  <select name=plan aria-label=Plan><option value=f>Free<option value=p>Pro</select>
  <label><input type=checkbox name=terms> I agree</label>
  <button type=button disabled>Later</button> <input type=submit value=Join>
</form>"""


def test_an_agent_fills_in_and_submits_a_form_and_no_record_holds_the_password(site, guarded):
    app = site(
        {"/": FORM, "/done": "<p id=p>Working</p><script>setTimeout(() => p.innerText = 'Welcome', 200)</script>"}
    )
    agent = guarded(app.origin)
    opened = agent.data("open_tab", url=app.url("/?key=hunter2"))
    assert (opened["title"], opened["status"]) == ("Sign up", 200)
    refs = agent.refs()
    assert list(refs) == ["Name", "Password", "Show", "Plan", "I agree", "Later", "Join"]

    agent.ok("type_text", ref=refs["Name"], text="Zoë")
    agent.ok("type_text", ref=refs["Password"], text="hunter2")
    agent.ok("click_element", ref=refs["Show"])
    agent.ok("select_option", ref=refs["Plan"], options=["Pro"])
    agent.ok("click_element", ref=refs["I agree"])
    assert agent.call("click_element", ref=refs["Later"]).code == "disabled"
    assert agent.call("type_text", ref=refs["Join"], text="x").code == "not-editable"
    assert agent.call("select_option", ref=refs["Plan"], options=["Gold"]).code == "no-option"
    assert agent.call("select_option", ref=refs["Name"], options=["Pro"]).code == "not-a-select"

    text = agent.ok("read_page").partition("\n\n")[2]
    assert " ".join(text.split()) == "# Join us Name [Zoë] Password[(hidden)] Show [Pro] [x] I agree Later [Join]"
    [field] = agent.data("find_elements", query="passw")["elements"]
    assert field["value"] == "(hidden)"
    assert agent.data("type_text", ref=agent.ref("Name"), text="Ada", submit=True)["url"] == app.url("/done")
    agent.ok("wait_for", text="welcome", seconds=25)
    agent.ok("wait_for", text="Working", gone=True)
    agent.ok("wait_for")
    assert agent.call("wait_for", text="Never", seconds=0).code == "not-met"

    [sent] = [request.body for request in app.requests if request.method == "POST"]
    assert dict(parse_qsl(sent)) == {"name": "Ada", "password": "hunter2", "plan": "p", "terms": "on"}
    rows = [(row.tool, row.origin, row.detail, row.outcome, row.irreversible) for row in agent.ledger()]
    assert rows[0] == ("open_tab", app.origin, "/", "done", True)
    assert rows[1] == ("find_elements", app.origin, "", "done", False)
    assert rows[3] == ("type_text", app.origin, "textbox Password", "done", True)
    assert rows[7] == ("click_element", app.origin, "button Later", "refused", True)
    assert not any(b"hunter2" in file.read_bytes() for file in agent.guard.browser.folder.glob("ledger*"))


def test_shadow_roots_and_frames_are_read_and_acted_in(site, guarded):
    page = """<x-card><template shadowrootmode=open><h2>Card</h2>
        <button onclick="this.after('Pressed')"><slot></slot></button></template>Slotted</x-card>
        <div style="cursor: pointer" onclick="this.after('Tile hit')"><span>Tile</span></div>
        <div contenteditable aria-label=Notes></div>
        <iframe src=/inner></iframe><iframe srcdoc="<button onclick='this.after(6 * 7)'>Inline</button>"></iframe>
        <iframe loading=lazy src=/far style="margin-top: 20000px"></iframe>"""
    app = site({"/": page, "/inner": "<input placeholder=Inner>"})
    agent = guarded(app.origin)
    agent.ok("open_tab", url=app.url())
    refs = agent.refs()
    assert set(refs) == {"Slotted", "Tile", "Notes", "Inner", "Inline"}
    for name in ("Slotted", "Inline", "Tile"):
        agent.ok("click_element", ref=refs[name])
    agent.ok("type_text", ref=refs["Inner"], text="deep")
    agent.ok("type_text", ref=refs["Notes"], text="jotted")
    text = agent.ok("read_page")
    for expected in ("## Card", "Slotted Pressed", "Tile hit", "jotted", f"[frame of {app.origin}]\n[deep]", "42"):
        assert expected in text


def test_tabs_windows_scrolling_and_screenshots(site, guarded):
    tall = "<div style='height: 50000px'></div><a href=/box target=_blank>End</a>"
    box = "<div style='height: 600px; overflow: auto'><div style='height: 1000px'></div></div>"
    app = site({"/": (200, {"Set-Cookie": "a=1"}, f"<!doctype html>{tall}"), "/box": box})
    agent = guarded(app.origin)
    assert agent.data("list_tabs") == {"tabs": []}
    assert agent.call("read_page").code == "no-tab"
    agent.ok("open_tab", url=app.url())
    assert agent.data("scroll_page")["pixelsAbove"] == 640
    assert agent.data("scroll_page", ref=agent.ref("End"))["pixelsBelow"] == 0
    whole = agent.call("screenshot", full_page=True).image
    assert struct.unpack(">II", whole[16:24]) == (1280, 6000)
    assert screenshot_path(agent.guard.browser.folder, agent.ledger()[-1].id).read_bytes() == whole

    assert agent.data("create_window", url=app.url("/box"), width=375, height=700)["window"] == 2
    assert agent.data("list_cookies")["cookies"] == []
    assert agent.data("scroll_page", direction="bottom") == {"pixelsAbove": 400, "pixelsBelow": 0}
    assert struct.unpack(">II", agent.call("screenshot").image[16:24]) == (375, 700)
    agent.ok("close_tab")
    agent.ok("click_element", ref=agent.ref("End"))
    wait_for(lambda: [tab["url"] for tab in agent.data("list_tabs")["tabs"]] == [app.url(), app.url("/box")])
    assert agent.data("navigate_tab", tab=3.0, url=app.url("/missing"))["status"] == 404
