"""Commands that write, each with what the user had before it, and what must hold however it is cut short."""

import json
import re
import shutil
import tomllib

from tests.support.user import write_files

_DRAFT = re.compile(r"(^|/)\.[^/]*(\.tmp|terret-draft|terret-stage)(/|$)")
_SHARED = re.compile(r"\.mcp\.json|opencode\.json|\.(codex|gemini|pi)/[^/]+|GEMINI\.md|_agents/[^/]+\.json")


def _skill(name, words):
    return f"---\nname: {name}\ndescription: About {name}.\n---\n{words}\n"


class Scene:
    """By default the command can be repeated, and then leaves all as if it had not been cut short."""

    command: tuple

    def __init__(self, rig, *words):
        self.rig = rig
        self.prepare(*words)
        rig.save()
        self.before = rig.files(), self.view()
        rig.restore()
        self.writes = rig.terret(*self.command).writes
        self.after = rig.files(), self.view()
        assert self.before != self.after

    def check(self, acknowledged):
        self.check_whole()
        if not acknowledged:
            self.go_on()
        assert (self.rig.files(), self.view()) == self.after
        assert ".terret/" not in self.rig.run("git", "status", "--porcelain").stdout

    def check_whole(self):
        for name, content in self.rig.files().items():
            if not _DRAFT.search(name) and content not in (self.before[0].get(name), self.after[0].get(name)):
                assert _SHARED.fullmatch(name), f"{name} is half written: {content}"  # it gets one entry at a time
                {"json": json.loads, "toml": tomllib.loads}.get(name.rpartition(".")[2], str)(content[0].decode())

    def go_on(self):
        self.rig.terret(*self.command)

    def tasks(self):
        tasks = self.rig.json("task", "list", "--all")
        return sorted((task["title"], task["status"], len(task["blockers"])) for task in tasks)


class Tasks(Scene):
    def prepare(self, verb):
        rig = self.rig
        rig.start({"README.md": "# Project\n"})
        first = rig.json("task", "add", "Shared")["id"]
        rig.terret("task", "sync")
        rig.commit()
        lines = (json.dumps({"id": f"b-{n}", "title": f"Bead {n}", "description": "x" * 900}) for n in range(30))
        write_files(rig.user.folder, {"beads.jsonl": "\n".join(lines)})
        if verb == "add":
            shutil.rmtree(rig.repo / ".terret")  # as in a fresh clone
        else:
            rig.terret("task", "add", "Only here", "--after", first, "--description", "y" * 9000)
        arguments = {
            "add": ("New", "--after", first, "--done-when", "true"),
            "claim": (first, "--as", "me"),
            "done": (first,),
            "import": (rig.user.folder / "beads.jsonl",),
        }
        self.command = ("task", verb, *arguments.get(verb, ()))

    view = Scene.tasks

    def go_on(self):
        tasks = self.tasks()
        assert tasks in (self.before[1], self.after[1])
        if tasks == self.before[1]:
            super().go_on()


class Skills(Scene):
    """The skill is synced to a vendor, its source has moved on, and the user has put a file of their own into it."""

    def prepare(self, verb):
        rig, source = self.rig, self.rig.user.folder / "pdf"
        rig.start({"AGENTS.md": "# Rules\n"})
        write_files(source, {"SKILL.md": _skill("pdf", "Old."), "forms.md": "Old forms.\n"})
        for command in (("skill", "add", source), ("skill", "trust", "pdf", "--yes"), ("sync", "--runtime", "claude")):
            rig.terret(*command)
        write_files(source, {"SKILL.md": _skill("pdf", "New."), "forms.md": "New forms.\n"})
        write_files(rig.repo, {".agents/skills/pdf/mine.md": "My own words"})
        if verb == "trust":
            rig.terret("skill", "update", "pdf")
        self.command = ("skill", verb, "pdf", *{"trust": ("--yes", "--force"), "remove": ("--yes",)}.get(verb, ()))

    def view(self):
        listed = self.rig.terret("skill", "list").stdout
        kept = self.rig.run("grep", "-rq", "--exclude-dir=scratch", "My own words", self.rig.user.home, code=None)
        assert kept.code == 0, "the user's file is gone"
        return listed

    def go_on(self):
        self.view()
        again = self.rig.terret(*self.command, code=None)
        assert again.code == 0 or "There is no skill" in again.stderr, again


class Sync(Scene):
    def prepare(self, stage):
        rig = self.rig
        skills = {f".agents/skills/{name}/SKILL.md": _skill(name, "Old.") for name in ("kept", "gone")}
        skills |= {f".agents/skills/{name}/more.md": "More.\n" for name in ("kept", "gone")}
        own = {".mcp.json": '{"mcpServers": {"mine": {"command": "mine"}}}\n', ".codex/config.toml": 'model = "m"\n'}
        rig.start({"AGENTS.md": "# Rules\n", "GEMINI.md": "My own words\n", **skills, **own})
        if stage != "first":
            rig.terret("sync")
            shutil.rmtree(rig.repo / ".agents/skills/gone")
            write_files(rig.repo, {".agents/skills/kept/SKILL.md": _skill("kept", "New."), "web/AGENTS.md": "# Web\n"})
        self.command = ("sync", *["--clear"] * (stage == "clear"))

    def view(self):
        return self.rig.terret("sync", "--check", code=None).code


class _Runs(Scene):
    """An earlier run's patch waits, and the user has an edit that is not committed."""

    def prepare(self):
        rig = self.rig
        rig.start({"a.txt": "a\n", "gone.txt": "gone\n", "cli/main.py": "print()\n", "z.txt": "z\n"})
        write_files(rig.repo, {"a.txt": "a\nuncommitted\n"})
        self.task = rig.json("task", "add", "Do it")["id"]
        work = "seq 3000 >>a.txt; rm -r gone.txt cli; echo x >cli; mkdir d; seq 5000 >d/new; chmod +x z.txt; ln -s d l"
        model = rig.user.steps({"shell": work}, {"call": {"tool": "task_add", "arguments": {"title": "Found"}}})
        self.earlier = rig.json("run", "--task", self.task, "--model", model, "--no-context")["id"]

    def view(self):
        return [(run["phase"], run["patch"]["state"]) for run in self.rig.json("runs", "list")], self.tasks()


class Apply(_Runs):
    def prepare(self):
        super().prepare()
        model = self.rig.user.steps({"shell": "echo more >>z.txt"})
        later = self.rig.json("run", "Go on", "--continue", self.earlier, "--model", model)["id"]
        self.command = ("runs", "apply", later, "--yes")

    def go_on(self):
        again = self.rig.terret(*self.command, code=None)
        assert again.code == 0 or "is applied already" in again.stderr, again


class Run(_Runs):
    """A run is not repeated. It gets a receipt, the agent's work is in its patch, and the earlier one is unharmed."""

    def prepare(self):
        super().prepare()
        self.patch = self.rig.terret("runs", "diff", self.earlier).stdout
        self.task = self.rig.json("task", "add", "Another")["id"]
        model = self.rig.user.steps({"shell": "echo finished >work.txt"})
        self.command = ("run", "--task", self.task, "--model", model, "--verify", "test -s work.txt")

    def check(self, acknowledged):
        rig = self.rig
        worked = any(file.read_text() for file in rig.home.glob("runs/*/scratch/agent/files/work.txt"))
        *new, earlier = rig.json("runs", "list")
        assert rig.files() == self.before[0]
        assert (earlier["patch"]["state"], rig.terret("runs", "diff", self.earlier).stdout) == ("pending", self.patch)
        assert new or not (worked or acknowledged)
        for receipt in new:
            assert receipt["phase"] == "Succeeded" or (receipt["failure"]["next"] and not acknowledged)
            patch = rig.terret("runs", "diff", receipt["id"]).stdout
            assert "+finished\n" in patch or not (worked or receipt["phase"] == "Succeeded")
            rig.terret("runs", "discard", receipt["id"])
        assert self.task in [task["id"] for task in rig.json("task", "ready")]
        rig.run(
            "find", rig.disks["home"] / "terret/runs", "-type", "d", "-exec", "touch", "-d", "2 days ago", "{}", "+"
        )
        assert rig.json("gc", "--older-than", 0)["keptRuns"] == [self.earlier]
        assert [folder.name for folder in rig.home.glob("runs/*/")] == [self.earlier]
        assert ".terret/" not in rig.run("git", "status", "--porcelain").stdout
