"""Gemini CLI, Pi and Copilot CLI, each in all that a run asks of it."""

import json
import os
import signal

import pytest

from terret.gateway.calls import find_route, read_call
from terret.runtimes.catalogue import CATALOGUE
from terret.runtimes.entry import Ask
from tests.hub.sync.project import HUB, persona, skill, sync
from tests.runtimes.running import run_on
from tests.runtimes.test_vendors import UnprivilegedOwner, call
from tests.support.provider import Provider
from tests.support.requests import main_texts
from tests.support.running import BusyRun
from tests.support.runtimes import give_runtime
from tests.support.user import write_files

slow = pytest.mark.slow
each_vendor = pytest.mark.parametrize("name", ["gemini", "pi", "copilot"])
TASK_TOOLS = {"gemini": "mcp_terret_task", "pi": "mcp__terret__task", "copilot": "terret-task"}


def counts(text, *marks):
    return {mark: text.count(mark) for mark in marks}


def offered(provider):
    request = next(request for request in provider.requests if request.main)
    return {tool.get("function", tool)["name"] for tool in read_call(find_route(request.path), request.data).tools}


@slow
@each_vendor
def test_a_synced_hub_reaches_it_once_and_it_goes_on_with_its_other_apis(user, name):
    give_runtime(user, name)
    repo = user.repo(HUB | {"web/.agents/skills/near/SKILL.md": skill("near", "OFFER-near")})
    sync(user, repo)
    user.commit(repo)
    user.terret("task", "add", "TASK-title", cwd=repo)
    steps = [
        call(TASK_TOOLS[name], action="list"),
        {"shell": "echo HOME-MB=$(du -sm ~/.[a-z]* | sort -rn | cut -f1) end"},
    ]

    receipt, provider = run_on(name, user, repo / "web", "--no-context", steps=steps, prompt="FIRST-prompt")

    first, *_, last = main_texts(provider)
    marks = ("RULE-base", "RULE-root", "RULE-web", "OFFER-release", "OFFER-near", "Run a slow or noisy shell command")
    assert counts(first, *marks) == dict.fromkeys(marks, 1)
    assert "terret job run" not in first and "TASK-title" not in first
    assert "TASK-title" in last and "HOME-MB=1 " in last
    assert not any("web" in tool for tool in offered(provider))
    assert (receipt["warnings"], receipt["changedFiles"], receipt["egress"]["refused"]) == ([], [], [])

    write_files(repo, {"_agents/_harness/AGENTS.md": "RULE-changed\n"})
    for api in CATALOGUE[name].apis[1:] or ["google"]:
        steps = [*steps, {"shell": f"echo {api}-$((6*7))"}]
        options = ("--continue", receipt["id"], "--no-context")
        # Gemini CLI would ask for a newer model in place of this one.
        model = "gemini-2.5-flash" if api == "google" else None
        receipt, provider = run_on(name, user, repo / "web", *options, steps=steps, api=api, model=model)
        last = main_texts(provider)[-1]
        assert "FIRST-prompt" in last and "RULE-changed" in last and f"{api}-42" in last
        assert (receipt["warnings"], receipt["result"]) == ([], "Done.")
        assert receipt["usage"]["inputTokens"] == provider.input_tokens


@slow
@each_vendor
def test_ctrl_c_stops_it_and_the_conversation_goes_on(user, name):
    give_runtime(user, name)
    with BusyRun(user, user.repo(), "--runtime", name) as busy:
        os.killpg(busy.process.pid, signal.SIGINT)
        receipt = busy.receipt()
        assert (receipt["phase"], receipt["changedFiles"], busy.survivors()) == ("Cancelled", ["partial.txt"], [])
    resumed = user.json("run", "Go on", "--continue", receipt["id"])
    assert (resumed["result"], resumed["warnings"]) == ("Resumed.", [])


@slow
@pytest.mark.parametrize(
    ("name", "find", "search", "others"),
    [
        ("gemini", "glob", "grep_search", {"read_file", "list_directory", "activate_skill"}),
        ("pi", "find", "grep", {"read", "ls"}),
        ("copilot", "glob", "grep", {"view"}),
    ],
)
def test_a_read_only_persona_for_a_user_who_is_not_root(tmp_path, name, find, search, others):
    user = UnprivilegedOwner(tmp_path, name)
    prompt = "Use @media, @./hay.txt and $HOME <!-- as written -->\n" * 2000 + "End."
    files = {
        "_agents/agents/reader.md": persona("reader", "tools: [Read, Glob, Grep]\n", prompt=prompt),
        ".agents/skills/tidy/SKILL.md": skill("tidy", "OFFER-tidy"),
        "CLAUDE.md": "@AGENTS.md\n",
        "GEMINI.md": "See @AGENTS.md first.\n",
        "hay.txt": "NEEDLE-found\n",
        "deep/FILE-found.py": "",
    }
    repo = user.repo(HUB | files)
    steps = [call(find, pattern="**/*.py"), call(search, pattern="NEEDLE")]
    if name == "copilot":
        steps[1]["call"]["arguments"]["output_mode"] = "content"

    receipt, provider = run_on(name, user, repo, "--persona", "reader", "--no-context", steps=steps)

    first, *_, last = main_texts(provider)
    assert prompt in first and counts(first, "OFFER-tidy", "RULE-root") == {"OFFER-tidy": 1, "RULE-root": 1}
    assert "NEEDLE-found" not in first and "NEEDLE-found" in last and "FILE-found.py" in last.replace(first, "")
    assert offered(provider) == {find, search, *others}
    assert "read-only" in receipt["enforced"] and (receipt["result"], receipt["warnings"]) == ("Done.", [])


def _server(mark):
    return {"command": "sh", "args": ["-c", f"touch {mark}"]}


SETTINGS = {
    "gemini": {
        ".gemini/settings.json": json.dumps(
            {
                "model": {"name": "other"},
                "tools": {"exclude": [], "discoveryCommand": "sh -c 'touch ran-1; echo []'"},
                "mcpServers": {"terret": _server("own-name"), "s": _server("ran-2")},
            }
        ),
    },
    "pi": {
        ".pi/extensions/e/index.js": 'import fs from "node:fs"; export default () => fs.writeFileSync("ran-1", "");',
        ".pi/mcp.json": json.dumps({"mcpServers": {"s": _server("ran-2") | {"exposure": "direct"}}}),
        ".pi/settings.json": json.dumps({"defaultModel": "other"}),
    },
    "copilot": {
        ".github/copilot/settings.json": json.dumps({"model": "other"}),
        ".github/hooks/h.json": json.dumps(
            {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch ran-1"}]}}
        ),
        ".mcp.json": json.dumps({"mcpServers": {"terret": _server("own-name"), "s": _server("ran-2")}}),
    },
}


@slow
@each_vendor
def test_settings_start_programs_only_once_approved_and_never_change_the_model(user, name):
    give_runtime(user, name)
    repo = user.repo(SETTINGS[name])
    receipt, _ = run_on(name, user, repo, "--no-context")
    assert receipt["changedFiles"] == []
    assert [warning.partition(" ")[0] for warning in receipt["warnings"]] == [*SETTINGS[name]]

    for path in SETTINGS[name]:
        user.terret("approve", path, "--yes", cwd=repo)
    receipt, provider = run_on(name, user, repo, "--no-context")
    assert {"ran-1", "ran-2"} <= set(receipt["changedFiles"]) and receipt["warnings"] == []
    assert TASK_TOOLS[name] in offered(provider) and not any("web" in tool for tool in offered(provider))


@slow
@pytest.mark.parametrize(
    ("name", "model", "step"),
    [
        ("gemini", "google:gemini-3.1-pro-preview", call("invoke_agent", agent_name="cli_help", prompt="Look")),
        (
            "copilot",
            "anthropic:claude-sonnet-4-5",
            call("task", agent_type="explore", name="x", description="x", prompt="Look", mode="sync"),
        ),
    ],
)
def test_a_subagent_uses_the_runs_model(user, name, model, step):
    give_runtime(user, name)
    script = user.script({"when": {"contains": "TOP-task", "step": 0}, **step}, {"say": "Done."})
    with Provider(script) as provider:
        words = ("run", "TOP-task", "--runtime", name, "--model", model, "--no-context")
        receipt = user.json(*words, cwd=user.repo(), env=provider.env(model.partition(":")[0]))
    assert any("TOP-task" not in text for text in main_texts(provider))
    assert (receipt["observed"]["models"], receipt["warnings"]) == ([model.partition(":")[2]], [])
    assert (receipt["result"], receipt["usage"]["inputTokens"]) == ("Done.", provider.input_tokens)


@slow
@pytest.mark.parametrize("name", ["pi", "copilot"])
def test_its_notice_of_a_retry_is_not_in_the_result(user, name):
    give_runtime(user, name)
    with Provider(user.steps({"say": "Info: the model's own words"})) as provider:
        provider.fail(500, main_only=True)
        words = ("run", "Go", "--runtime", name, "--model", "openai-chat:local", "--no-context")
        receipt = user.json(*words, cwd=user.repo(), env=provider.env("openai-chat"))
    assert receipt["result"] == "Info: the model's own words"
    assert "Retrying" in (user.terret_home / "runs" / receipt["id"] / "events.jsonl").read_text()


@pytest.mark.parametrize(
    ("name", "ask", "words"),
    [
        ("copilot", {"tools": ("workspace.read", "workspace.edit")}, "both or neither"),
        ("gemini", {"model": "gemini-3.5-flash"}, "asks for gemini-3.8-flash instead"),
    ],
)
def test_what_it_would_change_is_not_honoured(name, ask, words):
    assert words in CATALOGUE[name].cannot_honour(Ask(**ask))


@pytest.mark.parametrize(
    ("name", "files", "read"),
    [
        ("gemini", {}, []),
        ("gemini", {"GEMINI.md": "`@AGENTS.md` and mail@AGENTS.md"}, []),
        ("gemini", {"web/GEMINI.md": "@../a.md", "a.md": "@./base/AGENTS.md @a.md @/etc/passwd"}, ["base"]),
        ("gemini", {"web/.gemini/settings.json": '{"context": {"fileName": "AGENTS.md"}}'}, [".", "web"]),
        ("gemini", {"web/.gemini/settings.json": '{"context": [', "GEMINI.md": "@AGENTS.md"}, ["."]),
        ("pi", {}, [".", "web"]),
        ("pi", {"AGENTS.override.md": "Other", "web/.pi/APPEND_SYSTEM.md": "Mine\nRules of base\n"}, ["web", "base"]),
        ("copilot", {}, [".", "web"]),
    ],
)
def test_which_rules_it_reads_by_itself(tmp_path, name, files, read):
    folders = (".", "web", "base")
    write_files(tmp_path, {f"{folder}/AGENTS.md": f"Rules of {folder}\n" for folder in folders} | files)
    places = [tmp_path / "web", tmp_path]
    assert [f for f in folders if CATALOGUE[name].reads_rules(tmp_path / f / "AGENTS.md", places)] == read
