"""Which files are hidden, however the repository leads the agent to them."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from terret.base import approvals
from terret.runs.masking import APPROVAL, setting_digest, unapproved_files
from terret.runtimes.catalogue import CATALOGUE
from tests.support.user import write_files

HOOKED = "---\nname: a\nhooks: {}\n---\nText\n"
INSTALLED = {"node_modules/kit/settings.json": "{}", "node_modules/kit/a/SKILL.md": HOOKED}


def hidden(folder, files, links, entry=CATALOGUE["claude"]):
    root, copy = folder / "project", folder / "copy"
    if not root.exists():
        root.mkdir()
        write_files(root, files)
        for name, target in links.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(target.replace("ROOT", str(root)))
        shutil.copytree(root, copy, symlinks=True)
        write_files(root, INSTALLED | {"kit/settings.local.json": "{}"})
    return unapproved_files(entry, copy, root, Path(), ["node_modules"])


@pytest.mark.parametrize(
    ("files", "links", "expected"),
    [
        ({"kit/a.md": HOOKED}, {".claude/agents/team": "../../kit", "kit/loop": "."}, ["kit/a.md"]),
        ({"s.json": "{}"}, {".mcp.json": "../project/s.json"}, ["s.json"]),
        ({"kit/settings.json": "{}"}, {".claude": "ROOT/kit"}, ["kit/settings.json"]),
        ({"s.json": "{}"}, {".mcp.json": "/proc/self/cwd/s.json"}, [".mcp.json"]),
        ({}, {".mcp.json": "node_modules/kit/settings.json"}, [".mcp.json"]),
        ({}, {".claude/skills": "../node_modules/kit"}, [".claude/skills"]),
        ({}, {".mcp.json": ".mcp.json", ".claude/skills/a": "/gone", ".claude/agents": "/usr"}, []),
    ],
)
def test_links_are_followed_as_the_agent_will_follow_them(tmp_path, files, links, expected):
    assert list(hidden(tmp_path, files, links)) == expected


def test_a_link_to_a_dependency_stays_once_the_file_behind_it_is_approved(tmp_path):
    links = {".claude/skills": "../node_modules/kit"}
    assert hidden(tmp_path, {}, links) == {".claude/skills": "node_modules/kit/a/SKILL.md"}
    approvals.approve(APPROVAL, setting_digest(HOOKED), "a")
    assert not hidden(tmp_path, {}, links)


@pytest.mark.parametrize(
    "text",
    [
        "---\nhooks: {} ---\nText\n",
        "---\n&a hooks: {}\n---\n",
        "---\n!!str hooks: {}\n---\n",
        "---\nname: &a hooks\n*a : {}\n---\n",
        '---\n? "hoo\\\n  ks"\n: {}\n---\n',
    ],
)
def test_hooks_are_found_in_any_spelling_of_front_matter(tmp_path, text):
    plain = "---\ndescription: Why? For hooks & servers! *Really*\n---\nhooks: none\n"
    files = {".claude/agents/a.md": text, ".claude/agents/plain.md": plain}
    assert list(hidden(tmp_path, files, {})) == [".claude/agents/a.md"]


@pytest.mark.parametrize("pattern", [".mine", ".mine/", ".mine/**", ".mine/**/*.sh", ".mine/*/**.sh"])
def test_a_pattern_covers_what_a_folder_holds(tmp_path, pattern):
    entry = replace(CATALOGUE["hermes"], settings_files=(pattern,))
    assert list(hidden(tmp_path, {".mine/hooks/a.sh": "", "b.sh": ""}, {}, entry)) == [".mine/hooks/a.sh"]
