import asyncio
import socket

import pytest

from terret.base.own_ports import own_port
from terret.browser.network import HostRoute, browser_proxy
from terret.browser.network_wary import WaryOwner
from terret.browser.tool import Need
from terret.gateway.dialling import RefusalError
from terret.gateway.hosts import parse_host
from tests.support.guarded import ListOwner
from tests.support.made_up_internet import MadeUpInternet
from tests.support.running import wait_for

NAMES = {
    "wiki.corp": ["10.1.2.3"],
    "alias.corp": ["10.1.2.3", "::ffff:127.0.0.1"],
    "cloud.corp": ["169.254.169.254"],
    "cloud6.corp": ["fd00:ec2::254"],
}


def decide(host, port, *opens_port):
    async def resolve(name):
        return NAMES[name]

    route = HostRoute([parse_host(f"*.corp:{port}")], *opens_port, resolve=resolve)
    if not route.serves(host, port):
        return "public only"
    try:
        return asyncio.run(route.addresses(host, port))
    except RefusalError as refusal:
        return refusal.reason


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_only_plain_loopback_and_named_private_hosts_are_near(port):
    assert decide("app.localhost", port) == ["127.0.0.1", "::1"]
    assert decide("wiki.corp", port) == ["10.1.2.3"]
    assert decide("cloud.corp", port) == decide("cloud6.corp", port) == "not-public"
    for host in ("rebound.example", "localhost.example", "notlocalhost", "192.168.0.1", "169.254.169.254"):
        assert decide(host, port) == "public only"


def test_an_own_server_is_refused_under_every_alias(port):
    aliases = (
        "localhost",
        "x.localhost",
        "127.0.0.1",
        "127.9.9.9",
        "0.0.0.0",
        "::",
        "::1",
        "::ffff:7f00:1",
        "alias.corp",
    )
    with own_port(port):
        assert {decide(host, port) for host in aliases} == {"own-server"}
    assert decide("127.0.0.1", port) == ["127.0.0.1"]


def test_after_a_site_elsewhere_only_granted_ports_of_this_machine_are_open(port):
    owner = WaryOwner(ListOwner("https://news.example", f"http://localhost:{port}"))
    asyncio.run(owner.require(Need("act", f"http://localhost:{port}")))
    assert decide("127.0.0.1", port, owner.opens_port) == ["127.0.0.1"]
    asyncio.run(owner.require(Need("act", "https://news.example")))
    assert decide("127.0.0.1", port, owner.opens_port) == "not-allowed"
    assert decide("localhost", port, owner.opens_port) == ["127.0.0.1", "::1"]


@pytest.mark.browser
def test_a_link_frame_or_pop_up_that_leads_elsewhere_closes_them_too(site, chromium, guarded, port, monkeypatch):
    service, away = f"http://localhost:{port}", "http://news.test/away"
    page = f"""<img src=http://fonts.test/logo><img src={service}/api>
        <a href={away}>Link</a> <a href={away} target=_blank>Pop-up</a>
        <button onclick="this.outerHTML = '<iframe src={away}></iframe>'">Frame</button>"""
    app = site({"/": page, "/away": (302, {"Location": f"{service}/secret"}, "")})
    MadeUpInternet(monkeypatch, app.port)
    monkeypatch.setenv("no_proxy", "*")
    wary = [WaryOwner(ListOwner())]
    with chromium[0].entered(browser_proxy(HostRoute((), lambda *place: wary[-1].opens_port(*place)))) as proxy:
        for way in ("Link", "Pop-up", "Frame"):
            wary.append(WaryOwner(ListOwner(app.origin)))
            agent = guarded(owner=wary[-1], proxy_url=proxy, addons=[wary[-1].addon])
            agent.ok("open_tab", url=app.url())
            told = [agent.ok("click_element", ref=agent.ref(way))]
            wait_for(
                lambda told=told, agent=agent: (
                    told.append(agent.ok("list_tabs")) or "needs a grant" in str(told) or "/secret" in app.paths()
                )
            )
    assert [app.paths().count(path) for path in ("/api", "/away", "/secret")] == [3, 3, 0]
