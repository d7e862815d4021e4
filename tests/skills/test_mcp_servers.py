import json
from dataclasses import replace

import pytest

from terret.base.errors import TerretError
from terret.skills.mcp_servers import server_from_file, server_from_words
from terret.skills.selection import trusted_mcp_servers, withheld_mcp_servers
from tests.skills.support import LOCK, Project, holders


def reasons(project):
    active = {server.name: "active" for server in trusted_mcp_servers(project.root)}
    return active | {server.name: server.reason for server in withheld_mcp_servers(project.root)}


@pytest.fixture
def docs(project):
    project.skill("add", "--mcp", "docs", "--env", "DOCS_TOKEN", "--runtime", "claude", "--", "node", "server.js")
    assert reasons(project) == {}
    assert "node server.js" in project.skill("trust", "docs", "--yes").stderr
    return trusted_mcp_servers(project.root)[0]


def test_a_server_goes_through_the_same_verbs(project, docs, user):
    assert (docs.command, docs.args, docs.env) == ("node", ("server.js",), {"DOCS_TOKEN": "${DOCS_TOKEN}"})
    assert (docs.supports("claude"), docs.supports("pi")) == (True, False)
    project.get("search", "--needs", "docs")
    assert (project.verdicts(), project.verdicts(runtime="pi")) == (
        {"search": "active"},
        {"search": "dependency-unmet"},
    )

    assert project.json("disable", "docs")["dependants"] == ["search"]
    assert (reasons(project), project.verdicts()) == ({"docs": "disabled"}, {"search": "dependency-unmet"})
    project.skill("enable", "docs")
    assert reasons(project) == {"docs": "active"}
    project.skill("remove", "docs")
    assert (reasons(project), holders(user.terret_home, "docs")) == ({}, [])


def test_trust_binds_to_the_whole_definition(project, docs):
    for change in ({"command": "deno"}, {"args": ("other.js",)}, {"env": {"DOCS_TOKEN": "${CLOUD_KEY}"}}):
        forged = replace(docs, **change)
        project.edit_lock("docs", definition=forged.definition, digest=forged.digest)
        assert reasons(project) == {"docs": "untrusted"}


def test_trust_holds_in_a_worktree_but_not_in_another_project(project, docs, user):
    user.commit(project.root)
    user.git(project.root, "worktree", "add", "-q", user.folder / "worktree")
    assert reasons(Project(user, user.folder / "worktree")) == {"docs": "active"}

    other = Project(user, user.repo({LOCK: (project.root / LOCK).read_text()}, name="other"))
    assert reasons(other) == {"docs": "untrusted"}
    assert "node server.js" in other.skill("install", "--yes").stderr
    assert reasons(other) == {"docs": "active"}


def test_values_of_a_file_are_never_stored_and_update_reads_it_again(project, user):
    file = user.folder / "mcp.json"
    web = {"type": "http", "url": "https://example.invalid/mcp", "headers": {"Authorization": "Bearer hunter2"}}
    file.write_text(json.dumps({"mcpServers": {"web": web, "db": {"command": "db", "env": {"PASS": "hunter2"}}}}))
    assert project.error("add", "--mcp", file)["code"] == "which-server"
    for name, variable in {"web": "MCP_WEB_AUTHORIZATION", "db": "PASS"}.items():
        assert f"xport {variable}" in project.skill("add", "--mcp", file, "--name", name).stderr
        project.skill("trust", name, "--yes")
    assert holders(user.home, "hunter2") == []

    file.write_text(file.read_text().replace("/mcp", "/v2"))
    assert '+  "url": "https://example.invalid/v2"' in project.skill("update", "web").stdout
    assert trusted_mcp_servers(project.root)[1].url.endswith("/mcp")
    project.skill("trust", "web", "--yes")
    assert trusted_mcp_servers(project.root)[1].url.endswith("/v2")


@pytest.mark.parametrize(
    "words",
    [
        "db --api-key {}",
        "db --token={}",
        "docker run -e GITHUB_TOKEN={} image",
        "db postgres://me:{}@example.invalid/db",
        "https://example.invalid/mcp?key={}",
        "proxy --header Authorization:\tBearer\t{}",
    ],
)
def test_a_secret_in_a_command_or_url_is_refused_but_a_variable_is_not(words):
    def define(value):
        return server_from_words("db", [word.replace("\t", " ") for word in words.format(value).split(" ")], ())[0]

    with pytest.raises(TerretError) as raised:
        define("hunter2")
    assert (raised.value.code, "hunter2" in raised.value.message) == ("secret-value", False)
    assert "${SECRET}" in json.dumps(define("${SECRET}").definition)


@pytest.mark.parametrize(
    "server",
    [[], {}, {"command": ""}, {"command": "a", "url": "b"}, {"command": "a", "args": [1]}, {"url": "ftp://a"}],
    ids=json.dumps,
)
def test_a_malformed_server_is_refused(tmp_path, server):
    (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"db": server}}))
    with pytest.raises(TerretError, match="db"):
        server_from_file(file, None)
