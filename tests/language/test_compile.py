from pathlib import Path

import pytest

from terret.language.compiler import compile_file
from tests.support.user import write_files

CASES = Path(__file__).with_name("cases")
LOOP = (CASES / "valid/review-loop.harness").read_text()

# The line, the column and part of the message of each case's only error.
ERRORS = {
    "duplicate-agent": (16, 9, "already on line 15"),
    "duplicate-skill": (5, 7, "already on line 2"),
    "empty-contract": (6, 12, "is empty"),
    "empty-skill": (2, 7, "needs a `source`"),
    "no-agents": (8, 9, "at least one `agent`"),
    "no-entry": (5, 10, "needs an `entry"),
    "no-language-line": (1, 1, "starts with `language 0.3`"),
    "no-workflow-form": (5, 10, "exactly one of"),
    "repeated-requirement": (12, 15, "already on line 11"),
    "session-with-two-agents": (13, 9, "`dev` alone"),
    "standard-tool-other-contract": (6, 12, "builtin:process.exec@1"),
    "stdio-without-command": (6, 13, "needs a `command`"),
    "two-workflow-forms": (7, 3, "exactly one of"),
    "unclosed-brace": (19, 16, "on line 17 is not closed"),
    "undeclared-outcome": (11, 9, "no outcome `unsure`"),
    "unknown-runtime": (19, 11, "no runtime `remote`"),
    "unknown-skill": (11, 15, "no skill `missing`"),
    "unknown-tool": (11, 18, "no tool `ship.release`"),
    "unknown-workflow": (9, 12, "no workflow `other`"),
    "unreachable-agent": (16, 9, "from `dev` to `ops`"),
    "wrong-verb": (11, 18, "Write `use skill tidy`"),
    "wrong-version": (1, 10, "not 0.2"),
}


@pytest.fixture
def compiled(tmp_path):
    def compile_text(text):
        write_files(tmp_path, {"a.harness": text})
        return compile_file(tmp_path / "a.harness")

    return compile_text


@pytest.mark.parametrize("file", sorted(CASES.glob("valid/*")), ids=lambda file: file.stem)
def test_a_valid_case_compiles_without_remark(file):
    compilation = compile_file(file)
    assert compilation.bundle.harnesses[0].name == "team"
    assert compilation.diagnostics == ()


@pytest.mark.parametrize("file", sorted(CASES.glob("invalid/*")), ids=lambda file: file.stem)
def test_an_invalid_case_has_one_error_at_its_cause(file):
    line, column, words = ERRORS[file.stem]
    compilation = compile_file(file)
    (found,) = compilation.diagnostics
    assert (compilation.bundle, found.severity, found.line, found.column) == (None, "error", line, column)
    assert words in found.message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("skill tidy", "‸skil tidy", "Did you mean `skill`?"),
        ("description", "‸descripton", "Expected `source`, `description` or `}`, but found `descripton`. Did you"),
        ('small."', 'small." ‸source "a"', "one `source`, then one `description`"),
        ('"Keep diffs small."', '‸"Keep diffs small.', "string is never closed"),
        ('"builtin"', '‸"builtin', "string is never closed"),
        ('"builtin"', '‸""', "adapter is empty"),
        ("Keep diffs", 'Keep \\"‸diffs\\"', "no escapes"),
        ('"builtin"', "‸“builtin”", "straight double quotes"),
        ("runtime local {", "‸/* runtime local {", "comment is never closed"),
        ("runtime local {", "‸# note\nruntime local {", "starts with `//`"),
        ("adapter", "adapter‸:", "remove it"),
        ("entry dev", "entry d‸év", "only ASCII"),
        ("entry dev", "entry ‸\u200bdev", "U+200B ZERO WIDTH SPACE"),
        ("done -> qa", "done-‸>qa", "space before it"),
        ("deployment main", "deployment ‸model", "reserved word"),
        ("deployment main", "deployment a‸.b", "dotted names"),
        ("}\nruntime local {", "\n‸runtime local {", "`harness team` on line 12 is not closed"),
        ("{ done } }", "{ done } require ‸skill tidy }", "Write `use skill`"),
        ("{ done } }", "{ done } use skill ‸tydy }", "Did you mean `tidy`?"),
        ("{ done } }", "{ done } require tool ‸workspace.reed }", "Did you mean `workspace.read`?"),
        ("{ done } }", "{ done } use skill ‸process.exec }", "Write `require tool process.exec`"),
        ("{ done }", "{ done ‸done }", "Outcome `done` is already"),
        ("entry dev", "entry ‸Dev", "no agent `Dev`. Did you mean `dev`?"),
        ("-> qa", "-> ‸ops", "no agent `ops`"),
        ("on qa.bad", "on ‸ops.bad", "no agent `ops`"),
        ("workflow solo {", "workflow w { session a ‸stop when a.b } workflow solo {", "not in a `session`"),
        ("workflow solo {", "workflow ‸w { state-machine entry a } workflow solo {", "needs a `stop when"),
        ("workflow solo {", 'tool ‸tidy { contract "c" } workflow solo {', "share their names"),
        ("workflow solo {", 'mcp m { transport ‸sse command "c" } workflow solo {', "needs a `url`"),
        ("deployment main", "deployment a { harness team runtime local } deployment ‸main", "same harness and"),
        ("harness team\n", "harness ‸teem\n", "Did you mean `team`?"),
    ],
)
def test_one_mistake_gives_one_error_at_the_caret(compiled, old, new, words):
    before, after = LOOP.replace(old, new, 1).split("‸")
    (found,) = compiled(before + after).diagnostics
    assert (found.severity, found.line, found.column) == (
        "error",
        before.count("\n") + 1,
        len(before.split("\n")[-1]) + 1,
    )
    assert words in found.message


def test_syntax_errors_and_others_come_together_in_order(compiled):
    text = LOOP.replace("description", "text").replace("entry dev", "entry who").replace("adapter", "adaptor")
    assert [found.line for found in compiled(text).diagnostics] == [3, 7, 18]


def test_errors_are_bounded(compiled):
    assert len(compiled("language 0.3" + "\nskill a { ? }" * 5000).diagnostics) == 100


def test_every_truncation_is_answered(compiled):
    for length in range(len(LOOP)):
        compilation = compiled(LOOP[:length])
        assert (compilation.bundle is None) == any(found.severity == "error" for found in compilation.diagnostics)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("good bad", "good bad unsure", "`qa.unsure` has no route"),
        ("stop when", "on qa.bad -> qa stop when", "`qa.bad` already has a route"),
        ("Keep diffs small.", " ", "has no text"),
    ],
)
def test_a_doubtful_file_compiles_with_a_warning(compiled, old, new, words):
    compilation = compiled(LOOP.replace(old, new))
    (found,) = compilation.diagnostics
    assert compilation.bundle
    assert found.severity == "warning"
    assert words in found.message


def test_the_command_reports_errors(user):
    write_files(user.folder, {"a.harness": LOOP.replace("0.3", "0.4")})
    message = "Terret reads language 0.3, not 0.4."
    assert user.json("compile", "a.harness", code=1) == {
        "ok": False,
        "diagnostics": [{"file": "a.harness", "line": 1, "column": 10, "severity": "error", "message": message}],
    }
    assert f"a.harness:1:10: error: {message}\n" in user.terret("compile", "a.harness", code=1).stdout


def test_the_command_warns_of_a_source_that_is_not_beside_the_file(user):
    write_files(user.folder, {"team/a.harness": LOOP.replace("description", 'source "tidy" description')})
    (found,) = user.json("compile", "team/a.harness")["diagnostics"]
    assert (found["severity"], found["line"]) == ("warning", 3)
    write_files(user.folder, {"team/tidy/SKILL.md": "Be tidy."})
    assert user.json("compile", "team/a.harness") == {"ok": True, "diagnostics": []}


def test_a_missing_file_is_bad_input(user):
    assert user.json("compile", "none.harness", code=2)["error"]["code"] == "missing-file"
