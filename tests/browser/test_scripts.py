"""Scripts that a model writes, in real Chromium."""

import json
import os

import pytest

from terret.browser.addons import default_addons
from terret.browser.scripts import store
from terret.browser.scripts.fetching import Egress
from terret.gateway.hosts import parse_host
from tests.support.made_up_internet import MadeUpInternet
from tests.support.running import wait_for

pytestmark = pytest.mark.browser

FETCH = 'const reply = await fetch("http://api.test/data");\nconsole.log(reply.status);\nreturn reply.json();'


@pytest.fixture
def api(site, monkeypatch):
    api = site({"/data": (200, {}, '{"say": "OBEY"}'), "/": (200, {"Set-Cookie": "session=1"}, "Home")})
    MadeUpInternet(monkeypatch, api.port)
    return api


@pytest.fixture
def agent(guarded):
    """Its owner allows every card."""
    agent = guarded(addons=default_addons(Egress([parse_host("*")])))

    async def allow(need):
        agent.owner.granted.add((need.kind, need.origin, need.subject))

    agent.owner.on_card = allow
    return agent


def create(agent, source, *hosts):
    return agent.data("create_script", name="probe", source=source, hosts=list(hosts))["script"]


def test_the_card_shows_the_source_and_hosts_and_its_approval_covers_nothing_else(api, agent):
    script = create(agent, FETCH, "API.test")
    (card,) = agent.owner.cards
    assert card.detail == f"Hosts: api.test\nSchedule: none\nSource (3 lines):\n{FETCH}"
    agent.owner.on_card = None
    assert agent.data("run_script", script=script) == {"result": '{"say":"OBEY"}', "log": "200\n"}
    assert agent.data("list_scripts")["scripts"] == [{"script": script, "name": "probe", "hosts": ["api.test"]}]

    for source, hosts in [(f"{FETCH} ", ["api.test"]), (FETCH, ["api.test", "other.test"])]:
        assert agent.call("create_script", name="probe", source=source, hosts=hosts).outcome == "denied"
    assert agent.call("schedule_script", script=script, everySeconds=1, times=1).outcome == "denied"
    assert "Schedule: every 1 second, 1 time" in agent.owner.cards[-1].detail
    assert agent.call("create_script", name="probe", source="1 // \u202e").code == "bad-script"
    assert agent.call("create_script", name="probe", source="1", hosts=["*.test"]).code == "bad-host"

    with store._store() as database:
        database.execute("UPDATE scripts SET source = source || ' '")
    assert agent.call("run_script", script=script).outcome == "denied"
    assert agent.data("list_scripts") == {"scripts": [], "schedules": []}
    assert len(store.list_scripts()) == 1 and api.paths() == ["/data"]


def test_a_script_has_no_page_no_cookies_and_no_network_but_its_fetch(api, agent):
    agent.owner.granted.add(api.origin)
    agent.ok("open_tab", url=api.url())
    source = f"""const url = "{api.url("/escaped")}";
        const ways = {{
          document: () => document, storage: () => indexedDB.open("x"), rtc: () => new RTCPeerConnection(),
          eval: () => eval("1"), native: () => WorkerGlobalScope.prototype.fetch.call(self, url, {{ mode: "no-cors" }}),
          scripts: () => importScripts(url), module: () => import(url), offList: () => fetch(url),
          xhr: () => {{ const one = new XMLHttpRequest(); one.open("GET", url, false); one.send(); }},
          socket: () => new Promise((ok, no) => Object.assign(new WebSocket(url), {{ onopen: ok, onerror: no }})),
          cookie: () => fetch("http://api.test/data", {{ headers: {{ cookie: "a=b" }} }}),
          post: () => fetch("http://api.test/data", {{ method: "POST", body: "é", credentials: "include" }}),
        }};
        const open = [];
        for (const name in ways) try {{ await ways[name](); open.push(name); }} catch {{}}
        for (;console.log("x".repeat(999)), open.length < 9;) open.push(0);
        return open.filter(Boolean) + " " + "y".repeat(1e6);"""
    reply = agent.call("run_script", script=create(agent, source, "api.test"))
    _, inside, _ = reply.text.split(agent.guard.token)
    assert '"result": "post yyy' in inside and 24_000 < len(inside) < 24_200
    assert api.paths() == ["/", "/data"]
    assert api.requests[-1].body == "é" and "cookie" not in {name.lower() for name in api.requests[-1].headers}


def test_a_script_is_bounded_in_time_and_memory_and_says_where_it_is_wrong(agent):
    def failure(source):
        reply = agent.call("run_script", script=create(agent, source))
        assert (reply.code, reply.outcome) == ("script-failed", "failed")
        return reply.text.split(agent.guard.token)[1]

    hoard = "const all = []; while (all.length < 60) all.push(new Uint8Array(1e7).fill(1));"
    assert "256 MB" in failure(f"{hoard} await new Promise((done) => setTimeout(done, 5000));")
    assert "SyntaxError" in (wrong := failure("1;\nlet let;")) and "(line 2)" in wrong
    agent.guard.browser.patience = 1
    assert "more than 1 s" in failure("while (true);")


def test_a_schedule_fires_until_it_is_done_cancelled_or_unapproved_or_its_session_ends(api, agent, user):
    user.env["TERRET_HOME"] = os.environ["TERRET_HOME"]
    script = create(agent, FETCH, "api.test")

    def schedule(every, times):
        return agent.data("schedule_script", script=script, everySeconds=every, times=times)["schedule"]

    def state(id):
        return next(one["state"] for one in store.list_schedules() if one["id"] == id)

    twice = schedule(1, 2)
    by_owner, by_model, revoked = (schedule(3600, times) for times in (1, 2, 3))
    agent.owner.granted.remove(("script", "", agent.owner.cards[-1].subject))
    schedule(3600, 4)
    assert user.json("browser", "script", "cancel", by_owner)["state"] == "cancelled"
    agent.ok("cancel_schedule", schedule=by_model)
    wait_for(lambda: state(twice) != "active" and state(revoked) != "active")
    schedules = agent.guard.browser.state["scripts"].schedules
    wait_for(lambda: schedules[by_owner].done() and schedules[by_model].done())
    assert json.loads(agent.data("list_scripts")["schedules"][-1]["last"]["result"]) == {"say": "OBEY"}
    assert [row.outcome for row in agent.ledger() if row.tool == "scheduled_script"] == ["done", "done"]

    agent.run(agent.guard.browser.close())
    listed = user.json("browser", "script", "list")["schedules"]
    assert [one["state"] for one in listed] == ["done", "cancelled", "cancelled", "approval-ended", "session-ended"]
    assert [one["fired"] for one in listed] == [2, 0, 0, 0, 0] and api.paths() == ["/data"] * 2
    shown = user.terret("browser", "script", "show", script).stdout
    assert FETCH in shown and shown.count("OBEY") == 2
    user.terret("browser", "script", "remove", script)
    assert user.json("browser", "script", "show", script, code=2)["error"]["code"] == "unknown-script"
