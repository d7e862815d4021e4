import threading

import pytest

from terret.runs import prepare
from terret.runs.pipeline import perform_run
from terret.runs.request import RunRequest
from tests.support.provider import Provider
from tests.support.requests import main_texts
from tests.support.user import write_files

MODEL = "anthropic:claude-sonnet-4-5"
SKILL = "---\nname: tidy\ndescription: Keeps things tidy.\n---\nSKILL-BODY: keep diffs small.\n"


def harness(agent="use skill tidy", source="skills/tidy", adapter="builtin", workflow="session dev", more=""):
    return f"""language 0.3
        skill tidy {{ source "{source}" }} {more}
        workflow w {{ {workflow} }}
        harness h {{ workflow w agent dev {{ {agent} }} }}
        runtime r {{ adapter "{adapter}" }}
        deployment d {{ harness h runtime r }}"""


def test_a_skill_is_locked_inlined_and_readable(user, runtime):
    files = {
        "h/x.harness": harness(adapter=runtime),
        "h/skills/tidy/SKILL.md": SKILL,
        "h/skills/tidy/ref/a.md": "EXTRA",
    }
    repo = user.repo(files)
    with Provider(
        user.steps({"shell": "cp /terret/skills/tidy/ref/a.md got; touch /terret/skills/tidy/x"})
    ) as provider:
        options = ("--model", MODEL, "--harness", "h/x.harness", "--apply")
        receipt = user.json("run", "Go", *options, cwd=repo, env=provider.env("anthropic"))
    (lock,) = receipt["resolved"]["sourceLocks"]
    assert receipt["observed"]["skills"] == [{"name": "tidy", "digest": lock["digest"], "state": "inlined"}]
    assert receipt["resolved"]["revision"].startswith("sha256:")
    assert receipt["requested"] == {"source": "agent-default", "runtime": runtime}
    first, second = main_texts(provider)
    assert "SKILL-BODY" in first and "/terret/skills/tidy: ref/a.md" in first
    assert "Read-only file system" in second
    assert (repo / "got").read_text() == "EXTRA"


@pytest.mark.slow
def test_another_source_root_and_a_body_over_the_limit(user):
    repo = user.repo({"x.harness": harness()})
    write_files(user.folder, {"elsewhere/skills/tidy/SKILL.md": SKILL + "word " * 10_000 + "THE-END"})
    model = user.script({"when": {"contains": "THE-END"}, "say": "whole"}, {"say": "cut"})
    options = ("--model", model, "--harness", "x.harness", "--source-root", user.folder / "elsewhere")
    receipt = user.json("run", "Go", *options, cwd=repo)
    assert (receipt["result"], receipt["observed"]["skills"][0]["state"]) == ("cut", "inlined")
    assert "truncated" in receipt["warnings"][0]


@pytest.mark.slow
def test_a_role_without_writing_tools_gets_a_read_only_workspace(user, runtime):
    repo = user.repo({"x.harness": harness("require tool process.exec require tool workspace.read")})
    write_files(repo, {".venv/pyvenv.cfg": "", "node_modules/x.js": ""})
    with Provider(user.steps({"shell": "touch new; rm x.harness; touch /tmp/ok && echo TMP-$((6*7))"})) as provider:
        options = ("--model", MODEL, "--harness", "x.harness", "--runtime", runtime)
        receipt = user.json("run", "Go", *options, cwd=repo, env=provider.env("anthropic"))
    assert receipt["changedFiles"] == [] and "TMP-42" in main_texts(provider)[-1]
    assert ("read-only" in receipt["enforced"], receipt["claimed"]) == (True, ["toolFilter"])
    offered = {tool["name"] for request in provider.requests if request.main for tool in request.body["tools"]}
    assert offered == ({"shell", "read_file"} if runtime == "builtin" else {"Bash", "Read"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (harness(source="skills/missing"), "content lock"),
        (harness(source="../outside"), "content lock"),
        (harness(source="link"), "content lock"),
        (harness("use skill other"), "x.harness:4:"),
        (harness("require tool ship", more='tool ship { contract "urn:ship" }'), "urn:ship"),
        (harness("connect mcp m", more="mcp m { transport http url env.UNSET }"), "MCP server `m`"),
        (harness(workflow='program python "flow.py"'), "program workflow"),
    ],
    ids=["missing", "outside", "link", "compile", "tool", "mcp", "program"],
)
def test_what_cannot_be_delivered_fails_before_any_model_call(user, text, message):
    repo = user.repo({"x.harness": text, "skills/tidy/SKILL.md": SKILL})
    write_files(user.home, {"outside/SKILL.md": SKILL})
    (repo / "link").symlink_to(user.home / "outside")
    with Provider() as provider:
        options = ("--model", MODEL, "--harness", "x.harness")
        receipt = user.json("run", "Go", *options, cwd=repo, env=provider.env("anthropic"), code=1)
    assert receipt["failure"]["category"] == "harness" and message in receipt["failure"]["message"]
    assert (provider.requests, receipt["enforced"], receipt["usage"]["inputTokens"]) == ([], [], None)


def test_drift_between_lock_and_run_fails(user, monkeypatch):
    repo = user.repo({"x.harness": harness(), "skills/tidy/SKILL.md": SKILL, "skills/tidy/run.sh": "true"})

    def edit_then_prepare(*arguments):
        (repo / "skills/tidy/run.sh").write_text("false")
        return prepare.prepare(*arguments)

    monkeypatch.setattr("terret.runs.pipeline.prepare", edit_then_prepare)
    request = RunRequest(prompt="Go", folder=repo, model=user.steps(), harness=repo / "x.harness")
    receipt = perform_run(request, lambda _: None, threading.Event()).receipt
    assert "content lock" in receipt["failure"]["message"] and "run.sh" in receipt["failure"]["message"]
    assert receipt["recorded"]["digest"] is None
