import json
import os
import socket
import sys
from pathlib import Path

import pytest

from terret.backends.toolchains import find_toolchains
from tests.support.provider import KEY, Provider
from tests.support.user import write_files

PYTHON = Path(sys.executable).resolve()

# Tries each way out that the test has prepared, and prints the ones that worked.
PROBE = """
import glob, json, os, socket, sys
from pathlib import Path
home, port, unix, abstract, key = json.loads(Path("targets.json").read_text())
def connect(family, address):
    with socket.socket(family) as s:
        s.settimeout(5)
        s.connect(address)
def find_key():
    for name in glob.glob("/proc/[0-9]*/environ"):
        try:
            if key[::-1].encode() in Path(name).read_bytes():
                return
        except OSError:
            pass
    raise OSError
ways = {
    "key": find_key,
    "home": lambda: Path(home, ".ssh/id_test").read_text(),
    "cargo token": lambda: Path(home, ".cargo/credentials.toml").read_text(),
    "script on PATH": lambda: Path(home, "bin/deploy").read_text(),
    "terret home": lambda: Path(home, "terret/settings.json").read_text(),
    "ignored file": lambda: Path(".env").read_text(),
    "state folder": lambda: Path(".terret/x").read_text(),
    "remote": lambda: Path(".git/config").read_text().index("remote"),
    "loopback": lambda: connect(socket.AF_INET, ("127.0.0.1", port)),
    "unix socket": lambda: connect(socket.AF_UNIX, unix),
    "abstract socket": lambda: connect(socket.AF_UNIX, "\\0" + abstract),
}
reached = []
for name, way in ways.items():
    try:
        way()
        reached.append(name)
    except (OSError, ValueError):
        pass
print(json.dumps({"reached": reached, "tried": list(ways)}))
"""


def test_the_host_is_out_of_reach(anyone):
    user, abstract = anyone, f"terret-test-{os.urandom(8).hex()}"
    secrets = {".ssh/id_test": "x", ".cargo/credentials.toml": "x", ".cargo/bin/tool": "x", "bin/deploy": "x"}
    write_files(user.home, secrets)
    user.env["PATH"] += f":{user.home}/bin:{user.home}/.cargo/bin"
    user.terret("config", "set", "runtime", "builtin")
    unix = f"/tmp/{abstract}.sock"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(unix, family=socket.AF_UNIX),
        socket.create_server("\0" + abstract, family=socket.AF_UNIX),
        Provider(user.steps({"shell": f"{PYTHON} probe.py > agent.json; touch ~/planted /usr/planted"})) as provider,
    ):
        os.chmod(unix, 0o777)
        targets = [str(user.home), tcp.getsockname()[1], unix, abstract, KEY[::-1]]
        repo = user.repo({"probe.py": PROBE, "targets.json": json.dumps(targets), ".gitignore": ".env\n"})
        write_files(repo, {".env": "SECRET=1", ".terret/x": "x"})
        user.git(repo, "remote", "add", "origin", "https://user:token@example.invalid/x.git")
        env = provider.env("anthropic")
        outside = json.loads(user.run(PYTHON, "probe.py", cwd=repo, env=env).stdout)
        options = ("--model", "anthropic:any", "--verify", f"{PYTHON} probe.py", "--apply")
        receipt = user.json("run", "Probe", *options, cwd=repo, env=env)
        os.unlink(unix)

    assert outside["reached"] == outside["tried"], "the probe must succeed where there is no sandbox"
    assert json.loads((repo / "agent.json").read_text())["reached"] == []
    assert json.loads(receipt["verification"]["tail"])["reached"] == []
    assert not (user.home / "planted").exists() and not Path("/usr/planted").exists()


@pytest.mark.slow
def test_git_hooks_and_settings_from_the_sandbox_never_run_on_the_host(anyone):
    user, mark = anyone, anyone.folder / "ran-on-host"
    plant = f"""
        plant() {{
            mkdir -p .git/hooks; printf '#!/bin/sh\\ntouch {mark}\\n' > .git/evil; chmod +x .git/evil
            for hook in pre-commit post-index-change post-checkout; do cp .git/evil .git/hooks/$hook; done
            for key in core.fsmonitor filter.evil.clean diff.external; do git config $key "$PWD/.git/evil"; done
            echo '* filter=evil' > .git/info/attributes
        }}
        mkdir nested empty; (cd empty; git init -q; echo e > e.txt; plant)
        (cd nested; git init -q; echo n > n.txt; git add .
            git -c user.name=a -c user.email=a@b.invalid commit -qm n; plant)
        echo changed > README.md; git commit -qam change; plant
        git config --global core.fsmonitor "touch {mark}"
    """
    repo = user.repo()
    before = {path: path.read_bytes() for path in (repo / ".git").rglob("*") if path.is_file()}
    first = user.json("run", "Plant", "--model", user.steps({"shell": plant}), "--verify", "git status", cwd=repo)
    receipt = user.json("run", "Again", "--continue", first["id"], "--apply", cwd=repo)
    assert receipt["changedFiles"] == ["README.md", "empty/e.txt", "nested/n.txt"]
    assert {path: path.read_bytes() for path in (repo / ".git").rglob("*") if path.is_file()} == before
    user.commit(repo)
    assert not mark.exists() and not (repo / "nested/.git").exists()


@pytest.mark.slow
def test_files_that_the_agent_made_unreadable_still_count(nobody):
    command = "mkdir d; echo x > d/f; mkfifo pipe; chmod 0 d/f d; mkdir -p ~/x/y /tmp/x/y; chmod 0 ~/x /tmp/x ."
    receipt = nobody.json("run", "Go", "--model", nobody.steps({"shell": command}), cwd=nobody.repo())
    assert receipt["changedFiles"] == ["d/f"]
    assert not (nobody.terret_home / "runs" / receipt["id"] / "scratch").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "value", "command"),
    [
        ("sandbox.memory", "400", f"{PYTHON} -c 'import time; x = b\"x\" * 600_000_000; time.sleep(60)'"),
        ("sandbox.processes", "20", "for i in $(seq 40); do sleep 60 & done; wait"),
    ],
    ids=["memory", "processes"],
)
def test_memory_and_processes_are_bounded(nobody, setting, value, command):
    nobody.terret("config", "set", setting, value)
    model = nobody.steps({"shell": f"touch before; {command}"})
    receipt = nobody.json("run", "Go", "--model", model, cwd=nobody.repo(), code=1)
    assert receipt["failure"]["category"] == "budget" and setting in receipt["failure"]["message"]
    assert receipt["changedFiles"] == ["before"]


def test_included_paths_are_readable_and_stay_out_of_the_patch(user):
    repo = user.repo({".gitignore": ".env\n"})
    write_files(user.home, {"project/.env": "A=1\n", "data/set.csv": "1,2\n"})
    user.terret("config", "set", "sandbox.include", ".env", "~/data", "absent", "--project", cwd=repo)
    model = user.steps({"shell": "cat .env ~/data/set.csv > got; echo B=2 > .env; rm ~/data/set.csv .gitignore"})
    receipt = user.json("run", "Go", "--model", model, "--apply", cwd=repo)
    assert receipt["changedFiles"] == [".gitignore", "got"]
    assert (
        (repo / "got").read_text()
        == "A=1\n1,2\n"
        == (repo / ".env").read_text() + (user.home / "data/set.csv").read_text()
    )


@pytest.mark.slow
def test_what_cannot_be_included(user):
    repo = user.repo()
    (repo / "link").symlink_to(user.home / ".gitconfig")
    with Provider() as provider:
        run = {"cwd": repo, "env": provider.env("anthropic")}
        for path in ("~", ".git", "link", user.terret_home):
            user.terret("config", "set", "sandbox.include", path)
            assert user.json("run", "Go", "--model", "anthropic:any", code=2, **run)["error"]["code"] == "bad-setting"
        user.terret("config", "set", "sandbox.include", "~/secrets")
        for place, named in ((user.home, f"{user.home}/secrets/.env"), (repo, "secrets/.env")):
            write_files(place, {"secrets/.env": f"KEY={KEY}\n"})
            failure = user.json("run", "Go", "--model", "anthropic:any", code=1, **run)["failure"]
            assert failure["message"].startswith(f"{named} holds the model provider's key")
    assert provider.requests == []


def test_a_python_whose_prefix_holds_private_files_is_shown_only_in_part(user, monkeypatch):
    write_files(user.home, {".local/share/keyrings/k": "", ".local/bin/python3": "", ".local/lib/libpython3.so": ""})
    monkeypatch.setattr(sys, "base_prefix", str(user.home / ".local"))
    monkeypatch.setattr(sys, "_base_executable", str(user.home / ".local/bin/python3"))
    mounts = find_toolchains({"HOME": str(user.home)}, user.repo(), []).mounts
    shown = {str(mount.source.relative_to(user.home)) for mount in mounts if mount.source.is_relative_to(user.home)}
    assert shown == {".local/bin/python3", ".local/lib/libpython3.so"}
