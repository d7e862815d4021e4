from pathlib import Path

import pytest

from tests.support.user import PROJECT, TERRET

EXAMPLE = PROJECT / "examples/skill-evals"


@pytest.mark.slow
def test_the_shipped_skills_pass_their_suite_and_fail_it_once_broken(user):
    user.env["PATH"] = f"{Path(TERRET).parent}:{user.env['PATH']}"
    root = user.home / "shop"
    user.run(EXAMPLE / "prepare", root)
    evaluate = ("eval", root / "suite.yaml", "--model", f"script:{EXAMPLE / 'script.yaml'}")

    assert user.terret(*evaluate).stdout.endswith("4 passed, 0 failed.\n")

    for skill, old, new in [
        ("doc-writer", "/DESIGNS.md", "/DESIGN.md"),
        ("updater", "description:", "summary:"),
        ("bootstrap", "--spoke", "--leaf"),
    ]:
        file = root / f"_agents/_harness/skills/harness-{skill}/SKILL.md"
        file.write_text(file.read_text().replace(old, new))
    tests = user.json(*evaluate, code=1)["tests"]
    failed = [{each["assertion"].split()[0] for each in test["assertions"] if not each["passed"]} for test in tests]
    assert "regex" in failed[0]
    assert "skill-used" in failed[1]
    assert "icontains" in failed[2] and "skill-used" not in failed[2]
