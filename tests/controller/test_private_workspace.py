"""A cluster's gateway fetches a private repository over HTTPS, here from git's own server behind a password."""

import base64
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from terret.base.errors import RunError
from terret.runs.supplies import repositories

_LOGIN = "Basic " + base64.b64encode(b"git:marmalade").decode()


class _Git(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        head, content = b"Status: 401", b""
        if self.headers["Authorization"] == _LOGIN:
            env = self.server.env | {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
            env["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
            answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True, check=True)
            head, _, content = answer.stdout.partition(b"\r\n\r\n")
        status = b"401 No" if head.startswith(b"Status") else b"200 OK"
        self.wfile.write(b"HTTP/1.0 %s\r\n%s\r\nContent-Length: %d\r\n\r\n%s" % (status, head, len(content), content))

    do_POST = do_GET


@pytest.fixture
def url(user):
    user.repo({"a.txt": "private\n"})
    new = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=localhost"
    user.run(*new.split(), "-addext", "subjectAltName=DNS:localhost", "-keyout", "site.key", "-out", "site.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(user.folder / "site.pem", user.folder / "site.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Git) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.env = user.env | {"GIT_PROJECT_ROOT": str(user.home), "GIT_HTTP_EXPORT_ALL": "1"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://localhost:{server.server_port}/project"
        server.shutdown()


def test_it_needs_a_known_authority_and_the_secret_which_it_does_not_keep(url, tmp_path, monkeypatch):
    monkeypatch.setattr(repositories, "read_secret", lambda _: {"url": url, "password": "marmalade\n"})
    monkeypatch.setenv("no_proxy", "localhost")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    source, copy = {"url": url, "secretRef": "login"}, tmp_path / "copy"
    with pytest.raises(RunError, match="certificate"):
        repositories.make_repository(source, copy)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "site.pem"))
    with pytest.raises(RunError, match="could not read Username"):
        repositories.make_repository({"url": url}, copy)

    repositories.make_repository(source, copy)

    assert (copy / "a.txt").read_text() == "private\n"
    assert not [file for file in copy.rglob("*") if file.is_file() and _LOGIN.encode() in file.read_bytes()]
