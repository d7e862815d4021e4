import datetime

import pytest

from terret.hub.documents import date_in_name, document_kind, file_name, load_template, milestones
from terret.hub.manifests import read_manifest, resolve_manifests
from terret.hub.personas import read_persona
from tests.hub.projects import manifest, persona, skill
from tests.support.user import write_files


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ('{\n"entries": [],\n}', "bad-json", 3),
        pytest.param("[" * 100_000, "bad-json", 1, id="deep"),
        ("[]", "bad-schema", 1),
        ('{\n"entries": {}}', "bad-schema", 2),
        ('{"entries": [\n{"path": "s"},\n"s"]}', "bad-schema", 3),
        ('{\n"entrys": []}', "unknown-key", 2),
        ('{"entries": [],\n"entries": []}', "repeated-key", 2),
        (manifest("s", "./s/"), "repeated-path", 8),
        (manifest("s", "gone"), "missing-path", 8),
        (manifest("../s"), "outside-repository", 5),
        (manifest("/s"), "outside-repository", 5),
        (manifest("a\0b"), "outside-repository", 5),
        (manifest(".git"), "outside-repository", 5),
        (manifest("s/SKILL.md"), "wrong-kind", 5),
        (manifest(inherits=["agents.json"]), "wrong-kind", 4),
        (b"\xff", "unreadable", 1),
    ],
)
def test_a_manifests_fault_has_a_code_and_a_line(tmp_path, text, code, line):
    write_files(tmp_path, {"skills.json": text, "s/SKILL.md": skill("s"), "agents.json": "{}"})
    assert [(p.code, p.line) for p in read_manifest(tmp_path, "skills.json").problems] == [(code, line)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(tmp_path, encoding):
    files = {"agents.json": manifest("p"), "p/a.md": persona("a", "tools: Read\n")}
    write_files(tmp_path, {name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()})
    assert [entry.path for entry in read_manifest(tmp_path, "agents.json").entries] == ["p"]
    found = read_persona(tmp_path, "p/a.md")
    assert (found.usable, found.tools, found.prompt) == (True, ("Read",), "Do the work.")


def test_a_diamond_is_read_once_and_a_cycle_is_named(tmp_path):
    parents = {"a": "bc", "b": "d", "c": "d", "d": "a"}
    files = {f"{n}/agents.json": manifest(n, inherits=[f"{p}/agents.json" for p in up]) for n, up in parents.items()}
    write_files(tmp_path, files)
    resolved = resolve_manifests(tmp_path, "a/agents.json")
    assert [entry.path for entry in resolved.entries] == ["d", "b", "c", "a"]
    assert [(p.code, p.file) for p in resolved.problems] == [("inheritance-cycle", "d/agents.json")]


@pytest.mark.parametrize(
    ("fields", "read_only"),
    [
        ("", False),
        ("tools: []\n", True),
        ("tools: ['*']\n", False),
        ("tools: [view_file, grep_search, run_command, unheard_of]\n", True),
        ("tools: [view_file, replace_file_content]\n", False),
        ("tools: Read, Grep, Bash(git diff:*, Write)\n", True),
        ("tools: Read, Edit\n", False),
        ("disallowedTools: Write, Edit\n", True),
        ("tools: [read_many_files, replace]\n", False),
        ("tools: [workspace.read, workspace.write]\n", False),
    ],
)
def test_a_persona_is_read_only_without_a_tool_that_writes(tmp_path, fields, read_only):
    write_files(tmp_path, {"a.md": persona("a", fields)})
    found = read_persona(tmp_path, "a.md")
    assert (found.read_only, found.problems) == (read_only, ())


@pytest.mark.parametrize(
    ("text", "code", "usable"),
    [
        ("Only a prompt.", "no-front-matter", False),
        ("---\nname: a\n---\nWork.", "missing-description", False),
        (persona("../a"), "bad-name", False),
        (persona("a", "subagent: maybe\n"), "bad-field", False),
        (persona("a", "tools:\n"), "bad-field", False),
        (persona("a", "runtime: codex\n"), "selects-runtime", True),
        (persona("a", prompt=""), "empty-prompt", True),
    ],
)
def test_a_personas_fault_is_named(tmp_path, text, code, usable):
    write_files(tmp_path, {"a.md": text})
    found = read_persona(tmp_path, "a.md")
    assert ([problem.code for problem in found.problems], found.usable) == ([code], usable)


def test_the_hubs_own_template_wins_over_the_shipped_one(tmp_path):
    own = "# Guide\n\n## Not required\n\n```markdown\n---\nowner: x\n---\n## 1. Aims & Means\n## 2. Testing Plan\n```\n"
    write_files(tmp_path, {"layer/DESIGNS.md": own})
    template = load_template(tmp_path, "design", "hub", "layer")
    assert (template.path, template.fields) == ("layer/DESIGNS.md", ("owner",))
    assert template.missing_sections("## Aims and means\n## 7. Testing & Verification Plan\n") == []
    assert template.missing_sections("## 1. Aims\n```\n## 2. Testing Plan\n```\n") == ["2. Testing Plan"]
    shipped = load_template(tmp_path, "plan", "hub", "layer")
    assert (shipped.path, len(shipped.sections), "design_doc" in shipped.fields) == (None, 8, True)


@pytest.mark.parametrize(
    "body",
    [
        "**Steps:**\n\n- Edit it.\n\n**Validation:**\n\n- It passes.\n",
        "*   **Concrete Steps:**\n    - Edit it.\n*   **Interfaces:** None.\n"
        "*   **Validation and Acceptance:**\n    - It passes.\n",
        "#### Steps\n- Edit it.\n#### Validation\n- It passes.\n",
        "Steps:\n- Edit it.\n\nValidation:\n- It passes.\n",
    ],
)
def test_milestones_have_steps_and_a_validation(body):
    first, second = milestones(
        f"---\nid: a\n---\n### Milestone 1: Parse it\n{body}### Milestone 2\n## Notes\nSteps: no\n"
    )
    assert (first.title, first.line, first.steps, first.validation) == ("Parse it", 4, "- Edit it.", "- It passes.")
    assert (second.number, second.steps) == ("2", "")


def test_documents_are_known_by_place_and_name():
    day = datetime.date(2026, 3, 4)
    assert file_name("plan", "Retry: ../uploads!", day) == "2026-03-04-retry-uploads-plan.md"
    assert date_in_name("2026-03-04-retry-uploads-plan.md", "plan") == day
    assert date_in_name("2026-03-04-retry-plan.md", "design") is None
    assert date_in_name("2026-02-30-retry-plan.md", "plan") is None
    places = ["a/_agents/plans/x.md", "_agents/_harness/designs/x.md", "docs/plans/x.md", "_agents/plans/README.md"]
    assert [document_kind(path) for path in places] == ["plan", "design", None, None]
