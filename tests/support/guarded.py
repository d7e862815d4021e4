"""Sites on loopback, and a real guard on real Chromium that a plain test can call.

# tests/browser/conftest.py offers the fixtures `chromium`, `site` and `guarded`.

def test_x(site, guarded):
    shop = site({"/": "<button>Buy</button>"})
    agent = guarded(shop.origin)
    agent.ok("open_tab", url=shop.url("/"))
    agent.ok("click_element", ref=agent.ref("Buy"))
"""

import asyncio
import contextlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from terret.browser.chromium import launch
from terret.browser.guard import Guard
from terret.browser.ledger import read_ledger
from terret.browser.tool import Denied

PATIENCE = 120
ORIGINS = {
    " HTTP://Shop.TEST:80/a?b#c": "http://shop.test",
    "https://shop.test:0443": "https://shop.test",
    "https://shop.test.:80": "https://shop.test.:80",
    "http://shop.test:0/": "http://shop.test:0",
    "http://shop.test:/": "http://shop.test",
    "http://shop.test:pw@evil.test/": "http://evil.test",
    "http://shop.test\\@evil.test/": "http://shop.test",
    "http://shop.test#@evil.test/": "http://shop.test",
    "ht\ttp:\\\\sh%6Fp.te\nst": "http://shop.test",
    "http://Bücher。test/": "http://xn--bcher-kva.test",
    "http://faß.test/": "http://xn--fa-hia.test",
    "http://0x7f.1:8000": "http://127.0.0.1:8000",
    "http://2130706433": "http://127.0.0.1",
    "http://0177.0.0.01.": "http://127.0.0.1",
    "http://[0:0::1]:81": "http://[::1]:81",
    "http://[::FFFF:127.0.0.1]": "http://[::ffff:7f00:1]",
}
"""URLs and their origins, on which Terret and Chromium must agree. Nothing is ever sent to them."""


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict
    body: str


class Site:
    """`pages` maps a path to HTML, to `(status, headers, body)`, or to a function that is given the handler.

    `host` may be `localhost` or `NAME.localhost`, which makes it another site and not just another origin.
    """

    def __init__(self, pages, host="127.0.0.1"):
        self.pages, self.requests, self.closing = dict(pages), [], threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.port = self._server.server_port
        self.origin = f"http://{host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, path="/"):
        return self.origin + path

    def paths(self):
        return [request.path for request in self.requests if request.path != "/favicon.ico"]

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server.site
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        site.requests.append(Request(self.command, self.path, dict(self.headers), body))
        page = site.pages.get(self.path.partition("?")[0], (404, {}, "Not found"))
        with contextlib.suppress(ConnectionError):
            if callable(page) and (page := page(self)) is None:
                return
            status, headers, content = (200, {}, f"<!doctype html>{page}") if isinstance(page, str) else page
            content = content.encode() if isinstance(content, str) else content
            self.send_response(status)
            usual = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(content)}
            for name, value in {**usual, **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_CONNECT = do_GET

    def log_message(self, *_):
        pass


class ListOwner:
    """Grants what is in `granted`: an origin to act on, or `(kind, origin, subject)`. `cards` are the rest."""

    def __init__(self, *granted):
        self.granted, self.cards = set(granted), []
        self.on_card = None
        """An async function that is given the need, and may add to `granted`."""

    def allows(self, need):
        return (need.origin if need.kind == "act" else (need.kind, need.origin, need.subject)) in self.granted

    async def require(self, need):
        if not self.allows(need):
            self.cards.append(need)
            if self.on_card:
                await self.on_card(need)
            if not self.allows(need):
                raise Denied(need)


class Loop:
    """An event loop in a thread, so that the browser lives on between a test's calls."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    @contextlib.contextmanager
    def entered(self, manager):
        value = self.run(manager.__aenter__())
        try:
            yield value
        finally:
            self.run(manager.__aexit__(None, None, None))

    def close(self):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Agent:
    def __init__(self, guard, run):
        self.guard, self.run, self.owner = guard, run, guard.browser.owner

    def call(self, tool, /, **arguments):
        return self.run(self.guard.call(tool, arguments))

    def ok(self, tool, /, **arguments):
        """What a call that must succeed returns, without its fence."""
        reply = self.call(tool, **arguments)
        assert not reply.is_error, reply.text
        return "\n".join(line for line in reply.text.split("\n") if self.guard.token not in line)

    def data(self, tool, /, **arguments):
        return json.loads(self.ok(tool, **arguments).partition("\n")[0])

    def ref(self, name, **arguments):
        """Takes a new snapshot."""
        return self.refs(**arguments)[name]

    def refs(self, **arguments):
        return {found["name"]: found["ref"] for found in self.data("find_elements", **arguments)["elements"]}

    def ledger(self):
        """The oldest first."""
        return read_ledger(self.guard.browser.folder)[::-1]

    def evaluate(self, script, tab=None):
        """As the page's own script would."""
        tabs = self.guard.browser.tabs
        return self.run(tabs[tab or next(reversed(tabs))].page.evaluate(script))


def framing(url, then_fetch):
    """A page that says "Fetched" once it has tried both."""
    return f"""<iframe src={url}></iframe><script>onload = () =>
        fetch("{then_fetch}", {{mode: "no-cors"}}).finally(() => document.body.append("Fetched"))</script>"""


@pytest.fixture(scope="module")
def chromium():
    """The loop and the Chromium that a module's tests share. It reaches loopback alone."""
    with contextlib.closing(Loop()) as loop, loop.entered(launch(None)) as browser:
        yield loop, browser


@pytest.fixture
def site():
    with contextlib.ExitStack() as stack:
        yield lambda pages, **options: stack.enter_context(contextlib.closing(Site(pages, **options)))


@pytest.fixture
def guarded(chromium, tmp_path):
    """Makes an `Agent` with these grants. Options are `Guard`'s; with `chromium=None` it starts its own."""
    loop, shared = chromium

    def make(*granted, owner=None, proxy_url=None, folder=tmp_path / "browser", **options):
        options = {"chromium": shared, "patience": PATIENCE, **options}
        guard = Guard(owner or ListOwner(*granted), proxy_url, folder, **options)
        return Agent(stack.enter_context(loop.entered(guard)), loop.run)

    with contextlib.ExitStack() as stack:
        yield make
