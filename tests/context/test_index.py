import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from terret.base.git import find_repository
from terret.context import codebase
from terret.context.compiler import compile_context
from terret.context.index import clear_index, copy_index
from tests.context.support import omitted, paths
from tests.support.user import TERRET, write_files

INDEX = ".terret/index/code-1.sqlite"


def find(repo, query="cart total"):
    return compile_context(find_repository(repo), "implementation-context", query=query).as_json()


def alter(path, statement):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(statement)


def replace(path, make):
    path.unlink()
    make(path)


DAMAGE = {
    "rubbish": lambda path: path.write_bytes(b"rubbish" * 1000),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "zeroed pages": lambda path: path.write_bytes(path.read_bytes()[:8192].ljust(path.stat().st_size, b"\0")),
    "bad outline": lambda path: alter(path, "UPDATE outlines SET outline = '[1]'"),
    "bad number": lambda path: alter(path, "UPDATE contents SET length = 'many'"),
    "bad commit": lambda path: alter(path, "UPDATE commits SET terms = NULL"),
    "endless view": lambda path: alter(
        path,
        "DROP TABLE commits; CREATE VIEW commits (id, terms, paths) AS "
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n, n, n FROM r WHERE n < 0",
    ),
    "folder": lambda path: replace(path, os.mkdir),
    "pipe": lambda path: replace(path, os.mkfifo),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_index_rebuilds_itself(user, shop, damage):
    write_files(shop, {"notes.txt": "a cart"})
    user.commit(shop, "Note the cart")
    expected = find(shop)
    DAMAGE[damage](shop / INDEX)
    assert find(shop) == expected
    with closing(sqlite3.connect(shop / INDEX)) as database:
        assert database.execute("SELECT count(*) FROM commits").fetchone() == (1,)


def test_the_index_is_never_written_through_a_link(user, shop):
    expected = find(shop)
    other = user.home / "other"
    other.touch()
    replace(shop / INDEX, lambda path: path.symlink_to(other))
    assert find(shop) == expected
    assert other.read_bytes() == b""


def test_edits_new_files_and_deletions_show_at_once(user, shop):
    assert paths(find(shop, "walrus")) == []
    user.git(shop, "update-index", "--assume-unchanged", "shop/limits.py")
    write_files(shop, dict.fromkeys(["shop/cart.py", "shop/limits.py", "shop/new.py"], "walrus = 1\n"))
    assert sorted(paths(find(shop, "walrus"))) == ["shop/cart.py", "shop/limits.py", "shop/new.py"]
    (shop / "shop/cart.py").unlink()
    assert sorted(paths(find(shop, "walrus"))) == ["shop/limits.py", "shop/new.py"]
    assert ".terret" not in user.git(shop, "status", "--short")


def test_a_file_that_does_not_parse_is_counted_and_still_searched(shop):
    write_files(shop, {"shop/broken.py": "def (:\n  walrus ]]\n", "shop/old.py": b"# caf\xe9\nwalrus = 1\n"})
    for _ in ("cold", "warm"):
        found = find(shop, "walrus")
        assert omitted(found)["files", "unparsed"] == 1
        assert sorted(paths(found)) == ["shop/broken.py", "shop/old.py"]


def test_odd_names_and_encodings_are_searched(user, bundle):
    names = ["a b.py", 'quo"te.py', "new\nline.py", "é.py", os.fsdecode(b"bad\xff.py"), ":(glob)*.py", "-x.py"]
    repo = user.repo({**dict.fromkeys(names, "seal = 1\n"), "wide.py": "seal = 1\r\n".encode("utf-16")})
    write_files(repo, dict.fromkeys(names, "seal = 2\n"))
    assert sorted(paths(bundle(repo, "repo-map", "--query", "seal"))) == sorted([*names, "wide.py"])
    assert user.terret("context", "change-review", cwd=repo).stdout.count("+seal = 2") == len(names)


def test_a_copy_can_start_from_the_users_index(user, shop):
    expected = find(shop)
    copy = user.home / "copy"
    user.git(shop, "clone", "-q", ".", copy)
    copy_index(find_repository(shop), copy)
    args = ("-X", "importtime", "-m", "terret", "context", "implementation-context", "--query", "cart total")
    done = user.run(sys.executable, *args, cwd=copy)
    assert done.stdout == expected["text"]
    assert "tree_sitter" not in done.stderr
    assert user.git(copy, "status", "--short") == ""


@pytest.mark.parametrize("indexed", [False, True])
def test_a_read_only_worktree_still_gets_its_bundle(user, shop, indexed):
    write_files(shop, {"shop/new.py": "cart = 1\n"})
    expected = find(shop)["text"]
    write_files(shop, {"shop/new.py": "cart = 2\n"})
    if not indexed:
        subprocess.run(["rm", "-r", shop / ".terret"], check=True)
    sandbox = ("bwrap", "--unshare-user", "--ro-bind", "/", "/", "--dev", "/dev", "--chdir", shop)
    text = user.run(*sandbox, TERRET, "context", "implementation-context", "--query", "cart total").stdout
    assert "cart = 2" in text
    assert len(text) == len(expected)


def test_racing_processes_agree(user, shop):
    command = [TERRET, "context", "repo-map", "--query", "cart"]
    racers = [subprocess.Popen(command, cwd=shop, env=user.env, stdout=subprocess.PIPE) for _ in range(4)]
    outputs = {(racer.communicate()[0], racer.returncode) for racer in racers}
    assert outputs == {(user.run(*command, cwd=shop).stdout.encode(), 0)}


def test_the_index_is_bounded_and_can_be_cleared(user, monkeypatch):
    monkeypatch.setattr(codebase, "_SPARE_ENTRIES", 2)
    repo = user.repo({"a.txt": "cart"})
    for number in range(12):
        write_files(repo, {"a.txt": f"cart {number}"})
        assert paths(find(repo)) == ["a.txt"]
    with closing(sqlite3.connect(repo / INDEX)) as database:
        assert database.execute("SELECT count(*) FROM contents").fetchone()[0] <= 6
    assert clear_index(find_repository(repo)) > 0
    assert not (repo / INDEX).exists()
