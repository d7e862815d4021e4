"""Runs on a network of the test's own, where every name and address leads to the test's servers."""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile

import pytest

from tests.support.island import LINK_LOCAL, OUTER_PROXY_PORT, PRIVATE, PUBLIC, Island
from tests.support.provider import KEY, Provider

NAMES = {
    **{f"{name}.test": [PUBLIC] for name in ("open", "closed", "model.wild", "a.wild", "echo.wild", "packages")},
    "private.wild.test": [PRIVATE],
    "loopback.wild.test": ["127.0.0.1"],
    "link.wild.test": [LINK_LOCAL],
    "mapped.wild.test": [f"::ffff:{PRIVATE}"],
    "mixed.wild.test": [PUBLIC, PRIVATE],
}


@pytest.fixture
def island(user):
    with Island(user, NAMES) as island:
        yield island


def fetches(requests):
    lines = (
        f"echo \"{name}=$(curl -sS -m 60 -w ' %{{http_connect}} %{{http_code}}' {words} 2>/dev/null | tr -d '\\n')\""
        for name, words in requests.items()
    )
    return "\n".join(["(", *lines, ") > seen.txt"])


def seen(user, repo, receipt):
    lines = user.terret("runs", "diff", receipt["id"], cwd=repo).stdout.splitlines()
    return dict(line[1:].split("=", 1) for line in lines if line.startswith("+") and "=" in line)


def refusals(receipt):
    return {line["host"]: (line["reason"], line["count"]) for line in receipt["egress"]["refused"]}


def serve_model(island, host, provider):
    def site(visit):
        reply = provider._reply(visit.path, visit.headers, visit.body)
        return reply.status, reply.headers, b"".join(reply.chunks)

    island.sites[host] = site


def test_only_allowed_public_hosts_are_reached(user, island):
    repo = user.repo()
    near = [f"{name}.wild.test" for name in ("private", "loopback", "link", "mapped", "mixed")]
    requests = {
        "tls": "https://OPEN.test/ -H 'Host: open.test'",
        "again": "https://open.test./ -k -H 'Host: open.test'",
        "plain": "http://a.wild.test/x?y -H 'Host: closed.test' -H 'Transfer-Encoding: chunked' -d sent",
        "port": "http://a.wild.test:8080/",
        "named-port": "http://open.test:8080/",
        "closed": "https://closed.test/",
        "fronted": "https://closed.test/ --connect-to closed.test:443:open.test:443",
        "provider": "https://model.wild.test/v1/chat/completions",
        "unknown": "https://unknown.wild.test/",
        "direct": f"--noproxy '*' http://{PUBLIC}/",
        "own": "--noproxy '' $HTTP_PROXY/nothing -o /dev/null",
        "own-tunnel": "--noproxy '' -p $HTTP_PROXY/nothing -o /dev/null",
        **{host: f"https://{host}/" for host in near},
        "near-plain": "http://private.wild.test/ -o /dev/null",
    }
    echoes = """
        head -c 20000000 /dev/urandom > /tmp/large
        for way in http https; do
            curl -s $way://echo.wild.test/ --data-binary @/tmp/large | cmp - /tmp/large && echo $way=whole >> seen.txt
        done
    """
    island.sites["echo.wild.test"] = lambda visit: (200, {}, visit.body)
    provider = Provider(user.steps({"shell": fetches(requests) + echoes}))
    serve_model(island, "model.wild.test", provider)
    receipt = user.json(
        *("run", "Fetch", "--model", "openai-chat:m", "--allow-host", "open.test", "--allow-host", "*.wild.test"),
        *("--allow-host", "open.test:8080"),
        cwd=repo,
        env={"OPENAI_BASE_URL": "https://model.wild.test/v1", "OPENAI_API_KEY": KEY},
    )

    assert seen(user, repo, receipt) == {
        **dict.fromkeys(("tls", "again"), "Hello from open.test 200 200"),
        "plain": "Hello from a.wild.test 000 200",
        "port": "Terret: a.wild.test:8080 is not among the allowed hosts. 000 403",
        "named-port": "Hello from open.test:8080 000 200",
        **dict.fromkeys(("closed", "provider", *near), " 403 000"),
        "fronted": " 200 000",
        "unknown": " 502 000",
        "direct": " 000 000",
        "own": " 000 404",
        "own-tunnel": " 200 404",
        "near-plain": " 000 403",
        **dict.fromkeys(("http", "https"), "whole"),
    }
    assert [(v.host, v.path, v.body) for v in island.visits if v.host not in island.sites] == [
        *[("open.test", "/", b"")] * 2,
        ("a.wild.test", "/x?y", b"sent"),
        ("open.test:8080", "/", b""),
    ]
    assert refusals(receipt) == {
        "a.wild.test:8080": ("not-allowed", 1),
        "closed.test:443": ("not-allowed", 2),
        "model.wild.test:443": ("model-provider", 1),
        "unknown.wild.test:443": ("unreachable", 1),
        "private.wild.test:80": ("not-public", 1),
        **{f"{host}:443": ("not-public", 1) for host in near},
    }
    assert receipt["egress"]["allowed"] == ["open.test", "*.wild.test", "open.test:8080"]
    assert receipt["egress"]["reached"][0] == {"host": "open.test:443", "count": 3}
    assert receipt["usage"]["inputTokens"] == provider.input_tokens
    told = provider.requests[0].data.decode()
    assert "open.test, *.wild.test" in told and "There is no network" not in told
    assert "closed.test:443 (not-allowed)" in user.terret("runs", "show", receipt["id"], cwd=repo).stdout


@pytest.mark.slow
def test_with_no_host_allowed_refusals_are_listed_up_to_a_bound(user, island):
    own_server = "curl -s http://127.0.0.2:9/"
    model = user.steps({"shell": f"{own_server}; curl -s https://open.test/ 'https://open.test:[8001-8110]/'"})
    receipt = user.json("run", "Fetch", "--model", model, cwd=user.repo())
    egress = receipt["egress"]
    assert (egress["allowed"], egress["reached"], len(egress["refused"]), egress["omitted"]) == ([], [], 100, 11)
    assert refusals(receipt)["open.test:443"] == ("not-allowed", 1) and "127.0.0.2:9" not in refusals(receipt)
    assert "network" in receipt["enforced"] and island.visits == []


@pytest.mark.slow
def test_the_users_own_proxy_is_given_the_checked_address(user, island):
    repo = user.repo()
    model = user.steps({"shell": fetches({"open": "https://open.test/", "near": "https://private.wild.test/"})})
    outer = {"HTTPS_PROXY": f"http://me:secret@{PRIVATE}:{OUTER_PROXY_PORT}"}
    receipt = user.json("run", "Fetch", "--model", model, "--allow-host", "*.test", cwd=repo, env=outer)
    assert seen(user, repo, receipt) == {"open": "Hello from open.test 200 200", "near": " 403 000"}
    assert island.tunnels == [(f"{PUBLIC}:443", "Basic " + base64.b64encode(b"me:secret").decode())]


def wheel(name):
    files = {
        f"{name}.py": f"print('{name}=works')\n",
        f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{name}-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{name}-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return data.getvalue()


def registry():
    """A Python index with `alpha` and `beta`, and an npm registry with `gamma`."""
    pages, manifest = {}, {"name": "gamma", "version": "1.0.0"}
    for name in ("alpha", "beta"):
        file = f"{name}-1-py3-none-any.whl"
        pages[f"/simple/{name}/"] = ("text/html", f'<a href="/{file}">{file}</a>'.encode())
        pages[f"/{file}"] = ("application/zip", wheel(name))
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for path, text in {"package.json": json.dumps(manifest), "index.js": "console.log('gamma=works')"}.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    dist = {"tarball": "https://packages.test/gamma.tgz", "shasum": hashlib.sha1(data.getvalue()).hexdigest()}
    listing = {"name": "gamma", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
    pages["/gamma"] = ("application/json", json.dumps(listing).encode())
    pages["/gamma.tgz"] = ("application/gzip", data.getvalue())
    return lambda v: (200, {"content-type": pages[v.path][0]}, pages[v.path][1]) if v.path in pages else (404, {}, b"")


@pytest.mark.slow
def test_packages_install_and_are_thrown_away(user, island):
    island.sites["packages.test"] = registry()
    repo = user.repo({".gitignore": ".venv\nnode_modules\n", "package.json": "{}", "node_modules/.keep": ""})
    user.run(sys.executable, "-m", "venv", ".venv", cwd=repo)
    index = "--index-url https://packages.test/simple/"
    work = f"""
        pip install {index} alpha && uv pip install {index} beta &&
        npm install --no-audit --registry https://packages.test/ gamma &&
        (python -c 'import alpha, beta'; node -e 'require("gamma")') > seen.txt
    """
    check = f"! python -c 'import beta' && uv pip install {index} beta && python -c 'import beta'"
    options = ("--model", user.steps({"shell": work}), "--allow-host", "packages.test", "--verify", check)
    receipt = user.json("run", "Install", *options, cwd=repo)

    assert [seen(user, repo, receipt).get(name) for name in ("alpha", "beta", "gamma")] == ["works"] * 3
    assert sorted(receipt["changedFiles"]) == ["package-lock.json", "package.json", "seen.txt"]
    assert receipt["verification"]["passed"] and receipt["egress"]["refused"] == []
    assert not [*repo.glob(".venv/lib/*/site-packages/[ab]*.py"), *repo.glob("node_modules/gamma")]
