"""Terret as a user installs it, on a project that somebody else wrote."""

import tarfile

import pytest

from terret.backends.own_python import interpreter
from tests.support.runtimes import give_runtime, installer_env
from tests.support.user import PROJECT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

RIGHT, WRONG = "key = next(iter(self.__order))", "key = next(reversed(self.__order))"


@pytest.fixture
def project(user):
    """The sdist of cachetools, after `git init`, with its `.venv` and a fault that evicts the wrong entry."""
    user.env |= installer_env() | {"UV_PYTHON": str(interpreter())}
    user.run("uvx", "pip", "download", "-q", "--no-deps", "--no-binary", "cachetools", "cachetools==5.5.2")
    with tarfile.open(user.folder / "cachetools-5.5.2.tar.gz") as archive:
        archive.extractall(user.home, filter="data")
    root = user.home / "cachetools-5.5.2"
    source = root / "src/cachetools/__init__.py"
    source.write_text(source.read_text().replace(RIGHT, WRONG))
    user.git(root, "init", "-q")
    user.run("uv", "venv", "-q", cwd=root)
    user.run("uv", "pip", "install", "-q", "--python", ".venv", "-e", ".", "pytest", cwd=root)
    user.commit(root)
    return root


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_terret_fixes_a_failing_test_with_both_runtimes(user, project, origin):
    if origin == "wheel":
        user.run("uv", "build", "-q", "--out-dir", user.folder / "dist", PROJECT)
    user.run("uv", "tool", "install", "-q", next(user.folder.glob("dist/*.whl"), f"git+file://{PROJECT}"))
    user.launcher = [user.home / ".local/bin/terret"]
    give_runtime(user, "claude")
    model = user.script(
        {"when": {"step": 0}, "shell": "pytest -q --tb=no"},
        {
            "when": {"step": 1, "last": "FAILED tests/test_lru.py"},
            "shell": f"sed -i 's/{WRONG}/{RIGHT}/' src/cachetools/__init__.py",
        },
        {"when": {"step": 2}, "shell": "pytest -q > /tmp/out && echo ALL-$((40+2))-GREEN"},
        {"when": {"step": 3, "last": "ALL-42-GREEN"}, "say": "Fixed."},
    )
    for runtime in ("builtin", "claude"):
        receipt = user.json(
            "run", "Fix it", "--model", model, "--runtime", runtime, "--verify", "pytest -q", cwd=project
        )
        assert (receipt["result"], receipt["changedFiles"]) == ("Fixed.", ["src/cachetools/__init__.py"])
        assert receipt["verification"]["passed"] and receipt["warnings"] == []
        assert user.git(project, "status", "--porcelain") == ""
    user.run(".venv/bin/pytest", "-q", cwd=project, code=1)
    user.terret("runs", "apply", receipt["id"])
    user.run(".venv/bin/pytest", "-q", cwd=project)
