"""A user whose repository and Terret home each lie on a small disk that only the forker's processes have."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.user import User, write_files


@dataclass(frozen=True)
class Done:
    code: int
    stdout: str
    stderr: str
    writes: list

    def __str__(self):
        return f"exit {self.code}\n{self.stdout}\n{self.stderr}"


class Rig:
    def __init__(self, folder):
        self.user = User(folder)
        self.disks = {name: self.user.home / name for name in ("repository", "home")}
        for disk in self.disks.values():
            disk.mkdir()
        self._cwd, home = self.disks["repository"] / "project", self.disks["home"] / "terret"
        unshare = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
        self._forker = subprocess.Popen(
            [*unshare, sys.executable, "-P", Path(__file__).with_name("forker.py"), *self.disks.values()],
            env=self.user.env | {"TERRET_HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.run("true", cwd="/")
        self.repo, self.home = self._seen(self._cwd), self._seen(home)

    def close(self):
        self._forker.communicate()

    def run(self, *argv, cwd=None, fault=None, code=0):
        request = {"argv": [str(word) for word in argv], "cwd": str(cwd or self._cwd), "fault": fault}
        print(json.dumps(request), file=self._forker.stdin, flush=True)
        *outcome, writes = json.loads(self._forker.stdout.readline())
        done = Done(*outcome, [json.loads(line) for line in writes.splitlines()])
        assert "Traceback" not in done.stderr, done
        assert code in (None, done.code), f"{argv}: {done}"
        return done

    def terret(self, *words, **options):
        return self.run("terret", *words, **options)

    def json(self, *words, **options):
        return json.loads(self.terret(*words, "--json", **options).stdout)

    def start(self, files):
        """A new repository, and no Terret home."""
        self._empty()
        write_files(self.repo, files)
        self.run("git", "init", "-q", "--template=")
        self.commit()

    def commit(self):
        self.run("sh", "-c", "git add -A && git -c maintenance.auto=false commit -qm Change")

    def save(self):
        shutil.rmtree(saved := self.user.folder / "saved", ignore_errors=True)
        saved.mkdir()
        self.run("cp", "-a", *self.disks.values(), saved, cwd="/")

    def restore(self):
        self._empty()
        self.run("cp", "-aT", self.user.folder / "saved", self.user.home, cwd="/")

    def make_room(self):
        self.run("rm", "-rf", *(disk / "ballast" for disk in self.disks.values()), cwd="/")

    def files(self):
        """What the user would commit: each file's content and whether it is executable, or a link's target."""
        found = {}
        for parent, folders, names in os.walk(self.repo):
            folders[:] = [name for name in folders if name not in (".git", ".terret")]
            for path in (Path(parent, name) for name in (*folders, *names)):
                if path.is_symlink():
                    found[str(path.relative_to(self.repo))] = os.readlink(path)
                elif path.is_file():
                    found[str(path.relative_to(self.repo))] = (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        return found

    def _empty(self):
        self.run("find", *self.disks.values(), "-mindepth", "1", "-delete", cwd="/")

    def _seen(self, path):
        return Path(f"/proc/{self._forker.pid}/root{path}")
