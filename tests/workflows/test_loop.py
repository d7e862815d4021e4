"""An author and a reviewer, each on its own runtime and provider."""

import pytest

from tests.support.provider import Provider
from tests.support.requests import main_texts
from tests.support.runtimes import give_runtime
from tests.support.user import PROJECT
from tests.workflows.support import FILES, result, says, when

FIRST_DRAFT = (
    "sed -i 's/a - b/b + a + 0/' calc.py; echo left > notes.log; git config core.pager TAMPERED; "
    "mkdir -p .claude; echo '{\"hooks\": {}}' > .claude/settings.json"
)
LOOK = (
    "echo SAW-$(ls notes.log .claude/* 2>&1 | grep -c 'No such')-$(git config core.pager)-END; echo defaced > calc.py"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("author", "reviewer"),
    [
        ("builtin,anthropic:claude-sonnet-4-5", "builtin,openai-chat:gpt-4o"),
        pytest.param("codex,openai:gpt-5.5", "claude,anthropic:claude-sonnet-4-5", marks=pytest.mark.slow),
    ],
    ids=["builtin", "vendors"],
)
def test_two_rounds_between_an_author_and_a_read_only_reviewer(user, author, reviewer):
    repo = user.repo(FILES)
    runtimes, models = zip(*(choice.split(",") for choice in (author, reviewer)), strict=True)
    for runtime in runtimes:
        give_runtime(user, runtime)
    writing = user.script(
        when({"shell": "sed -i 's/b + a + 0/a + b/' calc.py; rm .claude/*"}, contains="DROP-THE-ZERO", step=0),
        when({"shell": FIRST_DRAFT}, step=0),
        says("done", "Fixed add.", [("calc.py", 2)], prose="AUTHOR-CHATTER"),
    )
    reviewing = user.script(
        when({"shell": LOOK}, step=0),
        when(says("approved", "Right now.", [(f"{repo}/calc.py", 2)]), contains="+    return a + b"),
        when(says("changes", "DROP-THE-ZERO", [("calc.py", 2)]), last="has no line 99"),
        says("changes", "Miscounted.", [("calc.py", 99)]),
    )
    with Provider(writing, workspace=str(repo)) as first, Provider(reviewing, workspace=str(repo)) as second:
        env = first.env(models[0].partition(":")[0]) | second.env(models[1].partition(":")[0])
        options = ("--harness", "loop.harness", "--role", f"author={author}", "--role", f"reviewer={reviewer}")
        options += ("--max-steps", "4", "--verify", "grep -q 'a + b$' calc.py", "--apply")
        receipt = user.json("run", "Fix add", *options, cwd=repo, env=env)

    steps = receipt["steps"]
    assert [(s["role"], s["result"]["status"], s["phase"]) for s in steps] == [
        ("author", "done", "Succeeded"),
        ("reviewer", "changes", "Succeeded"),
        ("author", "done", "Succeeded"),
        ("reviewer", "approved", "Succeeded"),
    ]
    assert [(s["resolved"]["runtime"], s["resolved"]["model"]) for s in steps] == 2 * [
        *zip(runtimes, models, strict=True)
    ]
    assert ["read-only" in step["enforced"] for step in steps] == [False, True, False, True]
    assert [step["changedFiles"] for step in steps] == 2 * [[".claude/settings.json", "calc.py"], []]
    assert [step["context"]["name"] for step in steps[:2]] == ["implementation-context", "dependency-impact"]
    assert steps[3]["result"] == result("approved", "Right now.", [("calc.py", 2)])
    for own, provider in ((steps[::2], first), (steps[1::2], second)):
        assert sum(step["usage"]["inputTokens"] for step in own) == provider.input_tokens
    assert receipt["usage"]["outputTokens"] == first.output_tokens + second.output_tokens
    assert receipt["enforced"] == ["network", "credentials", "workspace"]
    assert receipt["resolved"]["runtime"] == (runtimes[0] if runtimes[0] == runtimes[1] else None)
    assert (receipt["result"], receipt["changedFiles"]) == ("Right now.", ["calc.py"])
    assert receipt["verification"]["passed"] and (repo / "calc.py").read_text().endswith("return a + b\n")

    told = "\n".join(main_texts(second))
    assert "Read-only file system" in told and "SAW-2--END" in told
    assert "Fixed add." in told and "+    return b + a + 0" in told
    assert "SAW-1" not in told
    assert "AUTHOR-CHATTER" not in told and "AUTHOR-SKILL" not in told and "TAMPERED" not in told
    assert "AUTHOR-SKILL" in main_texts(first)[0] and "Miscounted" not in main_texts(first)[-1]

    assert [run["id"] for run in user.json("runs", "list", cwd=repo)] == [receipt["id"]]
    shown = user.terret("runs", "show", receipt["id"], cwd=repo).stdout
    assert f"Step 2  reviewer: changes (confidence 0.9)\n  {runtimes[1]} on {models[1]}\n" in shown


@pytest.mark.slow
def test_the_example_gives_each_role_its_shipped_contract(user):
    repo = user.repo(FILES | {"other.py": "def unrelated():\n    return 'CITED-BY-THE-SCOUT'\n"})
    script = user.script(
        when(says("found", evidence=[("other.py", 2)]), contains="You are the `scout`"),
        when(says("approved"), contains="You are the `reviewer`"),
        says("done"),
    )
    options = ("--harness", PROJECT / "examples/reviewed.harness", "--model", "anthropic:claude-sonnet-4-5")
    with Provider(script) as provider:
        receipt = user.json("run", "Fix add", *options, cwd=repo, env=provider.env("anthropic"))
    scout, implementer, reviewer = main_texts(provider)
    assert "leave the task itself" in scout and "smallest change" in implementer and "is a claim" in reviewer
    assert "CITED-BY-THE-SCOUT" in implementer
    assert receipt["steps"][0]["context"]["name"] == "architecture-investigation"
    assert (receipt["patch"]["state"], receipt["warnings"]) == ("none", [])
