"""A sample of every kind of file that people write, with the code that reads it. Each sample holds `WORD`."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import find_repository
from terret.base.settings import load_settings
from terret.base.text import read_bytes, read_input, read_text
from terret.context.catalogue import read_project_context
from terret.control.manifests import read_manifests
from terret.experiments.evals.suite import load_eval
from terret.experiments.formats import ManifestFile, read_document, validate
from terret.experiments.improve.spec import load_spec
from terret.experiments.suite import load_suite
from terret.gateway.script import load_script
from terret.hub.checks.listing import Listing
from terret.hub.checks.packages import read_package
from terret.hub.discovery import discover
from terret.hub.documents import milestones, status_of
from terret.hub.manifests import read_manifest
from terret.hub.personas import read_persona
from terret.hub.scaffold.survey import Survey
from terret.jobs.summarize import summarize_log
from terret.language.revision import resolve_harness
from terret.reviews.documents.milestone_checks import condition_of
from terret.reviews.rules.feedback import feedback_text
from terret.runtimes.vendors.gemini import _rule_names
from terret.skills.front_matter import read_front_matter
from terret.skills.lock_format import read_records, record_json
from terret.skills.mcp_servers import server_from_file, server_from_words
from terret.tasks import exchange
from terret.tasks.graph import open_graph
from tests.support.user import write_files

WORD = "café"


@dataclass(frozen=True)
class Format:
    path: str
    text: str
    read: Callable[[Path, Path], object]
    """Takes the repository and the file."""
    beside: dict[str, str] = field(default_factory=dict)
    lenient: bool = False
    """A file that cannot be used counts as empty, or is read as well as it can be."""

    def result(self, root, content):
        write_files(root, self.beside | {self.path: content})
        return self.read(root, root / self.path)


def _json(value):
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def _refuse(messages):
    """Some readers return their faults, so that one bad file does not hide the others."""
    if messages := list(messages):
        raise TerretError("returned", " ".join(messages), "")


def _skill(root, file):
    matter = read_front_matter(read_bytes(file), str(file))
    _refuse(problem.message for problem in matter.problems if problem.severity == "error")
    return matter.text("name"), matter.text("description"), matter.version, matter.body.split()


def _persona(root, file):
    persona = read_persona(root, file.relative_to(root).as_posix())
    _refuse(problem.message for problem in persona.problems if problem.severity == "error")
    return persona.name, persona.description, persona.tools


def _rules(root, file):
    found = discover(root, file.parent.relative_to(root))
    _refuse(found.warnings)
    return [(rules.path, rules.text.split()) for rules in found.rules]


def _plan(root, file):
    text = read_text(file)
    return status_of(text), [(step.number, step.title, condition_of(step)) for step in milestones(text)]


def _manifest(root, file):
    manifest = read_manifest(root, file.relative_to(root).as_posix())
    _refuse(f"{problem.file}:{problem.line}: {problem.message}" for problem in manifest.problems)
    return [entry.path for entry in manifest.entries]


def _tasks(root, file):
    (root / "tasks.db").unlink(missing_ok=True)
    with open_graph(root / "tasks.db") as graph:
        graph.database.execute("PRAGMA synchronous = OFF")
        if file.name == "tasks.jsonl":
            exchange.take_in(graph, root)
        else:
            exchange.import_text(graph, read_input(str(file), exchange.MAX_FILE_BYTES), str(file))
        return graph.list(closed=True)


def _log(root, file):
    summary = summarize_log(file, "check", 1, root=root)
    return summary.errors, summary.failed_tests, summary.tests


def _feedback(root, file):
    return feedback_text(read_input(str(file)), str(file)).split()


def _eval(root, file):
    return [case.prompt for case in load_eval(root / "evals/suite.yaml").cases]


_SKILL = f"---\nname: notes\ndescription: Writes notes for the {WORD}.\nversion: 1.10\n---\n# Notes\n\nBe brief.\n"
_EVAL = 'prompts: ["Visit {{place}}."]\ntests: file://cases.jsonl\n'
_CASES = _lines(*({"vars": {"place": p}, "assert": [{"type": "contains", "value": "ok"}]} for p in (WORD, "home")))
_SERVER = {"command": "serve", "args": [WORD]}
_LOCKED = record_json(server_from_words("menu", ["serve", WORD], [])[0])

FORMATS = {
    "harness": Format(
        "team.harness",
        f'language 0.3\n// A comment\nskill tidy {{\n  description "Tidy the {WORD}."\n}}\n'
        "workflow solo {\n  session dev\n}\nharness team {\n  workflow solo\n  agent dev { use skill tidy }\n}\n",
        lambda root, file: (revision := resolve_harness(file), revision.id),
    ),
    "skill": Format("notes/SKILL.md", _SKILL, _skill),
    "persona": Format(
        "_agents/agents/cook.md",
        f"---\nname: cook\ndescription: Runs the {WORD}.\ntools: Read, Bash\n---\nCook.\n",
        _persona,
    ),
    "rules": Format("AGENTS.md", f"# Rules\n\nKeep the {WORD} clean.\n", _rules),
    "spoke": Format("münü/AGENTS.md", f"# Menu\n\nOnly {WORD}.\n", _rules, {"AGENTS.md": "# Rules\n"}),
    "plan": Format(
        "plan.md",
        f"---\nstatus: approved\n---\n# Plan\n\n### Milestone 1: Open the {WORD}\n\n**Steps:** Open.\n\n"
        "**Validation:**\n\n```sh\nmake test\n```\n\n### Milestone 2: Close\n\n**Validation:** `make lint`\n",
        _plan,
    ),
    "hub-manifest": Format(
        "_agents/skills.json",
        _json({"entries": [{"path": f"{WORD}/notes"}]}),
        _manifest,
        {f"{WORD}/notes/SKILL.md": _SKILL},
    ),
    "lock": Format(
        "_agents/skills.lock.json",
        _json({"version": 1, "mcpServers": {"menu": _LOCKED}}),
        lambda root, file: read_records(file, "project"),
    ),
    "settings": Format(
        ".home/settings.json",
        _json({"version": 1, "user": {"verify": f"make {WORD}", "sandbox.memory": 400}}),
        lambda root, file: load_settings(None),
    ),
    "mcp-servers": Format(
        ".mcp.json", _json({"mcpServers": {"menu": _SERVER}}), lambda root, file: server_from_file(file, None)[0].args
    ),
    "gemini-settings": Format(
        ".gemini/settings.json",
        _json({"context": {"fileName": [f"{WORD}.md"]}}),
        lambda root, file: _rule_names(root),
        lenient=True,
    ),
    "package": Format(
        "package.json",
        _json({"name": WORD, "scripts": {"test": "vitest"}}),
        lambda root, file: (read_package(Listing(root), file.name), Survey(root, [file.name]).data(file.name)),
        lenient=True,
    ),
    "pyproject": Format(
        "pyproject.toml",
        f'[project]\nname = "{WORD}"\n',
        lambda root, file: Survey(root, [file.name]).data(file.name),
        lenient=True,
    ),
    "script": Format(
        "model.yaml",
        f"rules:\n  - when: {{contains: {WORD}, step: 0}}\n    shell: ls\n    delay: 0.5\n  - say: Done.\n",
        lambda root, file: load_script(file).rules,
    ),
    "resources": Format(
        "agents.yaml",
        "apiVersion: terret.dev/v1alpha1\nkind: Agent\nmetadata:\n  name: cook\nspec: {}\n---\n"
        f"apiVersion: terret.dev/v1alpha1\nkind: AgentRun\nmetadata:\n  name: lunch\nspec:\n"
        f"  agentRef: cook\n  task: Open the {WORD}.\n",
        lambda root, file: [m.resource for m in read_manifests(read_input(str(file)), str(file), root)],
    ),
    "context": Format(
        "_agents/contexts/menu/context.yaml",
        f"name: menu\nversion: 2\ndescription: The {WORD}.\noutput:\n  - collector: repo-map\n"
        "    share: 2\nlimits:\n  maxTokens: 3000\n",
        lambda root, file: read_project_context(find_repository(root), "menu").definition,
    ),
    "suite": Format(
        "suite.yaml",
        f"schemaVersion: terret.suite.v1\ntasks:\n  - id: open\n    prompt: Open the {WORD}.\n"
        "    fixture: start\n    grader:\n      command: make test\n",
        lambda root, file: [(task.id, task.prompt) for task in load_suite(file, root).tasks],
        {"start/a.txt": "a\n"},
    ),
    "comparison": Format(
        "compare.json",
        _json(
            {
                "schemaVersion": "harness-compare.v1",
                "harness": "team.harness",
                "variants": {"baseline": "plain", "candidate": "informed"},
                "task": {
                    "fixture": WORD,
                    "prompt": "prompt.md",
                    "expectedFiles": ["a"],
                    "grader": {"kind": "command", "command": "make"},
                },
                "trials": {"count": 20, "seed": 1},
            }
        ),
        lambda root, file: validate(ManifestFile, read_document(file), file),
    ),
    "eval": Format(
        "evals/suite.yaml",
        f"prompts:\n  - Visit the {WORD}.\ntests:\n  - assert:\n      - type: contains\n        value: ok\n",
        _eval,
    ),
    "eval-cases": Format("evals/cases.jsonl", _CASES, _eval, {"evals/suite.yaml": _EVAL}),
    "improve": Format(
        "faster.yaml",
        f"schemaVersion: terret.improve.v1\ngoal: A faster {WORD}.\nallow: [src]\nscore:\n"
        "  command: make bench\n  better: lower\nmustPass: make test\nrounds: 5\n",
        lambda root, file: load_spec(file, root).form,
    ),
    "tasks": Format(
        "_agents/tasks.jsonl",
        _lines({"id": "t-1", "title": WORD, "priority": 1}, {"id": "t-2", "title": "Close", "blockers": ["t-1"]}),
        _tasks,
    ),
    "beads": Format(
        "issues.jsonl",
        _lines(
            {"id": "b-1", "title": WORD, "status": "open", "priority": 1, "created_at": "2030-01-31T09:00:00Z"},
            {"id": "b-2", "title": "Close", "dependencies": [{"depends_on_id": "b-1", "type": "blocks"}]},
        ),
        _tasks,
    ),
    "feedback": Format("review.txt", f"In src/a.py:\nThe {WORD} is never closed.\n", _feedback),
    "findings": Format(
        "review.json", _json({"findings": [{"file": "a.py", "line": 3, "message": f"Close the {WORD}."}]}), _feedback
    ),
    "log": Format(
        "check.log",
        f'src/{WORD}.py:3: error: Name "x" is not defined  [name-defined]\n'
        "Found 1 error in 1 file (checked 1 source file)\n"
        "=========== short test summary info ===========\nFAILED tests/test_a.py::test_open - KeyError: 'x'\n"
        "=========== 1 failed, 2 passed in 0.03s ===========\n",
        _log,
        lenient=True,
    ),
    "junit": Format(
        "report.xml",
        f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n<testsuite name="s">\n<testcase name="{WORD}">\n'
        '<failure message="shut"/>\n</testcase>\n<testcase name="b"/>\n</testsuite>\n</testsuites>\n',
        _log,
        lenient=True,
    ),
}
