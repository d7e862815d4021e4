"""Each runner, through a wrapper where that is usual."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.falsify.support import changed_repo, state_of, verdicts
from tests.support.runtimes import installer_env
from tests.support.user import write_files

SCRIPT_TESTS = """
describe('add', () => {
  it('adds', () => { assert.equal(add(1, 2), 3) })
  it('is vacuous', () => { assert.equal(add(0, 0), 0) })
  it.skip('is skipped', () => { assert.equal(add(4, 4), 8) })
  for (const b of [0, 5]) {
    it(`adds ${b} to nothing`, () => { assert.equal(add(0, b), b) })
  }
  it('calls what is new', () => { assert.equal(twice(2), 4) })
})
"""
SCRIPT_VERDICTS = {
    "add > adds": "proven",
    "add > is vacuous": "vacuous",
    "add > is skipped": "skipped",
    "add > adds ${b} to nothing": "proven",
    "add > calls what is new": "load-error",
    "loads": "load-error",
}
EACH = "it.each([[0, 0], [1, 2]])('doubles %i', (a, b) => { assert.equal(add(a, a), b) })\n"


def script_project(user, manifest, header, more):
    header = f"const assert = require('node:assert')\n{header}"
    before = {
        ".gitignore": "node_modules\npackage-lock.json\n",
        "package.json": json.dumps(manifest),
        "add.js": "exports.add = (a, b) => a - b\n",
    }
    after = {
        "add.js": "exports.add = (a, b) => a + b\nexports.twice = (a) => 2 * a\n",
        "extra.js": "",
        "add.test.js": f"{header}const {'{add, twice}'} = require('./add.js')\n{SCRIPT_TESTS}{more}",
        "extra.test.js": f"{header}require('./extra.js')\nit('loads', () => {{}})\n",
    }
    return changed_repo(user, before, after)


def test_node_test(user):
    more = "it('outer', async (t) => { await t.test('inner', () => { assert.equal(add(3, 3), 6) }) })\n"
    repo = script_project(user, {}, "const {describe, it} = require('node:test')\n", more)
    report = user.json("falsify", "--", "node", "--test", "--test-reporter=dot", cwd=repo, code=1)
    assert verdicts(report) == SCRIPT_VERDICTS | {"outer": "proven", "outer > inner": "proven"}


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("package", "version", "script"), [("vitest", "^5", "vitest --globals"), ("jest", "^30", "jest")]
)
def test_npm_test(user, package, version, script):
    repo = script_project(user, {"scripts": {"test": script}, "devDependencies": {package: version}}, "", EACH)
    user.run("npm", "install", "--silent", cwd=repo, env=installer_env() | {"PATH": user.env["PATH"]})
    state = state_of(repo)
    report = user.json("falsify", "--", "npm", "test", cwd=repo, code=1)
    assert verdicts(report) == SCRIPT_VERDICTS | {"doubles %i": "proven"}
    assert state_of(repo) == state


GO_TESTS = """package calc

import "testing"

func TestAdd(t *testing.T) {
	t.Run("two numbers", func(t *testing.T) {
		if Add(1, 2) != 3 { t.Fatal("wrong sum") }
	})
	t.Run("vacuous", func(t *testing.T) {})
}

func TestTable(t *testing.T) {
	for name, b := range map[string]int{"none": 0, "one": 1} {
		t.Run(name, func(t *testing.T) {
			if Add(0, b) != b { t.Fail() }
		})
	}
}
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_go_test(user):
    code = "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
    before = {"go.mod": "module example.test/calc\n\ngo 1.19\n", "add.go": code, "more/more.go": "package more\n"}
    after = {
        "add.go": code.replace("-", "+"),
        "add_test.go": GO_TESTS,
        "more/more.go": "package more\n\nfunc New() {}\n",
        "more/more_test.go": 'package more\n\nimport "testing"\n\nfunc TestNew(t *testing.T) { New() }\n',
    }
    repo = changed_repo(user, before, after)
    user.run("go", "test", "./...", cwd=repo)
    expected = {"TestAdd": "proven", "TestAdd/two_numbers": "proven", "TestAdd/vacuous": "vacuous"}
    for command in ("go test $(go list ./...)", "go test -json ./..."):
        report = user.json("falsify", "--", command, cwd=repo, code=1)
        assert verdicts(report) == expected | {"TestTable": "proven", "TestNew": "load-error"}
        assert "wrong sum" in report["tests"][1]["cases"][0]["message"]


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_cargo_test_with_inline_modules(user):
    sysroot = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip())
    user.env["PATH"] = f"{sysroot}/bin:{user.env['PATH']}"
    code = "pub fn add(a: i32, b: i32) -> i32 {{ a {} b }}\n#[cfg(test)]\nmod tests {{\nuse super::*;\n{}}}\n"
    old = "#[test]\nfn zero() { assert_eq!(add(0, 0), 0); }\n"
    new = old + "#[test]\nfn adds() { assert_eq!(add(1, 2), 3); }\n#[test]\nfn vacuous() { add(1, 1); }\n"
    before = {
        ".gitignore": "target\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "pub mod sum;\n",
        "src/sum.rs": code.format("-", old),
    }
    outer = "#[test]\nfn outer() { assert_eq!(calc::sum::add(2, 2), 4); }\n"
    repo = changed_repo(user, before, {"src/sum.rs": code.format("+", new), "tests/outer.rs": outer})
    user.run("cargo", "test", cwd=repo)
    report = user.json("falsify", "--", "cargo", "test", cwd=repo, code=1)
    assert verdicts(report) == {"tests::adds": "proven", "tests::vacuous": "vacuous", "outer": "proven"}

    write_files(repo, {"src/sum.rs": code.format("+", old), "src/lib.rs": "pub mod sum;\npub fn new() {}\n"})
    write_files(repo, {"tests/outer.rs": "#[test]\nfn outer() { calc::new(); }\n"})
    assert verdicts(user.json("falsify", "--", "cargo", "test", cwd=repo, code=1)) == {"outer": "load-error"}
