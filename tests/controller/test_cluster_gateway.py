"""What the cluster's gateway makes of custom resources, without a cluster."""

import asyncio
import socket
import subprocess

import httpx2
import pytest

from terret.base.errors import RunError, TerretError
from terret.control.governance import load_governance
from terret.control.schema import KINDS, schema_of
from terret.control.store import get_resource, patch_spec
from terret.controller.cluster.app import Tokens, gateway_app
from terret.controller.cluster.documents import ECHO
from terret.controller.cluster.installation import installation
from terret.controller.cluster.mirror import Mirror
from terret.controller.server import Controller
from terret.runs.cluster.remote import TOKEN_HEADER
from terret.runs.request import RunRequest
from terret.runs.supplies import keys, repositories, scripts
from terret.runs.supplies.models import with_model
from tests.support.running import wait_for


def document(kind, name, spec, generation=1, status=None, **metadata):
    stamps = {"uid": f"uid-{name}", "generation": generation, "creationTimestamp": "2030-01-01T00:00:00Z"}
    return {"kind": kind, "metadata": {"name": name, **stamps, **metadata}, "spec": spec, "status": status or {}}


def test_the_manifests_hold_every_field_and_no_token_and_need_a_pinned_image():
    objects = installation(f"terret@sha256:{'a' * 64}", "team")
    for kind, definition in zip(KINDS, objects, strict=False):
        spec = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        assert spec["properties"].keys() == schema_of(kind)["properties"]["spec"]["properties"].keys()
    assert {each["metadata"]["namespace"] for each in objects[len(KINDS) :]} == {"team"}
    assert {(*each,) for each in objects if each["kind"] == "Secret"} == {("apiVersion", "kind", "metadata")}
    with pytest.raises(TerretError, match="not pinned"):
        installation("terret:latest", None)


def test_the_routes_need_their_token_and_bound_their_bodies():
    async def check():
        transport = httpx2.ASGITransport(gateway_app(Controller(()), Tokens("user", "controller")))
        async with httpx2.AsyncClient(transport=transport, base_url="http://gateway.invalid") as http:
            assert [(await http.get(path)).status_code for path in ("/healthz", "/sessions")] == [200, 401]
            http.headers[TOKEN_HEADER] = "user"
            assert (await http.get("/sessions")).json() == []
            assert (await http.get("/agentruns/absent")).json() == {"known": False, "ended": False}
            for path, body, code in (
                ("/sessions", bytes(9 << 20), "too-large"),
                ("/sessions", b"[]", "usage"),
                ("/uploads/one/preview", bytes(5 << 20), "too-large"),
                ("/uploads/one/preview", b"{}", "invalid-manifest"),
                ("/controller/resources", b"{}", "unauthorized"),
            ):
                assert (await http.post(path, content=body)).json()["error"]["code"] == code
            handed = {"documents": [], "gone": [], "kept": []}
            assert (
                await http.post("/controller/resources", json=handed, headers={TOKEN_HEADER: "controller"})
            ).is_success

    asyncio.run(check())


def test_a_restarted_gateway_wants_everything_and_fails_closed():
    mirror, run = Mirror(), {"agentRef": "a", "task": "Work."}
    with pytest.raises(TerretError, match="restarted"):
        mirror.take([document("AgentRun", "early", run)], [], None)
    documents = [
        document("Policy", "default", {"egress": {"hosts": ["no host"]}}),
        document("Agent", "a", {"model": "openai:m"}),
        document("AgentRun", "claimed", run, status={"claimedAt": "then"}),
        document("AgentRuntime", "own", {"command": ["x"], "files": ["/etc"]}),
    ]
    mirror.take(documents, [], [])
    mirror.take([document("Agent", "a", {"model": "script:../../key"}, generation=2)], [], None)
    problems = {name: report["status"]["failure"]["message"] for (_, name), report in mirror.reports().items()}
    assert not load_governance(None).policy.permits_model("openai:m") and "denies every run" in problems["default"]
    assert get_resource("Agent", "a").spec["model"] == "openai:m" and "stays in force" in problems["a"]
    assert get_resource("AgentRun", "claimed").status["phase"] == "Failed"
    assert get_resource("AgentRuntime", "own") is None and "spec.files" in problems["own"]
    mirror.take([], [], ["uid-claimed"])
    assert [*mirror.reports()] == [("AgentRun", "claimed")]


def test_a_sessions_state_follows_whoever_changed_it_last():
    mirror = Mirror()

    def hand(generation, state, echo="", **spec):
        spec |= {"agentRef": "a", "runtimeRef": "builtin", "desiredState": state}
        mirror.take([document("HarnessSession", "s", spec, generation, annotations={ECHO: echo})], [], ["uid-s"])
        wish = mirror.reports()["HarnessSession", "s"].get("desiredState")
        return get_resource("HarnessSession", "s").spec["desiredState"], wish

    def gateway_sets(state):
        patch_spec(get_resource("HarnessSession", "s"), {"desiredState": state})

    assert hand(1, "running") == ("running", None)
    gateway_sets("stopped")
    assert hand(2, "running", idleTimeout="1m") == ("stopped", "stopped")
    gateway_sets("running")  # a chat resumed it, while the stop was on its way to the cluster
    assert hand(3, "stopped", "3 stopped") == ("running", "running")
    assert hand(4, "running", "4 running") == ("running", None)
    gateway_sets("stopped")
    assert hand(6, "running", "5 stopped") == ("running", None)  # a user resumed it, before the stop had come back


def test_a_model_takes_one_secret_for_each_provider_and_no_file_of_the_gateway(monkeypatch, tmp_path):
    stored = {
        "terret-providers": {"OPENAI_API_KEY": "shared", "ANTHROPIC_API_KEY": "shared", "PATH": "x"},
        "local": {"OPENAI_BASE_URL": "http://models/v1"},
        "paid": {"OPENAI_API_KEY": "own"},
    }
    monkeypatch.setattr(keys, "read_secret", stored.get)
    monkeypatch.setattr(scripts, "read_config_map", {"map": {"m.yaml": "rules: []"}}.get)
    references = [{"provider": "openai-chat", "secret": "local"}, {"provider": "openai", "secret": "paid"}]
    for preferred, wanted in ((None, stored["local"]), ("paid", stored["paid"])):
        found = {name: value for name, value in keys.provider_variables(references, preferred).items() if value}
        assert found == wanted | {"ANTHROPIC_API_KEY": "shared"}
    model = with_model(RunRequest(prompt="x", folder=tmp_path, model="script:map/m.yaml")).model
    assert model == f"script:{scripts.scripts_folder()}/map/m.yaml"
    for path in ("/etc/passwd", "map/../../resources.db", f"{scripts.terret_home()}/uploads/../resources.db"):
        for asked in ({"model": f"script:{path}"}, {"roles": (f"author=,script:{path}",)}):
            with pytest.raises(RunError, match="a file of the gateway"):
                with_model(RunRequest(prompt="x", folder=tmp_path, **asked))


def test_a_clone_is_bounded_and_takes_no_local_path_or_foreign_secret(user, monkeypatch, tmp_path):
    repo = user.repo({"a.txt": "a\n", "b.txt": "b\n"})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, daemon = f"git://127.0.0.1:{port}/project", user.run("git", "--exec-path").stdout.strip() + "/git-daemon"
    monkeypatch.setattr(repositories, "read_secret", {"s": {"url": url[:-3], "password": "p"}}.get)
    options = ("--export-all", f"--base-path={user.home}", "--listen=127.0.0.1", f"--port={port}")
    with subprocess.Popen([daemon, *options], env=user.env) as process:
        try:
            wait_for(lambda: user.run("git", "ls-remote", url, code=None).returncode == 0)
            head = user.git(repo, "rev-parse", "HEAD").strip()
            repositories.make_repository({"url": url, "revision": head}, tmp_path / "whole")
            assert user.git(tmp_path / "whole", "status", "--short", "--branch") == "## main\n"
            assert (tmp_path / "whole/b.txt").read_text() == "b\n"
            monkeypatch.setattr(repositories, "MAX_FILES", 1)
            for source, words in (
                ({"url": url}, "more than 1 files"),
                ({"url": str(repo)}, "transport 'file' not allowed"),
                ({"url": url, "secretRef": "s"}, "no Secret s that is meant for"),
            ):
                with pytest.raises(RunError, match=words):
                    repositories.make_repository(source, tmp_path / "refused")
            assert not [*tmp_path.glob("refused*")]
        finally:
            process.terminate()
