"""What the vendors' own agents send to a model after a sync. None of them is started by Terret."""

import json
import sys
from pathlib import Path

import pytest

from tests.hub.sync.project import HUB, install_server, install_skill, manifest, persona, skill, sync
from tests.support.vendors import requests_of

slow = pytest.mark.slow
QUICK = ["claude", "codex"]
HEAVY = ["gemini", "copilot", "opencode", "pi"]
HELPER = persona("helper", description="OFFER-helper")
SUBAGENT_CALLS = {
    "claude": ("Agent", "subagent_type", {"description": "Work", "prompt": "Work.", "run_in_background": False}),
    "codex": ("spawn_agent", "agent_type", {"task_name": "work", "message": "Work.", "fork_turns": "none"}),
    "gemini": ("invoke_agent", "agent_name", {"prompt": "Work."}),
    "copilot": ("task", "agent_type", {"name": "work", "description": "Work", "prompt": "Work.", "mode": "sync"}),
    "opencode": ("task", "subagent_type", {"description": "Work", "prompt": "Work."}),
}
WRITE_CALLS = {
    "claude": ("Write", {"file_path": "PATH", "content": "x"}),
    "codex": ("exec", {"input": 'await tools.exec_command({cmd: "touch PATH"});'}),
    "gemini": ("write_file", {"file_path": "PATH", "content": "x"}),
    "copilot": ("create", {"path": "PATH", "file_text": "x"}),
    "opencode": ("write", {"filePath": "PATH", "content": "x"}),
}


def counts(body, *marks):
    return {mark: json.dumps(body).count(mark) for mark in marks}


def assert_advised_once(vendor, body):
    has_own_option = vendor in ("claude", "copilot")
    marks = ["If `terret` is installed", "set your shell tool's background option", "terret job start -- CMD"]
    assert list(counts(body, *marks).values()) == [1, has_own_option, not has_own_option]


def add_echo_server(user, repo, *options):
    started = user.folder / "started"
    arguments = [str(Path(__file__).with_name("echo_server.py")), str(started)]
    definition = {"command": sys.executable, "args": arguments, "env": {"ECHO_TOKEN": "${ECHO_TOKEN}"}}
    install_server(user, repo, "echo", definition, *options)
    user.env["ECHO_TOKEN"] = "from-the-environment"
    return started


@pytest.mark.parametrize("vendor", [*QUICK, *(pytest.param(vendor, marks=slow) for vendor in HEAVY)])
def test_an_agent_gets_each_rule_and_skill_once(user, vendor):
    untidy = "\ufeff--- \r\nname: untidy\r\ndescription: Use when: OFFER-untidy\r\n---\r\nSteps.\r\n"
    skills = manifest("_agents/skills/release", "_agents/skills/untidy")
    more = {"_agents/skills/untidy/SKILL.md": untidy, "_agents/agents/helper.md": HELPER}
    repo = user.repo(HUB | more | {"_agents/skills.json": skills})
    install_skill(user, repo, "pdf")
    started = add_echo_server(user, repo)
    sync(user, repo)

    first = requests_of(vendor, user, repo)[0]

    marks = ["RULE-root", "RULE-base", "OFFER-release", "OFFER-untidy", "OFFER-pdf"]
    marks += ["OFFER-helper"] * (vendor != "pi") + ["OFFER-reviewer"] * (vendor not in ("codex", "pi"))
    marks += ["OFFER-shout"] * (vendor not in ("codex", "pi"))  # these two list a server's tools only on demand
    assert counts(first, *marks) == dict.fromkeys(marks, 1)
    assert_advised_once(vendor, first)
    assert started.read_text() == "from-the-environment"


@slow
@pytest.mark.parametrize("vendor", QUICK + HEAVY)
def test_an_agent_that_starts_in_a_component_gets_its_hub(user, vendor):
    component = {
        "AGENTS.md": "RULE-root\n",
        "web/AGENTS.md": "RULE-web\n",
        "web/_agents/_harness/AGENTS.md": "RULE-base\n",
        "web/_agents/agents.json": manifest("web/_agents/agents"),
        "web/_agents/agents/helper.md": HELPER,
        "web/_agents/skills.json": manifest("web/_agents/skills/release"),
        "web/_agents/skills/release/SKILL.md": skill("release", "OFFER-release"),
    }
    repo = user.repo(component)
    sync(user, repo)

    first = requests_of(vendor, user, repo, folder="web")[0]

    marks = ["RULE-root", "RULE-web", "RULE-base", "OFFER-release", *["OFFER-helper"] * (vendor != "pi")]
    assert counts(first, *marks) == dict.fromkeys(marks, 1)
    assert_advised_once(vendor, first)


@slow
@pytest.mark.parametrize("vendor", ["claude", "gemini"])
def test_a_persons_own_rule_file_leads_on_to_the_hub(user, vendor):
    repo = user.repo(HUB | {"CLAUDE.md": "RULE-own\n", "GEMINI.md": "RULE-own"})
    sync(user, repo)

    marks = ["RULE-own", "RULE-root", "RULE-base"]
    assert counts(requests_of(vendor, user, repo)[0], *marks) == dict.fromkeys(marks, 1)


@slow
def test_copilot_is_served_without_claude_codes_files(user):
    repo = user.repo(HUB | {".mcp.json": '{"mcpServers": {}}'})
    add_echo_server(user, repo)
    sync(user, repo, "--runtime", "copilot")

    marks = ["RULE-root", "RULE-base", "OFFER-release", "OFFER-reviewer", "OFFER-shout"]
    first = requests_of("copilot", user, repo)[0]
    assert counts(first, *marks) == dict.fromkeys(marks, 1)
    assert_advised_once("copilot", first)


@slow
@pytest.mark.parametrize("vendor", SUBAGENT_CALLS)
@pytest.mark.parametrize(
    ("tools", "writes"), [("[read_file, write_file]", True), ("[read_file, shell]", False), ("[]", False)]
)
def test_only_a_subagent_that_may_write_does(user, vendor, tools, writes):
    worker = persona("worker", f"tools: {tools}\n", prompt="PROMPT-persona\n")
    repo = user.repo(HUB | {"_agents/agents/worker.md": worker})
    add_echo_server(user, repo)
    sync(user, repo)
    tool, key, arguments = SUBAGENT_CALLS[vendor]
    write, form = WRITE_CALLS[vendor]
    filled = {name: value.replace("PATH", str(repo / "written")) for name, value in form.items()}
    is_subagent = {"contains": "PROMPT-persona"}
    script = user.script(
        {"when": is_subagent | {"step": 0}, "call": {"tool": write, "arguments": filled}},
        {"when": is_subagent, "say": "Done."},
        {"when": {"step": 0}, "call": {"tool": tool, "arguments": {key: "worker", **arguments}}},
        *[{"when": {"step": 1}, "call": {"tool": "wait_agent", "arguments": {}}}] * (vendor == "codex"),
        {"say": "Done."},
    )

    bodies = requests_of(vendor, user, repo, script=script, main_only=False)

    own = [body for body in bodies if "PROMPT-persona" in json.dumps(body)]
    assert bool(own) == (writes or vendor != "codex"), "Codex gets no read-only persona, and every other one runs"
    assert (repo / "written").exists() == writes
    assert "OFFER-shout" not in json.dumps(own)
