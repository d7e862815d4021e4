"""What a line named when it was written, and is gone now, is stale whatever else looks like it."""

import pytest

from tests.hub.checks.samples import package, skill
from tests.support.user import write_files

TWINS = {"setup.py": "", "web/setup.py": ""}
# The rule, the files with the rules first, and what then changes. None deletes a file.
ROT = {
    "namesake below": ("stale-path", {"AGENTS.md": "Versions are pinned by `setup.py`.", **TWINS}, {"setup.py": None}),
    "namesake above": ("stale-path", {"web/AGENTS.md": "See `setup.py`.", **TWINS}, {"web/setup.py": None}),
    "example": ("stale-path", {"AGENTS.md": "Copy a model, e.g. `web/setup.py`.", **TWINS}, {"web/setup.py": None}),
    "like build output": ("stale-path", {"AGENTS.md": "See `build/a.sh`.", "build/a.sh": ""}, {"build/a.sh": None}),
    "dotfile": ("stale-path", {"AGENTS.md": "Node is set by `.nvmrc`.", ".nvmrc": ""}, {".nvmrc": None}),
    "program": ("stale-path", {"AGENTS.md": "`./gradlew test`", "gradlew": ""}, {"gradlew": None}),
    "script": (
        "stale-script",
        {"web/AGENTS.md": "`pnpm lint`", "package.json": package("lint"), "web/package.json": package("lint")},
        {"web/package.json": package("check")},
    ),
    "npm test": ("stale-script", {"AGENTS.md": "`npm test`", "package.json": package("test")}, {"package.json": "{}"}),
    "forbidden script": (
        "stale-script",
        {"AGENTS.md": "Never run `npm run ship`.", "package.json": package("ship")},
        {"package.json": package("release")},
    ),
    "target": (
        "stale-make-target",
        {"web/AGENTS.md": "`make lint`", "Makefile": "lint:\n", "web/Makefile": "all lint: x\n"},
        {"web/Makefile": "all:\n"},
    ),
}


def change(root, files):
    for name, text in files.items():
        write_files(root, {name: text}) if text else (root / name).unlink()


@pytest.mark.parametrize(("rule", "files", "changes"), ROT.values(), ids=ROT)
def test_rot_is_found_before_its_commit_and_after_later_edits(user, found, rule, files, changes):
    root, rules = user.repo(files), next(iter(files))
    assert found(root) == []
    change(root, changes)
    assert found(root) == [f"{rules}:1 warning {rule}"]
    user.commit(root)
    change(root, {rules: f"{files[rules]}\r\n\r\nBe brief.\r\n"})
    user.commit(root)
    assert found(root) == [f"{rules}:1 warning {rule}"]


@pytest.mark.parametrize(
    "text", ["`setup.py` was removed.", "In the web folder:\n\n- Versions: `setup.py`", "# Web\n- Versions: `setup.py`"]
)
def test_rules_that_changed_with_the_file_are_fresh(user, found, text):
    root = user.repo({"AGENTS.md": "- Versions: `setup.py`", **TWINS})
    change(root, {"setup.py": None, "AGENTS.md": text})
    assert found(root) == []
    user.commit(root)
    assert found(root) == []


def test_a_file_that_is_now_ignored_or_a_script_that_is_now_a_program_is_fresh(user, found):
    root = user.repo({"AGENTS.md": "`api.json` `pnpm vitest`", "api.json": "{}", "package.json": package("vitest")})
    now = package(devDependencies={"vitest": "3"})
    change(root, {"api.json": None, ".gitignore": "api.json", "package.json": now})
    assert found(root) == []


def test_a_skill_does_not_mean_the_skill_beside_it(user, found):
    skills = {".agents/skills/a/SKILL.md": skill("a", body="Run `e2e/`."), ".agents/skills/e2e/SKILL.md": skill("e2e")}
    root = user.repo(skills | {"e2e/a.py": ""})
    user.git(root, "rm", "-rq", ".agents/skills/e2e")
    assert found(root) == []


def test_what_is_plainly_missing_is_reported_once(user, found):
    root = user.repo({"AGENTS.md": "`a/b.py` `npm run lint`", "a/b.py": "", "package.json": package("lint")})
    change(root, {"a/b.py": None, "package.json": "{}"})
    assert found(root) == ["AGENTS.md:1 warning stale-path", "AGENTS.md:1 warning stale-script"]


@pytest.mark.parametrize("option", ["--filter=blob:none", "--filter=tree:0", "--depth=1"])
def test_a_partial_clone_fetches_nothing(user, found, option):
    origin = user.repo(ROT["namesake below"][1])
    change(origin, {"AGENTS.md": "Be brief.\n\nVersions are pinned by `setup.py`."})
    user.commit(origin)
    user.git(origin, "config", "uploadpack.allowFilter", "true")
    clone = user.home / "clone"
    user.git(origin, "clone", "-q", option, origin.as_uri(), clone)
    objects = sorted((clone / ".git/objects").rglob("*"))
    (clone / "setup.py").unlink()
    assert found(clone) == ["AGENTS.md:3 warning stale-path"]
    assert sorted((clone / ".git/objects").rglob("*")) == objects
