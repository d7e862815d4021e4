"""Which tests a change touches, and the trees that are made of it."""

import pytest

from terret.reviews.falsify.bench import open_bench
from terret.reviews.falsify.changes import find_changes
from terret.reviews.falsify.split import split_change
from tests.falsify.support import changed_repo
from tests.support.user import write_files

PYTHON = """
import pytest
ROWS = [1]
def check(x):
    assert inner(x)
def inner(x):
    return x > 0
@pytest.mark.usefixtures("db")
@pytest.mark.parametrize("x", ROWS)
def test_rows(x):
    with pytest.raises(E):
        f(x, 'a')
        g()
class TestIt:
    def setup_method(self):
        self.x = 10
    def test_one(self):
        check(self.x)
    def test_two(self):
        check(2)
"""
SCRIPT = """
describe("a", () => {
  const rows = [1];
  for (const row of rows) { test(row.name, () => { f(row) }) }
})
describe("b", () => {
  const rows = [2];
  beforeEach(() => reset());
  test.each(rows)("row %s", (row) => { g(row); });
  test("plain", () => { expect(/x/.test("x")).toBe(true) });
})
"""
GO = """package p
var rows = []int{1}
func TestRows(t *testing.T) { use(rows) }
func (s *Suite) TestMethod() { s.Equal(3, f()) }
func TestOuter(t *testing.T) { t.Run("in side", func(t *testing.T) { g(4) }) }
"""
FILES = {"test_a.py": PYTHON, "a.test.ts": SCRIPT, "a_test.go": GO}
BOTH = {"TestIt.test_one": "indirect", "TestIt.test_two": "indirect"}


@pytest.fixture
def open_trees(user, monkeypatch):
    for name in ("HOME", "TERRET_HOME"):
        monkeypatch.setenv(name, user.env[name])
    return lambda repo: open_bench(repo, sandboxed=False)


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("test_a.py", "f(x, 'a')", 'f(  # why\n  x, "a",\n)', {}),
        ("test_a.py", "\n", "\r\n", {}),
        ("test_a.py", "TestIt", "TestRenamed", {}),
        ("test_a.py", "test_rows", "test_renamed", {}),
        ("test_a.py", "        g()", "    g()", {"test_rows": "changed"}),
        ("test_a.py", "[1]", "[1, 2]", {"test_rows": "changed"}),
        ("test_a.py", "x > 0", "x > 1", BOTH),
        ("test_a.py", "10", "11", BOTH),
        ("a.test.ts", "g(row);", "g(row)", {}),
        ("a.test.ts", "[1]", "[1, 3]", {"a > row.name": "changed"}),
        ("a.test.ts", "of rows", "of [7]", {"a > row.name": "changed"}),
        ("a.test.ts", "reset()", "reset(1)", {"b > row %s": "indirect", "b > plain": "indirect"}),
        ("a_test.go", "{1}", "{1, 2}", {"TestRows": "changed"}),
        ("a_test.go", "3", "5", {"TestMethod": "changed"}),
        ("a_test.go", "4", "5", {"TestOuter/in_side": "changed"}),
    ],
)
def test_what_counts_as_a_changed_test(user, open_trees, file, old, new, expected):
    with open_trees(changed_repo(user, FILES, {file: FILES[file].replace(old, new)})) as bench:
        trees, base = bench.trees, bench.trees.at("HEAD")
        changes = find_changes(trees, base, trees.start, split_change(trees, base, trees.start))
    assert {test.name: change for test, change in changes.tests.items() if change != "unchanged"} == expected
    assert not changes.deleted


def test_trees_of_revisions_and_patches(user, open_trees):
    repo = user.repo({".gitattributes": "*.txt eol=crlf\n", "a.txt": "a\r\n", "thing": "1\n", "tests/gone.py": ""})
    user.git(repo, "submodule", "add", "-q", str(user.repo(name="library")), "library")
    user.commit(repo)
    user.git(repo, "rm", "-q", "thing", "tests/gone.py")
    write_files(repo, {"thing/code.py": "2\n", "tests/näme with space.py": "3\n"})
    patch = user.folder / "patch"
    patch.write_text(
        "diff --git a/thing/code.py b/thing/code.py\n--- a/thing/code.py\n+++ b/thing/code.py\n@@ -1 +1 @@\n-2\n+4\n"
    )
    with open_trees(repo) as bench:
        trees = bench.trees
        split = split_change(trees, trees.at("HEAD"), trees.start)
        assert (split.tests, split.source) == (
            ["tests/gone.py", "tests/näme with space.py"],
            ["thing", "thing/code.py"],
        )
        assert bench.run(split.tree, ["sh", "-c", "cat thing tests/* library/README.md"]).tail == "1\n3\n# Project"
        assert bench.run(trees.patched(trees.start, patch), ["cat", "thing/code.py"]).tail == "4"
