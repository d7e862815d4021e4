"""A run offers the skill that the repository means by a name, and says what it could not use."""

import pytest

from tests.hub.projects import manifest
from tests.runs.test_hub import HARNESS, install, run, skill, states
from tests.support.user import write_files

pytestmark = pytest.mark.slow


def test_a_name_in_the_lock_means_the_installed_skill(user):
    files = {f"_agents/skills/{name}/SKILL.md": skill(name).replace("ABOUT", "OTHER") for name in ("pdf", "csv")}
    repo = user.repo(files | {"_agents/skills.json": manifest("_agents/skills/pdf", "_agents/skills/csv")})
    install(user, repo, "pdf")
    install(user, repo, "csv")
    user.terret("skill", "disable", "csv", cwd=repo)
    receipt, (first,) = run(user, repo, "Go")
    assert "ABOUT-pdf" in first and "OTHER" not in first and states(receipt) == {"pdf": "offered"}
    assert sorted(warning.split()[3] for warning in receipt["warnings"]) == [
        "_agents/skills/csv.",
        "_agents/skills/pdf.",
    ]


def test_an_odd_skill_is_offered_with_a_warning_and_none_is_skipped_in_silence(user, runtime):
    odd = "\ufeff" + skill("odd").replace("---\n", "--- \n")
    repo = user.repo(
        {
            ".agents/skills/odd/SKILL.md": odd,
            ".claude/skills/odd/SKILL.md": odd,
            ".agents/skills/lower/skill.md": skill("lower"),
            ".agents/skills/group/inner/SKILL.md": skill("inner"),
            ".agents/skills/group/inner/examples/SKILL.md": skill("example"),
        }
    )
    receipt, _ = run(user, repo, "Go", "--runtime", runtime)
    assert states(receipt) == {"odd": "offered", "inner": "offered"}
    told = "\n".join(receipt["warnings"])
    assert "byte order mark" in told and ".agents/skills/lower" in told


def test_a_vendors_stale_copy_does_not_stand_in_for_the_hubs_skill(user, runtime):
    text = skill("tidy") + "See [the rules](../../../AGENTS.md).\n"
    path = "_agents/skills/tidy/SKILL.md"
    repo = user.repo({"AGENTS.md": "Rules", path: text, "_agents/skills.json": manifest("_agents/skills/tidy")})
    user.terret("sync", cwd=repo)
    receipt, (first,) = run(user, repo, "Go", "--runtime", runtime)
    assert first.count("ABOUT-tidy") == 1 and "tidy" not in str(receipt["warnings"])

    write_files(repo, {path: text.replace("BODY", "NEW-BODY")})
    receipt, (first,) = run(user, repo, "Go", "--runtime", runtime)
    assert f"{repo}/{path}" in first
    assert (".claude/skills/tidy differs" in str(receipt["warnings"])) == (runtime == "claude")


def test_a_harness_file_cannot_bring_in_a_withheld_skill_that_git_ignores(user):
    repo = user.repo({".gitignore": ".agents/\n", "x.harness": HARNESS})
    install(user, repo, "stranger")
    assert states(run(user, repo, "Go", "--harness", "x.harness")[0])["s"] == "inlined"
    write_files(repo, {".agents/skills/stranger/SKILL.md": skill("stranger") + "TAMPERED"})
    refused, requests = run(user, repo, "Go", "--harness", "x.harness", code=1)
    assert "differs from the lock" in refused["failure"]["next"] and not requests


def test_a_skills_folder_that_links_out_of_the_repository_is_not_searched(user):
    repo = user.repo({".agents/README.md": ""})
    write_files(user.folder, {"outside/private/SKILL.md": skill("private")})
    (repo / ".agents/skills").symlink_to(user.folder / "outside")
    receipt, _ = run(user, repo, "Go")
    assert states(receipt) == {} and "links out" in str(receipt["warnings"]) and "private" not in str(receipt)
