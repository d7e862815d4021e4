"""The rules of a script's fetch. The resolver is made up, and all traffic ends at the test's own server."""

import asyncio
import ssl
import subprocess

import pytest

from terret.browser.scripts.fetching import MAX_BODY_BYTES, MAX_FETCHES, Egress, Fetcher, FetchError, Request
from terret.gateway.hosts import parse_host
from tests.support.made_up_internet import PUBLIC, MadeUpInternet

ANYWHERE = Egress([parse_host("*")])
DATA = "http://api.test/data"


@pytest.fixture
def api(site):
    return site(
        {
            "/data": (200, {"Set-Cookie": "session=1"}, "data"),
            "/moved": (302, {"Location": "/data"}, ""),
            "/huge": (200, {}, "x" * (MAX_BODY_BYTES + 1)),
        }
    )


@pytest.fixture
def internet(api, monkeypatch):
    return MadeUpInternet(monkeypatch, api.port)


def fetch(url, hosts=("api.test",), egress=ANYWHERE, **options):
    fetcher = Fetcher(egress)
    with fetcher.registered(hosts, lambda: True) as run:
        return asyncio.run(fetcher.fetch(run, Request(url, **options)))


def refusal(*arguments, **options):
    with pytest.raises(FetchError) as refused:
        fetch(*arguments, **options)
    return str(refused.value)


def test_it_connects_to_the_address_that_it_checked_and_carries_no_credentials(api, internet):
    response = fetch(DATA, method="POST", body=b"hello", headers={"Accept": "text/plain"})
    assert (response.status, response.body) == (200, b"data") and "set-cookie" not in dict(response.headers)
    assert (internet.looked_up, internet.dialled) == (["api.test"], [(PUBLIC, 80)])
    for header in ("Cookie", "Authorization", "Proxy-Authorization", "X-Api-Key", "Host"):
        assert "no credentials" in refusal(DATA, headers={header: "x"})
    assert "no user or password" in refusal("http://me:secret@api.test/data")
    assert "failed" in refusal(DATA, headers={"Accept": "x\r\nCookie: a=b"})
    fetch(DATA)
    assert [request.body for request in api.requests] == ["hello", ""]
    assert set(api.requests[1].headers) == {"host", "user-agent", "accept-encoding", "connection"}


def test_it_follows_no_redirect_and_reads_no_endless_body(api, internet):
    assert "redirect is not followed" in refusal("http://api.test/moved")
    assert "longer than" in refusal("http://api.test/huge")
    assert api.paths() == ["/moved", "/huge"]


def test_it_refuses_every_address_that_is_not_public(internet):
    near = ["127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "::1", "::"]
    near += ["fe80::1", "fd00::1", "::ffff:127.0.0.1", "::ffff:a00:1", "64:ff9b::a00:1", "2002:7f00:1::"]
    for address in near:
        internet.names["api.test"] = [PUBLIC, address]
        literal = f"[{address}]" if ":" in address else address
        assert "not on the public internet" in refusal(DATA)
        assert "not on the public internet" in refusal(f"http://{literal}/", hosts=[literal])
    assert internet.dialled == []


def test_it_looks_up_no_host_that_is_off_the_scripts_list_or_the_runs(internet):
    for url in ("http://other.test/", "http://x.api.test/", "http://api.test:8080/"):
        assert "approved hosts" in refusal(url)
    assert "only http(s)" in refusal("ftp://api.test/")
    noted = []
    assert "this run may reach" in refusal(DATA, egress=Egress([parse_host("b.test")], lambda *one: noted.append(one)))
    assert "this run may reach" in refusal(DATA, egress=Egress())
    assert "serves the model" in refusal(DATA, egress=Egress(ANYWHERE.allowed, metered=["api.test"]))
    assert (noted, internet.looked_up) == ([("api.test:80", "not-allowed")], [])


def test_it_does_nothing_without_a_registered_run_that_is_still_approved(api, internet):
    fetcher, approved = Fetcher(ANYWHERE), [True]

    def attempt(run):
        try:
            return asyncio.run(fetcher.fetch(run, Request(DATA))).status
        except FetchError as error:
            return str(error)

    with fetcher.registered(["api.test"], lambda: approved[0]) as ended:
        pass
    with fetcher.registered(["api.test"], lambda: approved[0]) as run:
        assert attempt(ended) == attempt("made-up") == "No run of a script is registered."
        approved[0] = False
        assert "no longer approved" in attempt(run) and internet.looked_up == []
        approved[0] = True
        assert [attempt(run) for _ in range(MAX_FETCHES + 1)] == [200] * MAX_FETCHES + ["A run may fetch 20 times."]


def test_https_needs_a_certificate_for_the_approved_name(api, internet, tmp_path, monkeypatch):
    pem = tmp_path / "api.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=api.test -addext subjectAltName=DNS:api.test"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    accept = api._server.socket.accept
    monkeypatch.setattr(api._server, "get_request", lambda: (context.wrap_socket(accept()[0], True), ("", 0)))
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    assert fetch("https://api.test/data").body == b"data"
    assert "certificate" in refusal("https://other.test/data", hosts=["other.test"])
