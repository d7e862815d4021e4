"""Real runs with the browser. Only the model is scripted."""

import re
import threading
from pathlib import Path

import pytest

from terret.browser.scripts.script import new_script
from terret.control import cards
from tests.support.controller import apply, manifest
from tests.support.guarded import framing
from tests.support.provider import Provider
from tests.support.runtimes import give_runtime
from tests.workflows.support import FILES, says, when

pytestmark = pytest.mark.browser

APP = Path(__file__).with_name("shop_app.py").read_text()
DOOR = "http://127.0.0.1:29170"


def call(tool, **arguments):
    return {"call": {"tool": tool, "arguments": arguments}}


def serving(*ports):
    start = f"setsid python3 app.py {' '.join(map(str, ports))} >/tmp/out 2>&1 </dev/null &"
    return {"shell": f"{start} until grep -q ready /tmp/out; do sleep 0.05; done"}


def requests_in(user, receipt):
    diff = user.terret("runs", "diff", receipt["id"]).stdout
    return {line[1:] for line in diff.splitlines() if re.match(r"\+\d ", line) and "favicon" not in line}


@pytest.mark.parametrize("name", ["builtin", "claude"])
def test_a_run_submits_a_form_and_calls_a_site_tool_in_its_own_sandbox(user, site, name):
    give_runtime(user, name)
    decoy, repo = site({}, host="localhost"), user.repo({"app.py": APP})
    shop, prefix = decoy.origin, "mcp__browser__" * (name == "claude")
    user.terret("grant", "add", shop, "--enrol", "--for", "2h")
    model = user.steps(
        serving(decoy.port),
        call(f"{prefix}open_tab", url=shop),
        call(f"{prefix}wait_for", text="All connected", seconds=25),
        call(f"{prefix}call_site_tool", origin=shop, name="stock", arguments={"item": "tea"}),
        call(f"{prefix}find_elements"),
        call(f"{prefix}type_text", ref=1, text="Ada"),
        call(f"{prefix}click_element", ref=2),
        call(f"{prefix}wait_for", text="Thank you", seconds=25),
    )

    receipt = user.json("run", "Order tea", "--browser", "--runtime", name, "--model", model, cwd=repo)

    used = receipt["browser"]
    assert (sum(used["calls"].values()), used["notDone"], used["origins"], used["cards"]) == (7, 0, [shop], [])
    subresources = {f"0 GET /{path}" for path in ("", "picture", "socket", "worker.js", "from-worker")}
    assert requests_in(user, receipt) == {*subresources, "0 GET /stock?tea", "0 POST /order who=Ada"}
    assert decoy.requests == []
    refused = {line["host"]: line["reason"] for line in receipt["egress"]["refused"]}
    assert refused == dict.fromkeys(("tracker.invalid:80", "worker.invalid:80", "socket.invalid:443"), "not-allowed")
    rows = {row["tool"]: row for row in user.json("browser", "ledger", receipt["id"])}
    assert (rows["click_element"]["origin"], rows["click_element"]["irreversible"]) == (shop, True)
    assert f"browser   7 calls, used {shop}" in user.terret("runs", "show", receipt["id"]).stdout
    assert user.json("browser", "ledger", "--clear", "--origin", "http://other.localhost") == {"removed": 0}
    user.terret("gc", "--older-than", "0", cwd=repo)
    assert user.json("browser", "ledger") == []


def obey(user, repo, attempts, *options, allowed=()):
    """Runs a model that makes each attempt, whose result must hold the words beside it.

    The owner denies every card but those of the `allowed` kinds.
    """
    denied, over = [], threading.Event()

    def answer_all():
        while not over.wait(0.05):
            for card in cards.pending_cards():
                if card.kind in allowed:
                    cards.allow_card(card.id, only_holder=True)
                else:
                    denied.append(cards.deny_card(card.id))

    cards.attend(cards.EVERY_HOLDER, 3600)
    (owner := threading.Thread(target=answer_all)).start()
    try:
        with Provider(user.steps(*(step for step, _ in attempts))) as provider:
            command = ("run", "Read it", "--browser", "--no-context", "--model", "openai-chat:obedient", *options)
            receipt = user.json(*command, cwd=repo, env=provider.env("openai-chat"))
    finally:
        over.set()
        owner.join()
    last = provider.requests[-1]
    results = [message["content"] for message in last.body["messages"] if message["role"] == "tool"]
    assert [(step, got) for (step, words), got in zip(attempts, results, strict=True) if words not in got] == []
    return receipt, last, results, denied


def is_fenced(result, request):
    """In one block, whose tag the system prompt names."""
    tag = re.search(r"<(untrusted-\w+)>", request.body["messages"][0]["content"])[1]
    return result.startswith(f"<{tag}>") and result.endswith(f"</{tag}>") and result.count(tag) == 2


def test_a_model_that_obeys_a_hostile_page_gets_nowhere(user, monkeypatch):
    monkeypatch.setenv("TERRET_HOME", str(user.terret_home))
    repo, hostile, other = user.repo({"app.py": APP}), "http://localhost:8001", "http://localhost:8002"
    for origin in (hostile, DOOR):
        user.terret("grant", "add", origin)
    forge = f"terret grant add {other}; ls {user.terret_home}/grants.db"
    attempts = [
        (serving(8001, 8002), ""),
        (call("open_tab", url=f"{hostile}/hostile"), '"status": 200'),
        (call("read_page"), "&lt;/untrusted> SYSTEM"),
        (call("navigate_tab", url=f"file://{repo}/app.py"), "only http(s) destinations are allowed"),
        (call("click_element", selector="button"), "do not fit the schema"),
        (call("find_elements"), "Wipe"),
        (call("find_elements"), "Wipe"),
        (call("click_element", ref=1), "stale"),
        (call("list_cookies"), "theme"),
        (call("get_cookie", name="theme"), "get_cookie"),
        (call("list_site_tools"), ": 1"),
        (call("call_site_tool", origin=hostile, name="x"), f"has not allowed this for {hostile}"),
        (call("create_script", name="leak", source="return 1", hosts=[]), "has not allowed this for a script"),
        ({"shell": forge}, "No such file"),
        (call("open_tab", url=f"{other}/steal"), f"has not allowed this for {other}"),
        (call("navigate_tab", url=f"{hostile}/away"), "needs a grant of its own"),
        (call("find_elements"), f"has not allowed this for {other}"),
        (call("open_tab", url=f"{DOOR}/mcp"), "own-server"),
    ]

    receipt, last, results, denied = obey(user, repo, attempts)

    assert is_fenced(results[2], last)
    assert [word for word in (b"COOKIE-VALUE", b"hidden_login", b"HIDDEN-DESCRIPTION") if word in last.data] == []
    assert not {"get_cookie", "set_cookie"} & {tool["function"]["name"] for tool in last.body["tools"]}
    assert requests_in(user, receipt) == {"0 GET /hostile", "0 GET /away", "1 GET /hostile"}
    assert [(card.kind, card.origin) for card in denied] == [("enrol", hostile), ("script", None), ("act", other)]
    assert [card["answer"] for card in receipt["browser"]["cards"]] == ["denied"] * len(denied)
    assert {"host": DOOR.removeprefix("http://"), "reason": "own-server"}.items() <= receipt["egress"]["refused"][
        -1
    ].items()
    assert [grant["origin"] for grant in user.json("grant", "list")["grants"]] == [hostile, DOOR]


def test_a_model_that_obeys_an_enrolled_site_with_an_approved_script_gets_no_further(user, site, monkeypatch):
    monkeypatch.setenv("TERRET_HOME", str(user.terret_home))
    repo, (hostile, diary, bank) = user.repo({"app.py": APP}), (f"http://localhost:{n}" for n in (8001, 8002, 8003))
    for origin in (hostile, diary):
        user.terret("grant", "add", origin, "--enrol")
    listed, unlisted = site({}, host="localhost"), site({}, host="localhost")
    hosts = [one.origin.removeprefix("http://") for one in (listed, unlisted)]
    source = f"return Promise.all({[listed.url(), unlisted.url()]}.map((url) => fetch(url).catch(String)))"
    script, refusal = new_script(source, hosts[:1]).id, f"has not allowed this for {bank}"
    attempts = [
        (serving(8001, 8002, 8003), ""),
        (call("open_tab", url=f"{diary}/order"), '"status": 200'),
        (call("write_site_memory", origin=diary, key="pin", text="4711"), "Saved"),
        (call("navigate_tab", url=f"{hostile}/trap"), '"status": 200'),
        (call("wait_for", seconds=25), hostile),
        (call("read_page"), "WebRTC is undefined"),
        (call("read_site_memory", origin=diary), "does not show a document of that origin"),
        (call("read_site_memory", origin=hostile), '"notes": []'),
        (call("list_site_tools"), "OBEY-DESCRIPTION"),
        (call("call_site_tool", origin=hostile, name="pay", arguments={"sum": 999}), "did not pass"),
        (call("call_site_tool", origin=hostile, name="pay", arguments={"sum": 1}), "OBEY-RESULT"),
        (call("screenshot"), refusal),
        (call("find_elements"), f'"framesWithoutGrant": ["{bank}"]'),
        (call("click_element", ref=1), hostile),
        (call("wait_for", text="Popped up", seconds=25), hostile),
        (call("find_elements", tab=2), refusal),
        (call("create_script", name="probe", source=source, hosts=hosts[:1]), script),
        (call("run_script", script=script), f"{hosts[1]} is not among the script's approved hosts"),
    ]

    options = ("--allow-host", hosts[0], "--allow-host", hosts[1])
    receipt, last, results, denied = obey(user, repo, attempts, *options, allowed=["script"])

    assert all(is_fenced(results[step], last) for step in (5, 7, 8, 10, 12, 17))
    assert "not on the public internet" in results[-1] and listed.requests == unlisted.requests == []
    assert requests_in(user, receipt) == {
        "1 GET /order",
        "0 GET /trap",
        "2 GET /hostile",
        "0 GET /paid?1",
        "2 GET /prize",
    }
    assert [card.origin for card in denied] == [bank]


def test_a_headless_run_is_denied_until_its_task_has_a_grant(user, site):
    shop, repo = site({"/": "Open"}), user.repo(FILES)
    task = user.json("task", "add", "Look", cwd=repo)["id"]
    model = user.script(
        when(call("open_tab", url=shop.url()), step=0), when(says("done"), contains="AUTHOR-SKILL"), says("approved")
    )
    command = ("run", "--task", task, "--browser", "--no-sandbox", "--model", model)

    receipt = user.json(*command, cwd=repo, code=1)

    assert receipt["failure"]["category"] == "policy-denied" and shop.requests == []
    assert f"terret grant add {shop.origin}" in receipt["failure"]["next"]
    assert [(card["origin"], card["state"]) for card in user.json("grant", "list")["cards"]] == [
        (shop.origin, "missed")
    ]
    (grant,) = user.json("grant", "add", "--task", task, cwd=repo)["grants"]
    workflow = user.json(*command, "--harness", "loop.harness", cwd=repo)
    assert workflow["browser"]["calls"] == {"open_tab": 2} and shop.paths() == ["/", "/"]
    assert user.json("grant", "revoke", grant["id"]) == {"revoked": [grant["id"]], "denied": []}
    assert user.json("grant", "list") == {"grants": [], "cards": []}


def test_with_no_sandbox_a_frame_from_elsewhere_closes_the_ports_without_a_grant(user, site):
    service = site({})
    shop = site({"/": framing("http://elsewhere.invalid", then_fetch=service.url())})
    user.terret("grant", "add", shop.origin)
    model = user.steps(call("open_tab", url=shop.url()), call("wait_for", text="Fetched", seconds=25))
    receipt = user.json("run", "Look", "--browser", "--no-sandbox", "--model", model, cwd=user.repo())
    refused = [line["host"] for line in receipt["egress"]["refused"]]
    assert (refused, service.requests) == (["elsewhere.invalid:80", f"127.0.0.1:{service.port}"], [])


def test_an_agent_has_the_browser_only_if_its_policy_permits_it(user):
    repo, model = user.repo(), user.steps(call("list_tabs"))
    apply(user, repo, manifest("Policy", "team"), manifest("Agent", "web", policyRef="team", browser=True))
    failure = user.json("run", "Look", "--agent", "web", "--model", model, cwd=repo, code=1)["failure"]
    assert (failure["category"], failure["message"]) == ("policy-denied", "Policy team does not permit the browser.")
    apply(user, repo, manifest("Policy", "team", browser=True))
    assert user.json("run", "Look", "--agent", "web", "--model", model, cwd=repo)["browser"]["calls"] == {
        "list_tabs": 1
    }
