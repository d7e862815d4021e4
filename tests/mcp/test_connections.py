import base64
import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from terret.base.errors import RunError
from terret.language.ir import McpServer
from terret.mcp.connections import harness_connection
from tests.support.controller import ending_detached_controller
from tests.support.provider import KEY, Provider
from tests.support.requests import main_texts
from tests.support.runtimes import give_runtime
from tests.support.user import write_files

MODEL = "anthropic:claude-sonnet-4-5"
TOY = Path(__file__).with_name("toy_server.py")
PASSWORD = "hunter2-of-the-toy"


@pytest.fixture(scope="module")
def ports():
    servers = {
        name: subprocess.Popen([sys.executable, TOY, name], stdout=subprocess.PIPE, cwd=TOY.parent, env={})
        for name in ("http", "sse")
    }
    yield {name: int(server.stdout.readline()) for name, server in servers.items()}
    for server in servers.values():
        server.kill()
        server.communicate()


def harness(tools="", **servers):
    declared = "\n".join(f"mcp {name} {{ {body} }}" for name, body in servers.items())
    connected = " ".join(f"connect mcp {name}" for name in servers)
    agent = f"agent a {{ {tools} {connected} }}"
    return f"language 0.3 {declared} workflow w {{ session a }} harness h {{ workflow w {agent} }}"


def toy_repo(user, files):
    """The interpreter of the tests, with the SDK, is what the sandbox's toy server runs on."""
    repo = user.repo({"toy.py": TOY.read_text(), **files})
    user.terret("config", "set", "sandbox.include", sys.prefix, sys.base_prefix, cwd=repo)
    return repo


def run(user, repo, *answers, options=("--harness", "x.harness"), env=None, code=0, key="none"):
    """The files are searched for a real key, which takes long with an interpreter among them."""
    with Provider(user.steps(*answers) if answers else None, key) as provider:
        env = provider.env("anthropic") | (env or {})
        done = user.terret(
            "run", "Go", "--json", "--no-context", "--model", MODEL, *options, cwd=repo, env=env, code=code
        )
    return json.loads(done.stdout), provider, done.stdout + done.stderr


def sightings(provider):
    return [json.loads(found) for found in re.findall(r"^SEEN (.*)$", main_texts(provider)[-1], re.MULTILINE)]


def stored(user):
    return b"".join(path.read_bytes() for path in user.terret_home.rglob("*") if path.is_file())


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["builtin", "claude"])
def test_an_agent_uses_a_server_on_each_transport(user, ports, runtime):
    give_runtime(user, runtime)
    text = harness(
        local=f'transport stdio command "{sys.executable} toy.py stdio"',
        old=f'transport sse url "http://127.0.0.1:{ports["sse"]}/sse"',
        **{"team.web": "transport http url env.TOY_URL"},
    )
    repo = toy_repo(user, {"x.harness": text})
    env = {"TOY_URL": f"http://ann:{PASSWORD}@127.0.0.1:{ports['http']}/mcp"}
    options = ("--harness", "x.harness", "--runtime", runtime)

    refused, provider, shown = run(user, repo, options=options, env=env, code=1)
    assert (refused["failure"]["category"], provider.requests) == ("policy-denied", [])
    assert "terret approve" in refused["failure"]["next"]
    approval = user.terret("approve", "x.harness", "--yes", cwd=repo, env=env)
    assert f"team.web: http://127.0.0.1:{ports['http']} (from $TOY_URL)" in approval.stderr

    names = {
        "builtin": ["where", "old_where", "team_web_where", "crash", "where"],
        "claude": [f"mcp__{name}" for name in ("local__where", "old__where", "team_web__where", "local__crash")],
    }[runtime]
    calls = [{"call": {"tool": name}} for name in names]
    receipt, provider, output = run(user, repo, *calls, options=options, env=env)
    local, old, web = sightings(provider)
    assert (local["transport"], local["host"], local["token"]) == ("stdio", "sandbox", False)
    assert "x.harness" in local["folder"]
    assert (old["transport"], web["transport"]) == ("sse", "http")
    assert base64.b64decode(web["login"].split()[1]).decode() == f"ann:{PASSWORD}"
    assert receipt["resolved"]["mcpServers"] == ["local", "old", "team.web"]
    assert [warning for warning in receipt["warnings"] if "`local` stopped during the run" in warning]
    assert PASSWORD not in shown + approval.stderr + approval.stdout + output
    assert runtime != "builtin" or PASSWORD.encode() not in stored(user)

    user.terret("approve", "x.harness", "--revoke", cwd=repo)
    assert run(user, repo, options=options, env=env, code=1)[0]["failure"]["category"] == "policy-denied"


@pytest.mark.slow
def test_a_command_that_does_not_start_fails_with_its_output_before_any_model_call(user):
    command = "echo usage: toy; printf 'no \\033[31msuch database\\n' >&2; exit 3"
    repo = user.repo({"x.harness": harness("require tool workspace.read", db=f'transport stdio command "{command}"')})
    receipt, provider, _ = run(user, repo, code=1)
    failure = receipt["failure"]
    assert (failure["category"], provider.requests) == ("integration", [])
    assert "MCP server `db` did not start" in failure["message"]
    assert failure["message"].endswith("usage: toy\nno such database")


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["http", "sse"])
def test_a_redirect_does_not_leave_the_approved_address(user, ports, transport):
    class Redirect(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(307)
            self.send_header(
                "location", f"http://127.0.0.1:{ports[transport]}/{'sse' if transport == 'sse' else 'mcp'}"
            )
            self.send_header("content-length", "0")
            self.end_headers()

        do_POST = do_GET

    repo = user.repo({"x.harness": harness(moved=f"transport {transport} url env.TOY_URL")})
    with ThreadingHTTPServer(("127.0.0.1", 0), Redirect) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"TOY_URL": f"http://127.0.0.1:{server.server_port}/mcp?key={PASSWORD}"}
        user.terret("approve", "x.harness", "--yes", cwd=repo, env=env)
        receipt, provider, output = run(user, repo, env=env, code=1)
        server.shutdown()
    assert (receipt["failure"]["category"], provider.requests) == ("integration", [])
    assert "MCP server `moved`" in receipt["failure"]["message"]
    assert PASSWORD not in output and PASSWORD.encode() not in stored(user)


@pytest.mark.slow
def test_a_skill_brings_the_trusted_server_that_it_needs(user):
    repo = toy_repo(user, {})
    write_files(user.folder, {"lookup/SKILL.md": "---\nname: lookup\ndescription: Looks things up.\n---\nAsk toy.\n"})
    user.terret("skill", "add", "--mcp", "toy", "--env", "FLAVOUR", "--", sys.executable, "toy.py", "stdio", cwd=repo)
    user.terret("skill", "add", "--mcp", "unused", "--", "false", cwd=repo)
    user.terret("skill", "add", user.folder / "lookup", "--needs", "toy", cwd=repo)
    for name in ("toy", "unused"):
        user.terret("skill", "trust", name, "--yes", cwd=repo)
    user.terret("skill", "trust", "lookup", "--yes", cwd=repo)

    receipt, provider, _ = run(user, repo, {"call": {"tool": "where"}}, options=(), env={"FLAVOUR": "it's mint"})
    assert [(seen["host"], seen["flavour"]) for seen in sightings(provider)] == [("sandbox", "it's mint")]
    assert receipt["resolved"]["mcpServers"] == ["toy"]
    assert [(skill["name"], skill["state"]) for skill in receipt["observed"]["skills"]] == [("lookup", "offered")]
    assert "was given FLAVOUR" in " ".join(receipt["warnings"])
    with Provider(user.steps({"call": {"tool": "where"}}), "none") as provider, ending_detached_controller(user):
        user.terret("chat", "--model", MODEL, cwd=repo, stdin="Go\n", env=provider.env("anthropic") | {"FLAVOUR": "a"})
    assert [(seen["host"], seen["flavour"]) for seen in sightings(provider)] == [("sandbox", "a")]
    user.terret("config", "unset", "sandbox.include", cwd=repo)
    assert "FLAVOUR, which is not set" in run(user, repo, options=(), code=1)[0]["failure"]["message"]
    assert (
        run(user, repo, options=(), env={"FLAVOUR": KEY}, code=1, key=KEY)[0]["failure"]["category"] == "policy-denied"
    )


def test_an_approval_is_of_the_whole_url_but_for_its_login():
    def digest(url):
        return harness_connection(McpServer("m", "http", url=url)).digest

    assert digest("https://a:b@docs.example/mcp") == digest("https://docs.example/mcp")
    others = ["https://docs.example/mcp", "http://docs.example/mcp", "https://docs.example:8443/mcp"]
    others += ["https://docs.example/other", "https://docs.example/mcp?project=2", "https://docs.example@b.example/mcp"]
    assert len(set(map(digest, others))) == len(others)
    assert harness_connection(McpServer("m", "sse", url="https://a:b@h.example/x?k=1")).shown == "https://h.example/x?…"


@pytest.mark.parametrize("url", ["file:///etc/x", "http://", "http://h:x/", "http://a\\@b/", "http://h/\n", "h/mcp"])
def test_a_url_that_could_be_read_in_two_ways_or_none_is_refused(url):
    with pytest.raises(RunError, match="cannot be used"):
        harness_connection(McpServer("m", "http", url=url))
