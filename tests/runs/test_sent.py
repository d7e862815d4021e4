import pytest

from tests.runs.test_harness import MODEL, SKILL, harness
from tests.support.controller import apply, manifest
from tests.support.provider import Provider
from tests.support.requests import main_texts
from tests.support.studio_seed import _ADAPTER
from tests.support.user import write_files
from tests.workflows.support import FILES, says, when

pytestmark = pytest.mark.slow


def sizes(receipt):
    return {(part["source"], part["name"]): part["bytes"] for part in receipt["sent"]}


def test_each_source_is_listed_with_the_size_that_the_provider_got(user):
    offered = SKILL.replace("tidy", "spare")
    files = {"AGENTS.md": "Règle.\n", "x.harness": harness(), "skills/tidy/SKILL.md": SKILL}
    repo = user.repo(files | {".agents/skills/spare/SKILL.md": offered})
    apply(user, repo, manifest("Agent", "ada", model=MODEL, systemPrompt="Be kind.", memory={"enabled": True}))
    with Provider() as provider:
        options = ("--agent", "ada", "--harness", "x.harness")
        receipt = user.json("run", "Go on", *options, cwd=repo, env=provider.env("anthropic"))
    sent, first = sizes(receipt), main_texts(provider)[0]
    order = ["terret", "system-prompt", "rules", "skill", "skill-offers", "memory", "context", "prompt"]
    assert [source for source, _ in sent] == order
    assert (sent["system-prompt", None], sent["rules", "AGENTS.md"], sent["prompt", None]) == (8, 7, 5)
    ending = "Keeps things tidy."
    start = first.index("Use this skill.")
    assert sent["skill", "tidy"] == first.index(ending, start) + len(ending) - start
    assert receipt["sent"][-2]["estimatedTokens"] == receipt["context"]["estimatedTokens"]


def test_an_adapter_that_takes_no_instructions_is_recorded_as_given_only_the_prompt(user):
    repo, model = user.repo({"AGENTS.md": "Rule."}), user.steps()
    write_files(user.folder, {"adapter.py": _ADAPTER})
    spec = {"contractVersion": "v1alpha1", "command": ["python3", "{{files}}/adapter.py"], "files": ["adapter.py"]}
    apply(user, repo, manifest("AgentRuntime", "plain", **spec))
    options = ("--model", model, "--runtime", "plain")
    assert user.json("run", "Go", *options, cwd=repo, code=1)["sent"] is None
    user.terret("runtime", "add", "plain", "--yes", cwd=repo)
    assert sizes(user.json("run", "Go", *options, cwd=repo)) == {("prompt", None): 2}


def test_each_step_of_a_workflow_has_its_own(user):
    model = user.script(when(says("approved"), contains="You are the `reviewer`"), says("done"))
    receipt = user.json("run", "Fix add", "--model", model, "--harness", "loop.harness", cwd=user.repo(FILES))
    author, reviewer = map(sizes, receipt["steps"])
    assert receipt["sent"] is None
    assert ("skill", "tidy") in author and ("skill", "tidy") not in reviewer
    assert ("context", receipt["steps"][0]["context"]["name"]) in author
