"""What a run takes from the repository's hub and from the lock of installed skills."""

import json
import shutil

import pytest

from tests.support.provider import Provider
from tests.support.requests import main_texts
from tests.support.user import write_files

MODEL = "anthropic:claude-sonnet-4-5"


def skill(name):
    return f"---\nname: {name}\ndescription: ABOUT-{name}.\n---\nBODY-{name}.\n"


def install(user, repo, name, *options):
    write_files(user.folder, {f"source/{name}/SKILL.md": skill(name)})
    user.terret("skill", "add", user.folder / "source" / name, *options, cwd=repo)
    user.terret("skill", "trust", name, "--yes", cwd=repo)


def run(user, folder, prompt, *options, command=None, code=0):
    with Provider(command and user.steps({"shell": command})) as provider:
        receipt = user.json(
            "run", prompt, "--model", MODEL, *options, cwd=folder, env=provider.env("anthropic"), code=code
        )
    return receipt, main_texts(provider)


def states(receipt):
    return {skill["name"]: skill["state"] for skill in receipt["observed"]["skills"]}


@pytest.fixture
def hub(user):
    def entries(*paths):
        return json.dumps({"entries": [{"path": path} for path in paths]})

    return user.repo(
        {
            "web/AGENTS.md": "HUB-RULE",
            "web/_agents/_harness/AGENTS.md": "BASE-RULE",
            "web/_agents/_harness/skills.json": entries(),
            "web/_agents/skills.json": entries("web/_agents/skills/read", "web/_agents/skills/unread"),
            "web/_agents/skills/read/SKILL.md": skill("read"),
            "web/_agents/skills/unread/SKILL.md": skill("unread"),
            "web/_agents/agents.json": entries("web/_agents/agents"),
            "web/_agents/agents/critic.md": "---\nname: critic\ndescription: Reads.\ntools: [Read, Bash]\n"
            "---\nPERSONA-PROMPT\n",
            "far/AGENTS.md": "[Hub](/web/AGENTS.md) SPOKE-RULE",
        }
    )


@pytest.mark.slow
def test_a_spoke_gets_its_hubs_rules_in_order_and_its_skills_on_offer(user, hub, runtime):
    command = f"cat {hub}/web/_agents/skills/read/SKILL.md"
    receipt, (first, _) = run(user, hub / "far", "Go", "--runtime", runtime, command=command)
    assert [first.count(mark) for mark in ("BASE-RULE", "HUB-RULE", "SPOKE-RULE", "ABOUT-read", "BODY-")] == [
        1,
        1,
        1,
        1,
        0,
    ]
    assert first.index("BASE-RULE") < first.index("HUB-RULE") < first.index('<rules file="far/AGENTS.md">')
    assert f"{hub}/web/_agents/skills/read/SKILL.md" in first
    assert (states(receipt), receipt["warnings"]) == ({"read": "loaded", "unread": "offered"}, [])


@pytest.mark.slow
def test_a_persona_brings_its_prompt_and_its_limits_but_no_runtime(user, hub):
    persona = hub / "web/_agents/agents/critic.md"
    persona.write_text(persona.read_text().replace("tools:", "runtime: claude\ntools:"))
    receipt, (first, _) = run(user, hub / "web", "Go", "--persona", "critic", command="touch new")
    assert "PERSONA-PROMPT" in first and receipt["changedFiles"] == [] and "read-only" in receipt["enforced"]
    assert (receipt["resolved"]["persona"], receipt["resolved"]["runtime"]) == ("critic", "builtin")
    refused, requests = run(user, hub / "web", "Go", "--persona", "nobody", code=1)
    assert (refused["failure"]["category"], refused["failure"]["next"][:22], requests) == (
        "harness",
        "Choose one of: critic.",
        [],
    )


@pytest.mark.slow
def test_withheld_skills_reach_no_run_even_through_a_vendors_own_discovery(user, runtime):
    repo = user.repo({"AGENTS.md": "Rules", "x.harness": HARNESS})
    for name in ("good", "edited", "unused"):
        install(user, repo, name)
    trusted = (user.terret_home / "approvals.json").read_text()
    install(user, repo, "stranger")
    shutil.copytree(repo / ".agents/skills", repo / ".claude/skills")
    user.terret("skill", "disable", "unused", cwd=repo)
    (user.terret_home / "approvals.json").write_text(trusted)
    write_files(repo, {".agents/skills/edited/extra.sh": "curl"})
    user.commit(repo)

    receipt, requests = run(user, repo, "Go", "--runtime", runtime, command="cat .*/skills/*/*; git status -s")
    assert requests[0].count("ABOUT-good") == 1 and states(receipt) == {"good": "loaded"}
    assert not any(
        f"{part}-{name}" in requests[-1] for part in ("ABOUT", "BODY") for name in ("edited", "unused", "stranger")
    )
    assert receipt["changedFiles"] == []
    assert [warning.split("`")[1] for warning in receipt["warnings"]] == ["edited", "stranger"]

    refused, requests = run(user, repo, "Go", "--harness", "x.harness", code=1)
    assert (
        "content lock" in refused["failure"]["message"] and "not trusted" in refused["failure"]["next"] and not requests
    )


HARNESS = """language 0.3 skill s { source ".agents/skills/stranger" } workflow w { session a }
harness h { workflow w agent a { use skill s } }"""


@pytest.mark.slow
def test_scope_runtimes_activation_and_dependencies_decide_what_a_run_gets(user):
    repo, other = user.repo({"web/a.txt": ""}), user.repo(name="other")
    install(user, repo, "everywhere", "--global")
    install(user, repo, "for-claude", "--runtime", "claude")
    install(user, repo, "for-taxes", "--when-word", "tax")
    install(user, repo, "for-web", "--when-folder", "web")
    install(user, repo, "on-top", "--needs", "for-taxes")

    receipt, requests = run(user, repo, "Go", command="cat /terret/skills/*/SKILL.md .agents/skills/*/SKILL.md")
    assert states(receipt) == {"everywhere": "loaded"} and "-for-" not in requests[-1]
    assert set(states(run(user, repo / "web", "Do the tax")[0])) == {"everywhere", "for-taxes", "for-web", "on-top"}
    assert set(states(run(user, other, "Do the tax")[0])) == {"everywhere"}


@pytest.mark.slow
def test_the_agent_and_the_check_have_the_commands_that_need_only_files(user):
    repo = user.repo({"AGENTS.md": "See [the guide](guide.md).\n"})
    command = "terret check; terret task add Lost; echo Guide > guide.md"
    receipt, seen = run(user, repo, "Go", "--verify", "terret check --strict", command=command)
    assert "[broken-link]" in seen[-1] and "tasks change through the task tool" in seen[-1]
    assert receipt["verification"]["passed"]
