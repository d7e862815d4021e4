import sys
from pathlib import Path

import pytest

from terret.base.errors import TerretError
from terret.hub.discovery import discover
from terret.hub.layout import Hub, find_hubs
from tests.hub.projects import manifest, persona, skill
from tests.support.user import write_files

HUB, LAYER = "parts/web/_agents", "parts/web/_agents/_harness"


@pytest.fixture
def root(tmp_path):
    """A hub in Chromium's form, with no git."""
    files = {
        "AGENTS.md": "See [the web hub](parts/web/AGENTS.md).",
        "parts/web/AGENTS.md": "Hub.",
        "parts/web/ui/AGENTS.md": "Inner spoke.",
        "browser/apps/AGENTS.md": "**Parent:** [Hub](/parts/web/AGENTS.md)",
        "browser/docs/add-test/SKILL.md": skill("add-test"),
        f"{HUB}/agents.json": manifest(f"{HUB}/agents", inherits=[f"{LAYER}/agents.json"]),
        f"{HUB}/skills.json": manifest("browser/docs/add-test", inherits=[f"{LAYER}/skills.json"]),
        f"{HUB}/agents/web_agent.md": persona("web_agent"),
        f"{HUB}/agents/README.md": "No persona.",
        f"{LAYER}/AGENTS.md": "Base.",
        f"{LAYER}/agents.json": manifest(f"{LAYER}/agents"),
        f"{LAYER}/skills.json": manifest(f"{LAYER}/skills/updater"),
        f"{LAYER}/agents/reviewer.md": persona("reviewer", "tools:\n  - view_file\n"),
        f"{LAYER}/skills/updater/SKILL.md": skill("updater"),
    }
    write_files(tmp_path / "root", files)
    return tmp_path / "root"


def chain(root, path):
    return [rules.path for rules in discover(root, Path(path)).rules]


@pytest.mark.parametrize(
    ("path", "spokes"),
    [
        ("parts/web", []),
        (f"{LAYER}/skills", []),
        ("parts/web/ui/not/yet.ts", ["parts/web/ui/AGENTS.md"]),
        ("browser/apps/AGENTS.md", ["browser/apps/AGENTS.md"]),
    ],
)
def test_the_chain_is_base_hub_spoke(root, path, spokes):
    assert chain(root, path) == [f"{LAYER}/AGENTS.md", "AGENTS.md", "parts/web/AGENTS.md", *spokes]
    found = discover(root, Path(path))
    assert [p.name for p in found.personas] == ["web_agent", "reviewer"]
    assert [s.folder for s in found.skills] == ["browser/docs/add-test", f"{LAYER}/skills/updater"]
    assert (found.hub, found.layer, found.warnings) == (Hub("parts/web"), LAYER, ())


def test_a_signpost_or_a_quoted_link_does_not_make_a_spoke(root):
    write_files(root, {"parts/AGENTS.md": "[web](web/AGENTS.md)", "tools/AGENTS.md": "`[a](/parts/web/AGENTS.md)`"})
    assert chain(root, "parts") == ["AGENTS.md", "parts/AGENTS.md"]
    assert chain(root, "tools") == ["AGENTS.md", "tools/AGENTS.md"]


def test_the_nearest_wins_on_a_name(root):
    inner = "parts/web/ui/_agents"
    files = {
        f"{inner}/agents.json": manifest(f"{inner}/agents", inherits=[f"{LAYER}/agents.json"]),
        f"{inner}/skills.json": manifest(f"{inner}/updater"),
        f"{inner}/updater/SKILL.md": skill("updater", "Inner."),
        f"{HUB}/agents/strict.md": persona("reviewer", prompt="Strict."),
    }
    write_files(root, files | {f"{inner}/agents/web_agent.md": persona("web_agent", prompt="Inner.")})
    found = discover(root, Path("parts/web/ui"))
    assert {p.name: p.prompt for p in found.personas} == {"web_agent": "Inner.", "reviewer": "Strict."}
    assert [s.description for s in found.skills if s.name == "updater"] == ["Inner."]
    assert found.warnings == ()


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({f"{LAYER}/skills.json": "{"}, "not valid JSON"),
        ({f"{LAYER}/skills.json": manifest(inherits=[f"{HUB}/skills.json"])}, "circle"),
        ({f"{LAYER}/skills/updater/SKILL.md": "No front matter."}, "skill is left out"),
        ({f"{LAYER}/skills/updater/SKILL.md": b"\xff\xff"}, "skill is left out"),
        ({f"{LAYER}/skills/updater/SKILL.md": skill("other")}, "offered as updater"),
        ({f"{LAYER}/agents/reviewer.md": persona("reviewer", "tools: {write: false}\n")}, "persona is left out"),
        ({f"{LAYER}/agents/twin.md": persona("reviewer")}, "also named reviewer"),
        ({"parts/web/AGENTS.md": b"\xff\xff"}, "Rules are left out"),
    ],
)
def test_a_fault_is_told_and_costs_only_its_own_file(root, files, told):
    write_files(root, files)
    found = discover(root, Path("parts/web"))
    assert any(told in warning for warning in found.warnings), found.warnings
    assert (found.personas[0].name, found.skills[0].name) == ("web_agent", "add-test")


@pytest.mark.parametrize(
    "path",
    ["parts/web/AGENTS.md", f"{HUB}/skills.json", f"{HUB}/agents", f"{HUB}/agents/web_agent.md", "browser/docs", LAYER],
)
def test_no_link_is_followed_out_of_the_root(root, path):
    before = discover(root, Path("parts/web"))
    (root / path).rename(root.parent / "outside")
    (root / path).symlink_to(root.parent / "outside")
    found = discover(root, Path("parts/web"))
    assert sum(map(len, (found.rules, found.personas, found.skills))) < sum(
        map(len, (before.rules, before.personas, before.skills))
    )
    assert any("out of the repository" in warning for warning in found.warnings)


def test_a_path_out_of_the_root_and_an_unknown_persona_are_errors(root):
    with pytest.raises(TerretError, match="not in the repository"):
        discover(root, Path("parts/../.."))
    with pytest.raises(TerretError) as raised:
        discover(root, Path("parts/web")).persona("nobody")
    assert "reviewer, web_agent" in raised.value.next


def test_without_a_hub_no_parser_is_loaded(user):
    write_files(user.folder, {"AGENTS.md": "Top.", "a/AGENTS.md": "Inner."})
    program = (
        "import sys, pathlib; from terret.hub.discovery import discover\n"
        "found = discover(pathlib.Path('.'), pathlib.Path('a/b'))\n"
        "print([r.text for r in found.rules], {'yaml', 'markdown_it'} & set(sys.modules))"
    )
    assert user.run(sys.executable, "-c", program).stdout == "['Top.', 'Inner.'] set()\n"


@pytest.mark.parametrize(
    ("paths", "hubs", "layers"),
    [
        (["_agents/skills.lock.json", "my_agents/skills.json"], [], ()),
        (
            ["_agents/skills.json", "a/_agents/agents.json", "a/_agents/_harness/PLANS.md"],
            ["", "a"],
            ("a/_agents/_harness",),
        ),
        (["_agents/skills.json", "_agents/AGENTS.md"], [], ("_agents",)),
        (["_agents/CODE_STRUCTURE.md", "_agents/AGENTS.md"], [""], ("_agents",)),
    ],
)
def test_hubs_and_layers_are_told_from_paths_alone(paths, hubs, layers):
    layout = find_hubs(paths)
    assert ([hub.folder for hub in layout.hubs], layout.layers) == (hubs, layers)
