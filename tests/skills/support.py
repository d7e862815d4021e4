"""Skills to try the lifecycle on, and a project in which to type `terret skill`."""

import json
import os
from pathlib import Path

from terret.skills.selection import select_skills
from tests.support.user import write_files

LOCK = "_agents/skills.lock.json"


def skill_text(name, body="Do it well.", extra=""):
    return f"---\nname: {name}\ndescription: Helps with {name}.\n{extra}---\n{body}\n"


def contents(folder):
    """Every file and link below the folder, except git's own."""
    paths = [path for path in Path(folder).rglob("*") if ".git" not in path.relative_to(folder).parts]
    return {
        str(path.relative_to(folder)): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def holders(folder, text):
    return [
        path for path, content in contents(folder).items() if isinstance(content, bytes) and text.encode() in content
    ]


class Project:
    def __init__(self, user, root):
        self.user, self.root = user, root

    def skill(self, *args, **options):
        return self.user.terret("skill", *args, cwd=self.root, **options)

    def json(self, *args, **options):
        return self.user.json("skill", *args, cwd=self.root, **options)

    def error(self, *args, code=2):
        return self.json(*args, code=code)["error"]

    def source(self, name, files=None):
        folder = self.user.folder / "sources" / name
        write_files(folder, {"SKILL.md": skill_text(name)} | (files or {}))
        return folder

    def get(self, name, *options, files=None):
        """Adds and trusts a new skill, and returns where a project's skill is installed."""
        self.skill("add", self.source(name, files), *options)
        self.skill("trust", name, "--yes")
        return self.folder(name)

    def folder(self, name):
        return self.root / ".agents/skills" / name

    def lock(self):
        return json.loads((self.root / LOCK).read_text())

    def edit_lock(self, name, **fields):
        lock = self.lock()
        (lock["skills"].get(name) or lock["mcpServers"][name]).update(fields)
        (self.root / LOCK).write_text(json.dumps(lock))

    def states(self):
        return {entry["name"]: entry["state"] for entry in self.json("list")}

    def findings(self, code):
        return [(finding["rule"], finding["file"]) for finding in self.json("verify", code=code)["findings"]]

    def select(self, files=None, runtime=None, folder=None, task=None):
        return select_skills(self.root, files or self.root, runtime=runtime, folder=folder, task=task)

    def verdicts(self, **occasion):
        selection = self.select(**occasion)
        return {s.name: "active" for s in selection.active} | {s.name: s.reason for s in selection.withheld}
