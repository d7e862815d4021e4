"""A real `terret studio` or `terret serve` for a test, with a small client for its JSON and its event streams."""

import contextlib
import http.client
import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.background import BackgroundProcess
from tests.support.running import wait_for

TOKEN = "a-token-for-tests-0123456789abcdef"
API = "/api/v1"
_SECONDS = 120
_ADDRESS = re.compile(r"http://127\.0\.0\.1:(\d+)(?=\D)")
_PRINTED_TOKEN = re.compile(r"token=([\w-]+)\s")


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        return json.loads(self.text)


@dataclass(frozen=True)
class Event:
    id: str | None
    name: str | None
    data: Any


class Server(BackgroundProcess):
    """`with Server(user, "studio", cwd=repo) as studio:` gives one that answers. With `token=None` it makes its own."""

    def __init__(self, user, *args, cwd=None, env=None, token=TOKEN):
        super().__init__()
        self.user, self.token, self.port = user, token, 0
        self._command = [*user.launcher, *map(str, args)]
        self._cwd = cwd or user.folder
        self._env = user.env | ({"TERRET_TOKEN": token} if token else {}) | (env or {})
        self._log = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def start_url(self):
        return f"{self.url}/?token={self.token}"

    def start(self):
        """The first start takes a free port, and later ones take the same."""
        with tempfile.NamedTemporaryFile(dir=self.user.folder, prefix="server-", suffix=".out", delete=False) as log:
            self._log = Path(log.name)
            self._spawn([*self._command, "--port", str(self.port)], self._cwd, self._env, log, self._wait_until_ready)

    def restart(self):
        self.stop()
        self.start()

    def output(self):
        """What it has printed since its last start."""
        return self._log.read_text(errors="replace")

    def request(self, method, path, body=None, headers=None):
        """`body` is bytes, or a value to send as JSON. A header that is set to None is left out."""
        with self._response(method, path, body, headers) as response:
            return Reply(response.status, response.headers, response.read().decode(errors="replace"))

    def get(self, path, status=200):
        return self._call("GET", path, None, status)

    def post(self, path, body=None, status=None):
        return self._call("POST", path, {} if body is None else body, status)

    def patch(self, path, body, status=None):
        return self._call("PATCH", path, body, status)

    def delete(self, path, status=None):
        return self._call("DELETE", path, None, status)

    @contextlib.contextmanager
    def stream(self, path, last_event_id=None, body=None):
        """Gives the events of a stream as they come. Leaving the block disconnects."""
        headers = {"Accept": "text/event-stream", "Last-Event-ID": last_event_id}
        with self._response("GET" if body is None else "POST", path, body, headers) as response:
            assert response.status == 200, f"{response.status} {response.read().decode(errors='replace')}"
            yield _events(response)

    def _call(self, method, path, body, status):
        """`status` is the one expected. None stands for any success."""
        reply = self.request(method, API + path, body)
        expected = reply.status == status if status else 200 <= reply.status < 300
        assert expected, f"{method} {path}: {reply.status} {reply.text}\n{self.output()}"
        return reply.json() if reply.text else None

    @contextlib.contextmanager
    def _response(self, method, path, body, headers):
        sent = {"Authorization": f"Bearer {self.token}"}
        if method != "GET":
            sent["Content-Type"] = "application/json"
        sent = {name: str(value) for name, value in (sent | (headers or {})).items() if value is not None}
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=_SECONDS)) as connection:
            connection.request(method, path, content, sent)
            with connection.getresponse() as response:
                yield response

    def _wait_until_ready(self):
        self.port = int(self._printed(_ADDRESS))
        if "TERRET_TOKEN" not in self._env:
            self.token = self._printed(_PRINTED_TOKEN)
        wait_for(self._healthy)

    def _printed(self, pattern):
        def found():
            assert self.process.poll() is None, self.output()
            return pattern.search(self.output())

        return wait_for(found)[1]

    def _healthy(self):
        assert self.process.poll() is None, self.output()
        with contextlib.suppress(ConnectionError):
            return self.request("GET", "/healthz").status == 200
        return False


def _events(response):
    fields, data = {}, []
    for raw in response:
        name, _, value = raw.decode().rstrip("\r\n").partition(":")
        if name == "data":
            data.append(value.removeprefix(" "))
        elif name:
            fields[name] = value.removeprefix(" ")
        elif not raw.strip():
            if data:
                yield Event(fields.get("id"), fields.get("event"), json.loads("\n".join(data)))
            fields, data = {}, []
