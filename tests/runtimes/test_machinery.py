"""Locks, digests, and the files of an agent's home."""

import json
import py_compile
import re
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from terret.hub.sync.generated import is_only_syncs
from terret.runs.conversation import keep_conversation, write_home_files
from terret.runtimes import installation
from terret.runtimes.catalogue import CATALOGUE
from terret.runtimes.entry import PythonPackage
from terret.runtimes.packages import lock_file
from terret.runtimes.tree_digest import tree_digest, tree_fingerprint
from tests.support.user import write_files


@pytest.mark.parametrize("name", [name for name, entry in CATALOGUE.items() if entry.package])
def test_a_lock_pins_its_entry_and_all_it_needs_for_both_processors(name):
    package = CATALOGUE[name].package
    text = lock_file(name, package).read_text()
    assert '"resolved"' not in text and "index-url" not in text
    if isinstance(package, PythonPackage):
        pins = re.split(r"\n(?=\w)", text)
        assert f"{package.name}=={package.version} " in text and all("--hash=sha256:" in pin for pin in pins)
        return
    packages = json.loads(text)["packages"]
    assert packages.pop("")["dependencies"] == {package.name: package.version, **package.companions}
    assert all("integrity" in pinned for pinned in packages.values())
    assert {path.replace("x64", "arm64") for path in packages if path.endswith("linux-x64")} <= packages.keys()


def test_changed_bytecode_is_a_changed_runtime(tmp_path):
    write_files(tmp_path, {"agent.py": "x = 1\n"})
    compiled = py_compile.compile(tmp_path / "agent.py")
    before = tree_digest(tmp_path), tree_fingerprint(tmp_path), tree_digest(tmp_path, bytecode=False)
    with open(compiled, "ab") as file:
        file.write(b"\0")
    after = tree_digest(tmp_path), tree_fingerprint(tmp_path), tree_digest(tmp_path, bytecode=False)
    assert [one == other for one, other in zip(before, after, strict=True)] == [False, False, True]


def test_touched_files_are_read_once_and_changed_ones_are_noticed(monkeypatch):
    def install(_name, _package, folder):
        write_files(folder, {"node_modules/agent.js": "one"})
        return "/bin/sh"

    monkeypatch.setattr(installation, "install_package", install)
    entry = CATALOGUE["claude"]
    script = installation.approve_runtime(installation.install_runtime(entry)).folder / "node_modules/agent.js"
    monkeypatch.setattr(installation, "tree_digest", reading := Mock(wraps=tree_digest))
    before = script.stat().st_ctime_ns
    while script.stat().st_ctime_ns == before:
        script.touch()
    assert [installation.inspect_runtime(entry).state for _ in range(2)] == ["ready"] * 2 and reading.call_count == 1
    script.write_text("other")
    assert [installation.inspect_runtime(entry).state for _ in range(2)] == ["changed"] * 2
    assert reading.call_count == 2


def test_home_files_replace_what_an_agent_left_and_follow_no_link(tmp_path):
    home, outside = tmp_path / "home", tmp_path / "outside"
    write_files(tmp_path, {"outside/kept": "mine", "home/folder/inner": "", "home/file": ""})
    (home / "linked").symlink_to(outside)
    (home / "link").symlink_to(outside / "kept")
    files = dict.fromkeys(("linked/kept", "link", "folder", "file/below"), "new") | {"start": "#!/bin/sh\n"}

    write_home_files(home, files)

    assert {name: (home / name).read_text() for name in files} == files
    assert (outside / "kept").read_text() == "mine"
    assert [name for name in files if (home / name).stat().st_mode & 0o100] == ["start"]


def test_a_conversation_is_the_regular_files_that_its_patterns_name(tmp_path):
    home, run = tmp_path / "home", SimpleNamespace(conversation=tmp_path / "kept")
    write_files(tmp_path, dict.fromkeys(("home/a/x/chats/1", "home/state.db", "home/config", "outside/chats/2"), ""))
    (home / "a/y").symlink_to(tmp_path / "outside")
    (home / "a/x/chats/link").symlink_to(home / "config")

    keep_conversation(run, home, ("a/*/chats", "state.db", "absent"))

    kept = {path.relative_to(run.conversation).as_posix() for path in run.conversation.rglob("*") if path.is_file()}
    assert kept == {"a/x/chats/1", "state.db"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.toml", 'developer_instructions = "Mine"'),
        ("config.toml", 'model = "m"\nmcp_servers.terret = {command = "terret", args = ["mcp"]}'),
        ("opencode.json", '{"instructions": ["STYLE.md"]}'),
        ("opencode.json", '{"mcp": {"terret": {"command": ["sh", "mcp"]}}}'),
        ("hooks.json", '{"hooks": {"Stop": [{"hooks": [{"command": "make"}]}]}}'),
        ("hooks.json", '{"hooks": [7]}'),
        ("terret-jobs.js", "export const mine = 1;"),
        ("APPEND_SYSTEM.md", "Mine\n"),
    ],
)
def test_a_persons_settings_are_not_taken_for_syncs(name, text):
    assert not is_only_syncs(name, text)
