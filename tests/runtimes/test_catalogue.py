"""One harness on every agent of the catalogue."""

import pytest

from terret.runtimes.catalogue import CATALOGUE
from tests.runs.test_harness import SKILL, harness
from tests.runtimes.running import run_on
from tests.support.runtimes import QUICK, give_runtime, quick_or_slow


def test_the_catalogue_has_seven_vendors():
    assert {*QUICK, "builtin", "copilot", "gemini", "hermes", "pi"} == set(CATALOGUE)


@pytest.mark.parametrize("name", quick_or_slow(CATALOGUE))
def test_a_locked_skill_reaches_the_model_and_every_token_is_counted(user, name):
    give_runtime(user, name)
    repo = user.repo({"x.harness": harness(), "skills/tidy/SKILL.md": SKILL})
    steps = [{"write": {"path": "note.txt", "content": "Tidy.\n"}}]

    receipt, provider = run_on(name, user, repo, "--harness", "x.harness", steps=steps)

    (lock,) = receipt["resolved"]["sourceLocks"]
    assert receipt["observed"]["skills"] == [{"name": "tidy", "digest": lock["digest"], "state": "inlined"}]
    assert (receipt["resolved"]["runtime"], receipt["result"]) == (name, "Done.")
    assert (receipt["changedFiles"], receipt["warnings"]) == (["note.txt"], [])
    usage = receipt["usage"]
    assert usage["state"] == "metered" and provider.input_tokens > 0
    assert (usage["inputTokens"], usage["outputTokens"]) == (provider.input_tokens, provider.output_tokens)
