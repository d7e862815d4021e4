"""The manual's shell examples, typed into bash as they stand. The model is scripted, and placeholders filled in."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.docs.pages import PAGES, blocks, typed
from tests.documents import support as documents
from tests.review import support as reviews
from tests.support.controller import ending_detached_controller
from tests.support.provider import Provider
from tests.support.runtimes import give_runtime
from tests.support.user import PROJECT, write_files
from tests.workflows.support import says, when

NOT_TYPED = {
    r"^make |^uv |make test-model|tests\.support|benchmarks/": "the project's own tools",
    r"^cd ~|^export \w+_API_KEY": "the reader's own folder and key",
    r"^terret (serve|browser mcp|controller --local$)": "it serves until stopped; the servers' own tests start it",
    r"^terret runtime add (codex|claude)": "it installs from npm; tests/runtimes does that once for all",
    r"--subscription|^terret run .* --runtime claude --model": "it needs a login; tests/runtimes has a stand-in",
    r"kubectl|kubernetes|terret (cluster|runs fetch)|^(docker|podman|skopeo)": "it needs a cluster; see tests/cluster",
    r"^terret browser (audit|script (show|cancel|remove))": "it needs Chromium; see tests/browser",
    r"my-agent|^bd export": "it needs the reader's own program",
    r"^terret skill (add --mcp|trust docs)": "it names servers that do not exist",
}
_SKILL = "---\nname: {0}\ndescription: Knows about {0}.\n---\nFollow the house style.\n"
_TEST = "from calc import half\n\n\ndef test_half():\n    assert half(3) == 1.5\n"
_FIX = r"""sed -i 's/return n$/return 2 * n/' twice.py
printf 'from twice import twice\n\n\ndef test_twice():\n    assert twice(1) == 2\n' >tests/test_twice.py"""
_FILES = reviews.BASE | {
    "README.md": "# Halves\n",
    "Makefile": "test:\n\tpytest -q\n",
    "twice.py": "def twice(n):\n    return n\n",
    "conftest.py": "",
    ".agents/skills/my-skill/SKILL.md": _SKILL.format("my-skill"),
    "tests/test_schema.py": "def test_schema():\n    pass\n",
    **dict.fromkeys(("src/store.py", "services/shop/cart.py", "web/cart/cart.js"), ""),
}


class Reader:
    """Someone with a small project, who has saved the page's files and has a model."""

    def __init__(self, user, page):
        self.user, self.page, self.repo = user, page, user.repo(_FILES, commit=False)
        shutil.copytree(PROJECT / "examples", self.repo / "examples", ignore=shutil.ignore_patterns("demo", "skill-*"))
        user.commit(self.repo)
        write_files(self.repo, {"calc.py": reviews.RIGHT, "tests/test_half.py": _TEST})
        user.commit(self.repo, "Halve odd numbers without rounding them down")
        write_files(user.folder, {"skills/skills/pdf/SKILL.md": _SKILL.format("pdf")})
        user.env["PATH"] = f"{Path(sys.executable).parent}:{user.env['PATH']}"
        user.terret("config", "set", "sandbox.include", sys.prefix, sys.base_prefix)
        user.terret("config", "set", "model", "anthropic:claude-sonnet-4-5")
        self.rules = [when({"shell": _FIX}, step=0), {"say": "Done."}]
        self.failing = "^$"
        """The commands whose exit code the page gives as 1."""

    def save(self, name, language, number=0):
        write_files(self.repo, {name: blocks(self.page, language)[number]})

    def latest_run(self, _match=None):
        return self.user.json("runs", "list", cwd=self.repo)[0]["id"]

    def filled_in(self, command):
        command = command.replace("=http://localhost:11434/v1", "=$OPENAI_BASE_URL")
        command = re.sub(r"\b(ID|3f9c|2d01178374)\b", self.latest_run, command)
        command = re.sub(r"\bTASK\b", lambda _: self.user.json("task", "ready", cwd=self.repo)[0]["id"], command)
        command = command.replace("trust NAME", "trust pdf")
        command = command.replace("SOURCE", "https://github.com/anthropics/skills#skills/pdf")
        command = re.sub(r"https://github.com/anthropics/skills#?", f"{self.user.folder}/skills/", command)
        command = re.sub(r" \[[A-Z.]+\]", "", command)
        command = re.sub(r"^terret compare .*", r"\g<0> --pairs 1", command)
        asks = re.match(r"terret (skill trust|rules accept|runtime add|doc |improve .*--apply)", command)
        return f"{command} --yes" if asks and "--yes" not in command else command

    def type_all(self):
        variables = self.user.folder / "variables"
        for command in runnable(self.page):
            script = f'set -a -o pipefail; {self.filled_in(command)}; code=$?; env -0 >"$0"; exit $code'
            code = 1 if re.search(self.failing, command) else 0
            done = self.user.run("bash", "-c", script, variables, cwd=self.repo, code=None)
            assert done.returncode == code, f"{command}\n{done.stdout}\n{done.stderr}"
            self.user.env = dict(pair.split("=", 1) for pair in variables.read_text().split("\0") if pair)


def runnable(page):
    return [command for command in typed(page) if not any(re.search(pattern, command) for pattern in NOT_TYPED)]


def with_hub(reader):
    reader.user.terret("init", cwd=reader.repo)
    reader.user.commit(reader.repo)


def drafting(repo, topic, *findings):
    """The rules of a model that drafts the topic's design and plan, and has these findings in a review of code."""
    name = topic.lower().replace(" ", "-")
    texts = {"plan": documents.plan(repo, ("Store it", "`make test`")), "design": documents.design(repo)}
    rules = [documents.review(contains="failure-modes"), reviews.reviews(*findings)]
    for kind, text in texts.items():
        path = documents.path_of(kind, name)
        rules.append(documents.writes(repo, path, text.replace("NAME", name), contains=path))
    return [*rules, when(says("drafted"), contains=documents.AUTHOR)]


def readme(reader):
    with_hub(reader)
    reader.rules[:0] = drafting(reader.repo, "Resumable uploads")


def documents_page(reader):
    with_hub(reader)
    give_runtime(reader.user, "claude")
    reader.user.run("sh", "-c", _FIX, cwd=reader.repo)
    rule = {"text": "Keep money in integer cents, because floats round.", "files": []}
    reader.rules = [*drafting(reader.repo, "Saved carts", reviews.finding("twice.py")), says("done", rules=[rule])]
    reader.failing = "^terret review"


def review_page(reader):
    give_runtime(reader.user, "claude")
    reader.user.terret("run", "Check it", "--model", reader.user.script(*reader.rules), cwd=reader.repo)
    run = reader.latest_run()
    reader.latest_run = lambda _: run
    reader.user.run("sh", "-c", _FIX, cwd=reader.repo)
    reader.user.terret("config", "set", "verify", "make test")
    reader.rules = [reviews.reviews()]


def resources_page(reader):
    give_runtime(reader.user, "codex")
    reader.rules = [{"say": "Fine."}]
    write_files(reader.repo, {"review.yaml": blocks("resources.md", "yaml")[0]})


def policy_page(reader):
    resources_page(reader)
    reader.user.terret("resource", "apply", "-f", "review.yaml", cwd=reader.repo)


def controller_page(reader):
    reader.save("fix-lint.yaml", "yaml")


def language_page(reader):
    reader.save("team.harness", "harness")
    reader.save("skills/house-style/SKILL.md", "markdown")


def workflows_page(reader):
    for name in ("codex", "claude"):
        give_runtime(reader.user, name)
    reader.save("team.harness", "harness")
    reader.rules = [when(says("approved"), contains=reviews.REVIEWER), says("done")]


def improve_page(reader):
    write_files(reader.repo, {"faster.yaml": blocks("improve.md", "yaml")[0].replace("rounds: 5", "rounds: 1")})
    write_files(reader.repo, {"src/parser/cost": "2\n", "benchmarks/parse.py": "print(open('src/parser/cost').read())"})
    reader.rules[0] = when({"shell": "echo 1 >src/parser/cost"}, step=0)


def falsify_page(reader):
    old, test = "def add(a, b):\n    return a - b\n", "\n\ndef test_{}():\n    assert add({}) == {}\n"
    write_files(reader.repo, {"calc.py": old})
    reader.user.commit(reader.repo)
    tests = "from calc import add\n" + test.format("add", "1, 2", 3) + test.format("zero", "1, 0", 1)
    write_files(reader.repo, {"calc.py": old.replace("-", "+"), "tests/test_calc.py": tests})
    reader.failing = "falsify"


SETUPS = {
    "README.md": readme,
    "controller.md": controller_page,
    "documents.md": documents_page,
    "falsify.md": falsify_page,
    "improve.md": improve_page,
    "language.md": language_page,
    "policy.md": policy_page,
    "resources.md": resources_page,
    "review.md": review_page,
    "runtimes.md": lambda reader: give_runtime(reader.user, "codex"),
    "workflows.md": workflows_page,
}


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)])
def test_the_examples_work(user, page):
    reader = Reader(user, page)
    SETUPS.get(page, lambda _: None)(reader)
    with Provider(user.script(*reader.rules)) as provider, ending_detached_controller(user):
        user.env |= provider.env("anthropic") | provider.env("openai")
        reader.type_all()
