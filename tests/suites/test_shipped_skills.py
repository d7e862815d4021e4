from pathlib import Path

import pytest

from tests.support.user import PROJECT, TERRET

EXAMPLE = PROJECT / "examples/skill-evals"


@pytest.mark.slow
def test_the_shipped_skills_pass_their_suite_and_fail_it_once_broken(user):
    root = user.home / "shop"
    user.run(EXAMPLE / "prepare", root, env={"PATH": f"{Path(TERRET).parent}:{user.env['PATH']}"})
    evaluate = ("eval", root / "suite.yaml", "--model", f"script:{EXAMPLE / 'script.yaml'}")

    assert user.terret(*evaluate).stdout.endswith("4 passed, 0 failed.\n")

    skill = root / "_agents/_harness/skills/harness-bootstrap/SKILL.md"
    skill.write_text(skill.read_text().replace("--spoke", "--leaf"))
    [test] = user.json(*evaluate, "--only", "bootstrap", code=1)["tests"]
    failed = {each["assertion"].split()[0] for each in test["assertions"] if not each["passed"]}
    assert "icontains" in failed and "skill-used" not in failed
