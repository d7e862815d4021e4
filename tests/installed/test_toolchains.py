"""A project's own tests run in the sandbox, with toolchains that live in the user's home."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.runtimes import installer_env
from tests.support.user import write_files

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def copy_into_home(user, source, name):
    target = user.home / name
    target.parent.mkdir(parents=True, exist_ok=True)
    if subprocess.run(["cp", "-alT", source, target], capture_output=True).returncode:
        shutil.rmtree(target, ignore_errors=True)
        subprocess.run(["cp", "-aT", source, target], check=True)
    return target


def only_on_path(user, *folders):
    user.env |= installer_env() | {"PATH": ":".join([*map(str, folders), "/usr/bin:/bin"])}


def file_times(repo):
    """A run keeps its code index in `.terret/`."""
    files = (path for path in repo.rglob("*") if path.is_file() and not path.is_relative_to(repo / ".terret"))
    return {path: path.stat().st_mtime_ns for path in files}


def assert_red_then_green(user, repo, command, file, red):
    before = file_times(repo)
    model = user.script(
        {"when": {"step": 0}, "shell": command},
        {
            "when": {"step": 1, "last": red},
            "shell": f"sed -i 's/a - b/a + b/' {file} && {command} && echo GREEN-$((6*7))",
        },
        {"when": {"step": 2, "last": "GREEN-42"}, "say": "Fixed."},
    )
    receipt = user.json("run", "Fix it", "--model", model, "--verify", command, cwd=repo)
    assert (receipt["result"], receipt["changedFiles"], receipt["verification"]["passed"]) == ("Fixed.", [file], True)
    assert file_times(repo) == before


def test_uv_run_pytest(user):
    uv = copy_into_home(user, Path(shutil.which("uv", path=user.env["PATH"])).resolve(), ".local/bin/uv")
    only_on_path(user, uv.parent)
    python = Path(sys.base_prefix)
    if python != Path("/usr"):
        python = copy_into_home(user, python, ".local/share/uv/python/cpython")
    repo = user.repo(
        {
            "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n[dependency-groups]\ndev = ["pytest"]\n'
            '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n',
            "src/calc/__init__.py": "def add(a, b):\n    return a - b\n",
            "test_calc.py": "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n",
        }
    )
    user.run("uv", "sync", "-q", "--python", python / "bin/python3", cwd=repo)
    assert_red_then_green(user, repo, "uv run pytest", "src/calc/__init__.py", "1 failed")


def test_vitest(user):
    node = Path(user.run("node", "-p", "process.execPath").stdout.strip()).parents[1]
    if node not in (Path("/usr"), Path("/usr/local")):
        node = copy_into_home(user, node, ".nvm/versions/node/current")
    only_on_path(user, node / "bin")
    repo = user.repo(
        {
            ".gitignore": "node_modules\n",
            "package.json": json.dumps({"type": "module", "devDependencies": {"vitest": "^5"}}),
            "vitest.config.js": "export default {}\n",
            "add.js": "export const add = (a, b) => a - b\n",
            "add.test.js": "import {test, expect} from 'vitest'\nimport {add} from './add.js'\n"
            "test('adds', () => expect(add(1, 2)).toBe(3))\n",
        }
    )
    user.run("npm", "install", "--silent", cwd=repo)
    assert_red_then_green(user, repo, "npx vitest run", "add.js", "expected -1 to be 3")


def test_go_test(user):
    sdk = user.home / "sdk/go"
    shutil.copytree(user.run("go", "env", "GOROOT").stdout.strip(), sdk, ignore_dangling_symlinks=True)
    write_files(sdk, {"bin/go": Path(shutil.which("go", path=user.env["PATH"])).read_bytes()})
    (sdk / "bin/go").chmod(0o755)
    only_on_path(user, sdk / "bin")
    user.env["GOROOT"] = str(sdk)
    repo = user.repo(
        {
            "go.mod": "module calc\n\ngo 1.19\n",
            "add.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
            "add_test.go": 'package calc\n\nimport "testing"\n\n'
            "func TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n",
        }
    )
    user.run("go", "test", "./...", cwd=repo, code=1)
    assert_red_then_green(user, repo, "go test ./...", "add.go", "FAIL: TestAdd")


def test_cargo_test(user):
    sysroot = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip())
    if rustup := shutil.which("rustup"):
        copy_into_home(user, sysroot, f".rustup/toolchains/{sysroot.name}")
        write_files(user.home, {".rustup/settings.toml": f'version = "12"\ndefault_toolchain = "{sysroot.name}"\n'})
        for proxy in ("cargo", "rustc", "rustdoc"):
            copy_into_home(user, Path(rustup).resolve(), f".cargo/bin/{proxy}")
        only_on_path(user, user.home / ".cargo/bin")
    elif sysroot != Path("/usr"):
        only_on_path(user, copy_into_home(user, sysroot, "toolchains/rust") / "bin")
    repo = user.repo(
        {
            ".gitignore": "target\n",
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n"
            "#[test]\nfn adds() { assert_eq!(add(1, 2), 3); }\n",
        }
    )
    user.run("cargo", "test", cwd=repo, code=101)
    assert_red_then_green(user, repo, "cargo test", "src/lib.rs", "1 failed")
