"""A user with a temporary home and a clean environment, who types real commands."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

PROJECT = Path(__file__).resolve().parents[2]
TERRET = str(Path(sys.executable).with_name("terret"))
TOOL_FOLDERS = [PROJECT / ".tools" / name / "bin" for name in ("uv", "node", "go", "rust")]


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


class User:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.home.mkdir()
        self.terret_home = self.home / "terret"
        self.launcher = [TERRET]
        self.env = {
            "HOME": str(self.home),
            "TERRET_HOME": str(self.terret_home),
            "PATH": os.pathsep.join([*(str(p) for p in TOOL_FOLDERS if p.exists()), "/usr/local/bin:/usr/bin:/bin"]),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        (self.home / ".gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
            '[protocol "file"]\nallow = always\n'
        )

    def run(self, *argv, cwd=None, code=0, env=None, stdin=""):
        """Runs any program and checks its exit code, unless `code` is None."""
        done = subprocess.run(
            [str(word) for word in argv],
            cwd=cwd or self.folder,
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def terret(self, *args, **options):
        return self.run(*self.launcher, *args, **options)

    def json(self, *args, **options):
        """Runs terret with `--json` (before any `--`) and returns the document."""
        at = args.index("--") if "--" in args else len(args)
        return json.loads(self.terret(*args[:at], "--json", *args[at:], **options).stdout)

    def git(self, repo, *args):
        return self.run("git", *args, cwd=repo).stdout

    def repo(self, files=None, name="project", commit=True):
        root = self.home / name
        root.mkdir(parents=True)
        write_files(root, {"README.md": "# Project\n"} if files is None else files)
        self.git(root, "init", "-q")
        if commit:
            self.commit(root)
        return root

    def commit(self, repo, message="Change"):
        self.git(repo, "add", "-A")
        self.git(repo, "commit", "-qm", message, "--allow-empty")

    def script(self, *rules):
        """Saves the rules of a scripted model, and returns the value for `--model`."""
        path = self.folder / f"script-{len(list(self.folder.glob('script-*.yaml')))}.yaml"
        path.write_text(yaml.safe_dump({"rules": list(rules)}))
        return f"script:{path}"

    def steps(self, *answers):
        """A scripted model that gives these answers in order, then says "Done."."""
        return self.script(*({"when": {"step": n}, **answer} for n, answer in enumerate(answers)), {"say": "Done."})
