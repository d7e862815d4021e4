"""`terret studio` as a server: its start, its controller, its files and its errors."""

import asyncio
import re
import zipfile
from types import SimpleNamespace

import pytest

from terret.base.errors import TerretError
from terret.web.api.replies import Event, event_stream, reply
from tests.support.running import wait_for
from tests.support.studio import Server
from tests.support.user import PROJECT

ANONYMOUS = {"Authorization": None}


def test_one_command_serves_pages_and_hosts_the_controller(user):
    repo = user.repo()
    with Server(user, "studio", cwd=repo, token=None) as studio:
        described = studio.get("/studio")
        assert (described["project"], described["controller"]) == (str(repo), "hosted")
        assert user.json("controller", "--status")["pid"] == studio.process.pid
        for path in ("/api/v1/studio", "/%61pi/v1/studio", "/agui"):
            assert studio.request("GET", path, headers=ANONYMOUS).status == 401
        for path in ("/api/v1/runs", "/agui"):
            refused = (ANONYMOUS, {"Host": "other.invalid"}, {"Origin": "null"}, {"Content-Type": "text/plain"})
            assert [studio.request("POST", path, {}, headers).status for headers in refused] == [401, 403, 403, 415]

        page = studio.request("GET", "/runs/any", headers=ANONYMOUS)
        assert studio.token not in page.text
        assert re.fullmatch(r"([a-z-]+( 'none'| 'self'| data:)+(; |$))+", page.headers["Content-Security-Policy"])
        assert studio.request("GET", "/runs", headers={"Host": "other.invalid"}).status == 403
        files = re.findall(r'(?:href|src)="(/static/[^"]+)"', page.text)
        assert {"studio.js", "studio.css"} <= {file.rpartition("/")[2] for file in files}
        for file in files:
            answer = studio.request("GET", file, headers=ANONYMOUS)
            assert (file, answer.status, "immutable" in answer.headers["Cache-Control"]) == (file, 200, True)
        assert studio.request("GET", files[0].rpartition("/")[0] + "/../studio.py").status == 404
        assert studio.request("GET", "/nowhere").status == 404

        assert studio.get("/nowhere", status=404)["error"]["code"] == "not-found"
        assert studio.post("/studio", status=405)["error"]["code"] == "method-not-allowed"
        assert studio.post("/runs", b"{", status=400)["error"]["code"] == "invalid-request"
        assert studio.stop() == 0
    user.terret("controller", "--status", code=1)


@pytest.mark.slow
def test_what_the_system_refuses_is_not_called_a_bug(user, start_studio):
    studio = start_studio()
    (user.terret_home / "memory").write_text("A file where a folder belongs.")
    studio.post("/agents", {"name": "coder", "spec": {"memory": {"enabled": True}}})
    assert studio.delete("/agents/coder/memory", status=409)["error"]["code"] == "system"


@pytest.mark.slow
def test_it_uses_a_running_controller_and_takes_over_when_that_ends(user, start_studio):
    user.terret("controller", "--local", "--detach")
    try:
        studio = start_studio()
        assert studio.get("/studio")["controller"] == "external"
    finally:
        user.terret("controller", "--stop")
    wait_for(lambda: studio.get("/studio")["controller"] == "hosted")
    user.terret("controller", "--stop")
    assert studio.process.wait(120) == 0


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--harness", "--evidence", "--source-root"])
def test_a_path_that_is_not_there_stops_it_from_starting(user, option):
    done = user.terret("studio", "--port", "0", option, "missing", code=2)
    assert (done.stdout, "Traceback" in done.stderr) == ("", False)


@pytest.mark.slow
def test_the_wheel_holds_every_static_file(user, tmp_path):
    from tests.support.runtimes import installer_env

    user.run("uv", "build", "--wheel", "--out-dir", tmp_path, cwd=PROJECT, env=installer_env())
    source = PROJECT / "src"
    static = {str(path.relative_to(source)) for path in source.glob("terret/web/static/**/*.*")}
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "terret/web/static/vendor/preact.LICENSE.txt" in static <= set(wheel.namelist())


def test_any_figure_or_file_name_can_be_sent():
    assert reply({"mean": [float("nan")], "file": "\udcff"}).body == b'{"mean":[null],"file":"\\udcff"}'


async def _streamed(events, interruption):
    """What a client reads, if `interruption` happens once it has the first event."""
    signals = {"closing": asyncio.Event(), "leaving": asyncio.Event(), None: asyncio.Event()}
    studio, chunks = SimpleNamespace(closing=signals["closing"]), []

    async def receive():
        await signals["leaving"].wait()
        return {"type": "http.disconnect"}

    async def send(message):
        if message.get("body"):
            chunks.append(message["body"].decode())
            signals[interruption].set()

    request = SimpleNamespace(app=SimpleNamespace(state=SimpleNamespace(studio=studio)))
    await event_stream(request, events)({"type": "http"}, receive, send)
    return "".join(chunks)


@pytest.mark.parametrize("interruption", ["closing", "leaving"])
def test_an_interrupted_stream_cleans_up_and_does_not_claim_to_have_ended(interruption):
    cleaned = []

    async def events():
        try:
            yield Event("a\nb", id=1)
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    assert asyncio.run(_streamed(events(), interruption)) == 'id: 1\ndata: "a\\nb"\n\n'
    assert cleaned


def test_a_stream_says_how_it_ended():
    async def events(error):
        yield Event(1)
        if error:
            raise error

    assert asyncio.run(_streamed(events(None), None)) == "data: 1\n\nevent: end\ndata: {}\n\n"
    assert 'failure\ndata: {"error":{"code":"gone"' in asyncio.run(_streamed(events(TerretError("gone", "", "")), None))
