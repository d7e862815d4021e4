import json
from pathlib import Path

import pytest

from terret.hub.discovery import discover
from tests.hub.projects import GO, NODE, PYTHON, assert_clean, manifest, skill, snapshot, under
from tests.support.user import write_files


@pytest.mark.parametrize(
    ("files", "said", "unsaid"),
    [
        (
            PYTHON,
            ["Sells things online.", "`uv run pytest`", "(CONTRIBUTING.md)", "Carts and orders.", ">=3.11"],
            "npm",
        ),
        (NODE, ["The shop's pages.\n", "`pnpm run test`", "`pnpm run build`", "(../pnpm-lock.yaml)"], "ci.svg"),
        (GO, ["# stock\n", "`make test`", "`go vet ./...`", "count tallies the shelves.", "main.go"], "make install"),
        (
            {
                "go.mod": "module example.com/units\n",
                "README.markdown": "# Units\n",
                "units.go": "/*\nPackage units rounds sizes.\n*/\npackage units\n",
                "text/words.go": "// Package text spells numbers.\npackage text\n",
                **{f"{name}.go": "package units\n" for name in "abcd"},
            },
            ["Package units rounds sizes.\n", "(README.markdown)", "text spells numbers.", "are [units.go]"],
            "*/",
        ),
        ({}, ["There is no code yet."], "## Commands"),
    ],
    ids=["python", "node", "go", "go-library", "empty"],
)
def test_a_new_hub_tells_of_the_project_and_passes_the_strict_check(user, files, said, unsaid):
    repo = user.repo(files)
    user.terret("init", cwd=repo)
    text = "".join(
        (repo / p).read_text() for p in ("AGENTS.md", "_agents/CODE_STRUCTURE.md", "_agents/DEPENDENCIES.md")
    )
    assert [phrase for phrase in said if phrase not in text] == []
    assert unsaid not in text
    user.commit(repo)
    user.git(user.home, "clone", "-q", repo, "clone")
    assert_clean(user, user.home / "clone")


def test_a_new_hub_is_found_whole_and_still_passes_after_sync(user):
    repo = user.repo(PYTHON)
    user.terret("init", cwd=repo)
    found = discover(repo, Path("src/shop"))
    assert [rules.path for rules in found.rules] == ["_agents/_harness/AGENTS.md", "AGENTS.md"]
    assert {p.name: p.read_only for p in found.personas} == {
        "shop-agent": False,
        "code-reviewer": True,
        "design-reviewer": True,
    }
    assert {s.name for s in found.skills} == {
        "shop-context",
        "harness-doc-writer",
        "harness-updater",
        "harness-bootstrap",
    }
    assert found.warnings == ()
    user.terret("sync", cwd=repo)
    assert_clean(user, repo)


def test_a_second_run_changes_nothing_even_after_edits(user):
    repo = user.repo(PYTHON)
    user.terret("init", cwd=repo)
    write_files(repo, {"_agents/CODE_STRUCTURE.md": "Mine.\n", "lib/new.py": ""})
    (repo / "_agents/_harness/agents/code-reviewer.md").unlink()
    (repo / "_agents/agents/shop-agent.md").rename(repo / "_agents/agents/ours.md")
    before = snapshot(repo)
    assert user.json("init", cwd=repo) == {"hub": ".", "created": [], "updated": [], "additions": [], "warnings": []}
    assert snapshot(repo) == before


def test_existing_rules_stay_and_the_lines_to_add_are_enough(user):
    files = {"AGENTS.md": b"# Ours\r\n", "src/AGENTS.md": b"No globals.\n"}
    repo = user.repo(PYTHON | files)
    additions = user.json("init", cwd=repo)["additions"]
    assert [addition["file"] for addition in additions] == list(files)
    assert {name: (repo / name).read_bytes() for name in files} == files
    assert additions[0]["line"] in user.terret("init", cwd=repo).stdout
    write_files(repo, {a["file"]: files[a["file"]] + a["line"].encode() for a in additions})
    assert user.json("init", cwd=repo)["additions"] == []
    assert_clean(user, repo)


def test_an_existing_manifest_stays_and_init_says_what_it_lacks(user):
    own = manifest("tools/release")
    repo = user.repo({"_agents/skills.json": own, "tools/release/SKILL.md": skill("release")})
    lines = [addition["line"] for addition in user.json("init", cwd=repo)["additions"]]
    assert lines == [
        '"inherits": [{"path": "_agents/_harness/skills.json"}]',
        '"entries": [{"path": "_agents/skills/project-context"}]',
    ]
    assert (repo / "_agents/skills.json").read_text() == own


def test_new_rules_lead_to_a_vendors_file_that_they_would_hide(user):
    repo = user.repo({"CLAUDE.md": "Use tabs.\n", "GEMINI.md": "@AGENTS.md\n"})
    user.terret("init", cwd=repo)
    assert "Also follow [CLAUDE.md](CLAUDE.md).\n" in (repo / "AGENTS.md").read_text()


def test_a_later_hub_inherits_the_layer_and_writes_only_in_its_folder(user):
    uses = {"package.json": json.dumps({"name": "@admin/web", "dependencies": {"@shop/web": "*"}})}
    repo = user.repo(under("shop/web", NODE) | under("admin/web", uses))
    user.terret("init", "shop/web", cwd=repo)
    before = snapshot(repo)
    user.terret("init", cwd=repo / "admin/web")
    changed = [name for name, content in snapshot(repo).items() if (name, content) not in before.items()]
    assert changed
    assert [name for name in changed if not name.startswith("admin/web/") or "_harness" in name] == []
    found = discover(repo, Path("admin/web"))
    assert found.layer == "shop/web/_agents/_harness"
    assert found.skills[0].name == "admin-web-context"
    assert "is used by `@admin/web`" in (repo / "shop/web/_agents/DEPENDENCIES.md").read_text()
    assert_clean(user, repo)


def test_a_component_without_build_files_gets_the_nearest_commands(user):
    repo = user.repo(PYTHON | {"Makefile": "lint:\n\truff check\n"})
    user.terret("init", "src/shop", cwd=repo)
    rules = (repo / "src/shop/AGENTS.md").read_text()
    assert "Run these in the repository's root." in rules
    assert "`make lint`" in rules
    assert_clean(user, repo)


def test_a_large_repository_stays_within_the_budgets(user):
    def package(n):
        needs = {f"package-number-{m}": "*" for m in range(n)}
        return json.dumps({"name": f"package-number-{n}", "description": "A long tale. " * 9, "dependencies": needs})

    repo = user.repo(
        {f"packages/package-number-{n}/{name}": package(n) for n in range(70) for name in ("package.json", "index.js")}
    )
    user.terret("init", cwd=repo)
    assert "package-number-0" in (repo / "_agents/DEPENDENCIES.md").read_text()
    assert_clean(user, repo)


def test_odd_names_and_descriptions_stay_text(user):
    about = "Please see [this](gone.md), <b>ask</b> @docs/secret.md \x1b[31mnow"
    package = json.dumps({"name": 'we"b: #1', "description": about})
    repo = user.repo(under("my app (é)", {"package.json": package, "[id] #1/a.js": "", "pyproject.toml": "[broken"}))
    user.terret("init", "my app (é)", cwd=repo)
    rules = (repo / "my app (é)/AGENTS.md").read_text()
    assert r"Please see \[this\](gone.md), \<b>ask\</b> `@docs/secret.md` now." in rules
    assert discover(repo, Path("my app (é)")).warnings == ()
    assert_clean(user, repo)


def test_a_link_in_the_way_is_refused_and_nothing_is_written(user):
    repo = user.repo(PYTHON)
    (elsewhere := user.home / "elsewhere").mkdir()
    (repo / "_agents").symlink_to(elsewhere)
    before = snapshot(repo)
    assert user.json("init", cwd=repo, code=1)["error"]["code"] == "in-the-way"
    assert (snapshot(repo), list(elsewhere.iterdir())) == (before, [])


def test_init_warns_if_git_would_ignore_the_hub(user):
    repo = user.repo({".gitignore": "_*\n"})
    assert "git ignores" in user.terret("init", cwd=repo).stderr
    assert user.json("init", cwd=repo)["created"] == []


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["nowhere"], "missing-folder"),
        (["README.md"], "missing-folder"),
        ([".."], "not-a-repository"),
        (["a/_agents"], "bad-folder"),
        ([".terret"], "bad-folder"),
        ([".agents/skills/pdf"], "bad-folder"),
        (["--spoke", "a"], "no-hub"),
        (["a", "--spoke", "."], "bad-folder"),
        (["a", "--spoke", "../other"], "outside-repository"),
    ],
)
def test_bad_input_writes_nothing(user, arguments, code):
    repo = user.repo({"README.md": "", "a/_agents/notes.txt": "", ".agents/skills/pdf/SKILL.md": skill("pdf")})
    (repo / ".terret").mkdir()
    user.repo(name="other")
    before = snapshot(repo)
    assert user.json("init", *arguments, cwd=repo, code=2)["error"]["code"] == code
    assert snapshot(repo) == before


def test_a_spoke_outside_the_hub_routes_back_to_it(user):
    repo = user.repo(under("shop", PYTHON) | under("apps/desktop/ui", {"README.md": "# UI\n\nThe till's screens.\n"}))
    user.terret("init", "shop", cwd=repo)
    done = user.json("init", "--spoke", "apps/desktop/ui", cwd=repo)
    assert (done["hub"], done["created"]) == ("shop", ["apps/desktop/ui/AGENTS.md"])
    assert done["additions"][0]["file"] == "shop/AGENTS.md"
    found = discover(repo, Path("apps/desktop/ui"))
    assert [rules.path for rules in found.rules][1:] == ["shop/AGENTS.md", "apps/desktop/ui/AGENTS.md"]
    assert "The till's screens. See the [README](README.md)." in found.rules[-1].text
    assert user.json("init", "--spoke", "apps/desktop/ui", cwd=repo)["created"] == []
    assert_clean(user, repo)


def test_a_hub_and_its_spoke_can_be_made_at_once(user):
    repo = user.repo(under("stock", GO))
    user.terret("init", "stock", "--spoke", "stock/internal/count", cwd=repo)
    assert "`go test ./...`" in (repo / "stock/internal/count/AGENTS.md").read_text()
    assert_clean(user, repo)


def test_rules_that_are_a_link_checked_out_as_text_are_followed(user):
    repo = user.repo({"AGENTS.md": "CLAUDE.md", "CLAUDE.md": "The real rules.\n"})
    (addition,) = user.json("init", cwd=repo)["additions"]
    assert addition["file"] == "CLAUDE.md"
    write_files(repo, {"CLAUDE.md": f"The real rules.\n\n{addition['line']}\n"})
    assert user.json("init", cwd=repo)["additions"] == []
    assert discover(repo, Path()).rules[-1].text.startswith("The real rules.")


def test_the_next_step_names_the_rules_file_that_was_meant(user):
    repo = user.repo({"shop/cart/a.py": ""})
    assert "Next: add to shop/AGENTS.md " in user.terret("init", "shop", cwd=repo).stdout
    assert "Next: add to shop/cart/AGENTS.md " in user.terret("init", "--spoke", "shop/cart", cwd=repo).stdout
