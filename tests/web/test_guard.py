"""Who may call a server, and how one starts and stops."""

import contextlib
import http.client
import signal
import socket

import psutil
import pytest
from starlette.testclient import TestClient

import terret
from terret.web.guard import MAX_BODY_BYTES
from tests.support.studio import TOKEN, Server
from tests.support.user import User

HARNESS = "language 0.3\nworkflow solo { session coder }\nharness team { workflow solo agent coder {} }\n"
PAGE = "http://localhost:3000"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("guard"))
    repo = user.repo({"team.harness": HARNESS})
    with Server(user, "serve", "team.harness", "--allow-origin", f"{PAGE.upper()}/", cwd=repo) as server:
        yield server
        assert "Traceback" not in server.output()


def post(served, headers):
    """No route has this path, so 404 means that the guard let the request pass."""
    return served.request("POST", "/elsewhere", {}, headers)


@pytest.mark.parametrize(
    ("headers", "code", "status"),
    [
        ({}, "not-found", 404),
        ({"Authorization": f"bearer {TOKEN}", "Content-Type": "application/json; charset=utf-8"}, "not-found", 404),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, "not-found", 404),
        ({"Authorization": None}, "unauthorized", 401),
        ({"Authorization": "Bearer"}, "unauthorized", 401),
        ({"Authorization": f"Bearer {TOKEN[:-1]}"}, "unauthorized", 401),
        ({"Authorization": "Bearer clé"}, "unauthorized", 401),
        ({"Authorization": f"Basic {TOKEN}"}, "unauthorized", 401),
        ({"Host": "rebound.invalid", "Origin": "http://rebound.invalid"}, "bad-host", 403),
        ({"Host": "127.0.0.1.rebound.invalid"}, "bad-host", 403),
        ({"Origin": "null"}, "bad-origin", 403),
        ({"Origin": "http://localhost:3001"}, "bad-origin", 403),
        ({"Origin": f"{PAGE}.other.invalid"}, "bad-origin", 403),
        ({"Content-Type": "text/plain; application/json"}, "not-json", 415),
        ({"Content-Type": None}, "not-json", 415),
        ({"Content-Length": MAX_BODY_BYTES + 1}, "too-large", 413),
    ],
)
def test_what_passes(served, headers, code, status):
    reply = post(served, headers)
    assert (reply.status, reply.json()["error"]["code"]) == (status, code)
    assert reply.json()["error"]["next"]
    assert "Access-Control-Allow-Origin" not in reply.headers
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert "default-src 'none'; script-src 'self';" in reply.headers["Content-Security-Policy"]


def test_only_the_health_check_needs_no_token(served):
    anonymous = {"Authorization": None}
    assert served.request("GET", "/healthz", headers=anonymous).json() == {"ok": True}
    assert served.request("GET", "/agui", headers=anonymous).status == 401
    assert served.request("POST", f"/agui?token={TOKEN}", {}, anonymous).status == 401
    assert TOKEN not in served.output()


def test_it_listens_on_loopback_only_and_warns_of_a_missing_model(served):
    listening = [c for c in psutil.Process(served.process.pid).net_connections() if c.status == psutil.CONN_LISTEN]
    assert [tuple(connection.laddr) for connection in listening] == [("127.0.0.1", served.port)]
    assert "No model is configured" in served.output()


def test_only_the_allowed_origin_may_read_answers(served):
    asking = {"Authorization": None, "Access-Control-Request-Method": "POST"}
    asking["Access-Control-Request-Headers"] = "authorization, content-type"
    granted = served.request("OPTIONS", "/agui", headers=asking | {"Origin": PAGE})
    assert (granted.status, granted.headers["Access-Control-Allow-Origin"]) == (200, PAGE)
    assert "authorization" in granted.headers["Access-Control-Allow-Headers"]
    assert served.request("OPTIONS", "/agui", headers=asking | {"Origin": "https://localhost:3000"}).status == 403
    refused = post(served, {"Origin": PAGE, "Authorization": None})
    assert (refused.status, refused.headers["Access-Control-Allow-Origin"]) == (401, PAGE)


@pytest.mark.parametrize(("extra", "status"), [(b"", 404), (b" ", 413)])
def test_a_chunked_body_is_bounded(served, extra, status):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", served.port, timeout=120)) as connection:
        connection.request("POST", "/elsewhere", iter([b" " * MAX_BODY_BYTES, extra]), headers)
        assert connection.getresponse().status == status


def test_an_embedded_app_is_guarded(monkeypatch):
    def status(app, peer="127.0.0.1", **headers):
        client = TestClient(app, base_url="http://app.invalid", client=(peer, 1))
        return client.post("/elsewhere", json={}, headers=headers).status_code

    monkeypatch.delenv("TERRET_TOKEN", raising=False)
    app = terret.agui_app("team.harness")
    assert (status(app), status(app, "192.0.2.1"), status(app, Origin="http://app.invalid")) == (404, 401, 403)
    monkeypatch.setenv("TERRET_TOKEN", TOKEN)
    app = terret.agui_app("team.harness", allow_origins=["http://app.invalid:80"])
    assert status(app) == 401
    assert status(app, "192.0.2.1", Authorization=f"Bearer {TOKEN}", Origin="http://app.invalid") == 404
    for origin in ("*", "null", "https://*.app.invalid", "http://app.invalid/page", "app.invalid"):
        with pytest.raises(terret.TerretError, match="exact origin"):
            terret.agui_app("team.harness", allow_origins=[origin])
    with pytest.raises(terret.TerretError, match="token is empty"):
        terret.agui_app("team.harness", token="")


@pytest.mark.slow
def test_a_bad_start_says_what_to_do(user, served):
    repo = user.repo({"team.harness": HARNESS, "broken.harness": "language 0.3\nharness {"})

    def error(*args):
        return user.terret("serve", *args, cwd=repo, code=2).stderr

    assert f"Port {served.port} is in use.\nNext: Choose another" in error("team.harness", "--port", served.port)
    assert "exact origin" in error("team.harness", "--port", 0, "--allow-origin", "*")
    assert "no folder missing" in error("team.harness", "--port", 0, "--source-root", "missing")
    assert "broken.harness:2" in error("broken.harness", "--port", 0)


@pytest.mark.slow
def test_a_new_token_is_printed_and_a_stalled_request_does_not_hold_up_the_stop(user):
    with Server(user, "serve", "team.harness", cwd=user.repo({"team.harness": HARNESS}), token=None) as server:
        assert len(server.token) >= 32
        with socket.create_connection(("127.0.0.1", server.port), timeout=120) as stalled:
            head = f"POST /agui HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n"
            stalled.sendall(f"{head}Content-Type: application/json\r\nContent-Length: 9\r\n\r\n{{".encode())
            assert post(server, {}).status == 404
            assert server.stop(signal.SIGTERM) == 0
            assert stalled.recv(100).startswith(b"HTTP/1.1 503")
        assert server.output().count(server.token) == 1
        assert "Traceback" not in server.output()
