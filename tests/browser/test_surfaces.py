"""`terret browser mcp`, and cards in a terminal."""

import asyncio
import contextlib
import os
import pty
import re
import select
import subprocess
import termios

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from terret.base.terminal import strip_escapes
from tests.support.controller import ending_detached_controller
from tests.support.guarded import framing
from tests.support.running import wait_for
from tests.support.studio import Server
from tests.support.user import TERRET, User

pytestmark = pytest.mark.browser


def test_any_agent_waits_on_a_card_and_never_reaches_a_studio(user, site, tmp_path):
    (tmp_path / "other").mkdir()
    service, nowhere = site({}), f"http://{'x' * 64}.invalid"  # too long a name to be looked up
    shop = site({"/": "Open for business", "/framing": framing(nowhere, then_fetch=service.url())})

    async def converse(studio, forward):
        async with Client(StdioServerParameters(command=TERRET, args=["browser", "mcp"], env=user.env)) as client:

            async def call(tool, **arguments):
                return (await client.call_tool(tool, arguments)).content[0].text

            names = {tool.name for tool in (await client.list_tools()).tools}
            assert "list_cookies" in names and "get_cookie" not in names
            opening = asyncio.create_task(call("open_tab", url=shop.url()))
            (card,) = await asyncio.to_thread(wait_for, lambda: user.json("grant", "list")["cards"])
            assert card["origin"] == shop.origin and shop.requests == []
            user.terret("grant", "add", card["id"])
            await opening
            tag = re.search(r"<untrusted-\w+>", client.instructions)[0]
            assert (text := await call("read_page")).startswith(tag) and "Open for business" in text
            assert (await client.call_tool("screenshot", {})).content[1].mime_type == "image/png"

            aliases = [f"http://{host}:{studio.port}" for host in ("localhost", "0x7f.1", "[::ffff:127.0.0.1]")]
            for origin in (*aliases, forward.origin):
                user.terret("grant", "add", origin)
                loaded = await call("navigate_tab", url=origin)
                assert "own-server" in loaded + await call("read_page") and ("did not load" in loaded) == (
                    origin in aliases
                )

            told = await call("navigate_tab", url=shop.url("/framing"))
            told += await call("wait_for", text="Fetched", seconds=25)
            assert f"127.0.0.1:{service.port} was refused" in told and service.requests == []

    def pass_on(request):
        answer = httpx2.get(studio.url, headers=dict(request.headers), trust_env=False)
        return answer.status_code, {}, answer.content

    elsewhere = User(tmp_path / "other")
    with Server(elsewhere, "studio", cwd=elsewhere.repo()) as studio:
        asyncio.run(converse(studio, site({"/": pass_on})))


def test_developer_mode_is_a_flag_and_a_missing_chromium_is_explained(user):
    bare = user.env | {"PATH": str(user.home)}

    async def converse():
        server = StdioServerParameters(command=TERRET, args=["browser", "mcp", "--developer"], env=bare)
        async with Client(server) as client:
            assert "get_cookie" in {tool.name for tool in (await client.list_tools()).tools}
            return await client.call_tool("open_tab", {"url": "http://localhost:3000"})

    user.terret("grant", "add", "http://localhost:3000")
    assert "apt install chromium" in asyncio.run(converse()).content[0].text
    checks = {check["name"]: check for check in user.json("doctor", env=bare, code=1)["checks"]}
    assert checks["browser"]["status"] == "warning" and "apt install chromium" in checks["browser"]["next"]


@contextlib.contextmanager
def on_terminal(user, repo, *arguments):
    (screen, terminal), shown = pty.openpty(), bytearray()

    def press(keys, then):
        def appeared():
            while select.select([screen], [], [], 0)[0]:
                shown.extend(os.read(screen, 65536))
            return then in " ".join(strip_escapes(shown[start:].decode(errors="replace")).split())

        start = len(shown)
        os.write(screen, keys.encode())
        wait_for(appeared)

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    command = ["setsid", "--ctty", *user.launcher, *arguments]
    process = subprocess.Popen(command, cwd=repo, env=user.env | {"TERM": "xterm"}, **streams)
    try:
        yield press
        assert process.wait(120) == 0 and termios.tcgetattr(terminal)[3] & termios.ECHO
    finally:
        process.kill()
        os.close(screen)
        os.close(terminal)


def opening(*origins):
    return ({"call": {"tool": "open_tab", "arguments": {"url": origin}}} for origin in origins)


def test_a_person_answers_the_cards_of_a_run_with_one_key(user):
    first, second = "http://localhost:8001", "http://localhost:8002"
    model = user.steps(*opening(first, second))
    with on_terminal(user, user.repo(), "run", "Look", "--browser", "--model", model) as press:
        press("y", then=f"Let it act on {first}?")  # typed ahead, and so no answer
        press("n", then=f"Let it act on {second}?")
        press("y", then=f"used {second}, denied for {first}")
    (grant,), (run,) = user.json("grant", "list")["grants"], user.json("runs", "list", cwd=user.home / "project")
    assert (grant["origin"], grant["task"]) == (second, run["id"])


def test_a_chat_shows_its_card_in_the_terminal(user):
    origin = "http://localhost:8001"
    command = ("chat", "--browser", "--model", user.steps(*opening(origin)))
    with ending_detached_controller(user), on_terminal(user, user.repo(), *command) as press:
        press("", then="Ctrl-D leaves. >")
        press("Look\r", then=f"Let it act on {origin}?")
        press("a", then=" >")
        press("\x04", then="The session is kept.")
    assert [(grant["origin"], grant["task"]) for grant in user.json("grant", "list")["grants"]] == [(origin, None)]
