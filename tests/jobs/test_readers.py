"""The logs are real output of real tools. Each expected answer is from the tool's own report, or a planted fault."""

import io
import json
import random
from pathlib import Path

import pytest

from terret.base.errors import TerretError
from terret.jobs.logtext import BLOCK
from terret.jobs.results import MAX_ITEMS
from terret.jobs.summarize import summarize_log
from terret.jobs.summary import Counts, FailedTest, Problem, Summary

LOGS = Path(__file__).with_name("logs")
CASES = sorted(path.parent.name for path in LOGS.glob("*/expected.json"))


def read(content, exit_code=1):
    data = content if isinstance(content, bytes) else content.encode()
    return summarize_log(io.BytesIO(data), "check", exit_code, root=Path("/project"))


def log_of(case):
    return (LOGS / case / "output.log").read_bytes()


def facts(summary):
    return summary.errors, summary.failed_tests, summary.tests, summary.warnings


@pytest.mark.parametrize("case", CASES)
def test_a_summary_holds_what_the_tool_reported_and_no_more(case):
    expected = json.loads((LOGS / case / "expected.json").read_text())
    summary = read(log_of(case), expected["exitCode"])
    text = summary.to_text()

    assert {(e.file, e.line) for e in summary.errors} == {(e["file"], e["line"]) for e in expected["errors"]}
    assert len(summary.failed_tests) == len(expected["failedTests"])
    for name in expected["failedTests"]:
        assert any(name in test.name for test in summary.failed_tests)
        assert name in text
    for word, number in expected.get("counts", {}).items():
        assert getattr(summary.tests, word) == number
    assert all(f"{error['file']}:{error['line']}" in text for error in expected["errors"])
    assert summary.recognised
    assert Summary.from_json(json.loads(json.dumps(summary.to_json()))) == summary


@pytest.mark.parametrize(
    ("case", "name", "file", "line", "message"),
    [
        ("pytest-xdist", "tests/test_pay.py::test_load", "app/pay.py", 3, "JSONDecodeError: Expecting property"),
        ("pytest-native", "tests/test_pay.py::TestFee::test_label[a - b]", "tests/test_pay.py", 11, "'a - b' == 'ok'"),
        ("unittest-dots", "test_a.A.test_key", "test_a.py", 8, "KeyError: 'x'"),
        ("jest-suite", "keeps shape [v2]", "test/a.test.js", 8, '"b": 2'),
        ("vitest-suite", "test/a.test.js > same 1", "test/a.test.js", 10, "Error: same"),
        ("node20-tap", "cart > deep > adds # cents", "test/a.test.mjs", 4, "1 !== 2"),
        ("node-spec", "child", "test/a.test.mjs", 6, "TypeError: bad"),
        ("go-test-verbose", "TestPar/c", "a_test.go", 6, "got c want ok"),
        ("go-test-plain", "TestPanics", "pay/p.go", 3, "index out of range"),
        ("cargo-test-quiet", "t::eq", "src/lib.rs", 6, "left: 1"),
        ("maven-test", "rounds(s.PayTest)", "PayTest.java", 3, "expected:<1> but was:<2>"),
    ],
)
def test_a_failed_test_says_where_and_why(case, name, file, line, message):
    test = next(test for test in read(log_of(case)).failed_tests if test.name == name)
    assert (test.file, test.line) == (file, line)
    assert message in test.message


@pytest.mark.parametrize("case", ["pytest-xdist", "jest-suite", "ruff-full", "go-test-verbose", "clang-subfolder"])
def test_the_way_a_log_was_saved_or_wrapped_makes_no_difference(case):
    text = log_of(case).decode()
    prefixes = ["2026-01-02T03:04:05.1234567Z ", "#12 3.456 ", "[0] ", "@shop/web:test: ", "api-1  | "]
    forms = [text.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be")]
    forms += ["".join(prefix + line for line in text.splitlines(keepends=True)) for prefix in prefixes]
    forms += ["\n".join(line.ljust(120) for line in text.split("\n"))]
    forms += [b"\xff\xc3( not UTF-8\n" + text.encode(), "x" * 3 * BLOCK + "\n" + text]
    forms += ["filler\n" * ((BLOCK - offset) // 7) + text + "filler\n" * BLOCK for offset in (300, len(text) // 2)]
    for form in forms:
        assert facts(read(form)) == facts(read(text))


def test_the_tools_of_one_command_add_up():
    summary = read(log_of("pytest-xdist") + log_of("jest-project") + log_of("tsc-plain"))
    parts = [read(log_of(case)) for case in ("pytest-xdist", "jest-project")]
    assert summary.failed_tests == parts[0].failed_tests + parts[1].failed_tests
    assert summary.tests.passed == parts[0].tests.passed + parts[1].tests.passed
    assert summary.errors == read(log_of("tsc-plain")).errors


@pytest.mark.parametrize(
    ("case", "cut_at", "name"),
    [
        ("pytest-live", b"= ERRORS =", "test_load"),
        ("vitest-suite", b"Failed Suites", "keeps shape [v2]"),
        ("playwright-list", b"  1) [api]", "keeps shape [v2]"),
        ("node-spec", b" tests 11", "object"),
    ],
)
def test_a_killed_run_still_names_the_failures_so_far(case, cut_at, name):
    summary = read(log_of(case).partition(cut_at)[0], 137)
    assert summary.cause == "killed"
    assert any(test.name.endswith(name) for test in summary.failed_tests)
    assert summary.tests == Counts()


def test_an_unknown_failure_shows_its_likely_errors_and_its_tail():
    steps = "".join(f"INFO step {n}: 0 errors\n" for n in range(500))
    summary = read(f"{steps}deploy.yml:12: cannot reach the registry\n{steps}Cleaning up\n")
    assert (summary.status, summary.recognised) == ("failed", False)
    assert summary.errors == (Problem("deploy.yml", 12, None, None, "cannot reach the registry"),)
    assert "cannot reach the registry" in summary.to_text()
    assert summary.tail.endswith("Cleaning up")


def test_passing_tests_do_not_hide_a_later_failure():
    text = read(log_of("pytest-green") + b"Coverage 71% is under the limit\n", 2).to_text()
    assert text.startswith("FAILED (exit 2)")
    assert "No test failed, so something else did." in text
    assert "Coverage 71% is under the limit" in text


def test_a_swallowed_exit_code_is_pointed_out():
    summary = read(log_of("pytest-xdist"), 0)
    assert (summary.status, len(summary.failed_tests)) == ("passed", 7)
    assert "exited 0, but" in summary.to_text()
    assert "exited 0, but" in read(log_of("ruff-full"), 0).to_text()


def test_lists_are_bounded_and_the_rest_is_counted():
    summary = read("".join(f"a.c:{n + 1}:1: error: no\n" for n in range(MAX_ITEMS + 5)))
    assert len(summary.errors) == MAX_ITEMS
    assert "5 further errors" in summary.notes[0]
    assert f"and {MAX_ITEMS - 160} more errors" in summary.to_text()
    assert len(summary.to_text()) < 4000


def test_no_escape_sequence_gets_through():
    item = {
        "file": "a.py",
        "line": 1,
        "column": 0,
        "message": "x\x1b]52;c;QQ==\x07y",
        "code": None,
        "severity": "error",
    }
    summary = read(json.dumps(item) + "\n\x1b[2Jdone\x07")
    assert summary.errors[0].message == "xy"
    assert summary.tail.endswith("\ndone")


def test_damaged_logs_never_raise():
    generator = random.Random(0)
    for case in CASES:
        lines = log_of(case).split(b"\n")
        for index in generator.choices(range(len(lines)), k=6):
            lines[index] = generator.choice([lines[index][:30], lines[index].replace(b"1", b"9" * 30), b"\xff"])
        assert read(b"\n".join(lines)).status == "failed"


def test_a_log_that_is_a_link_is_refused(tmp_path):
    (tmp_path / "log").symlink_to(LOGS / "javac" / "output.log")
    with pytest.raises(TerretError, match="it is a link"):
        summarize_log(tmp_path / "log", "check", 1)


def test_a_stored_summary_with_wrong_types_is_refused():
    document = Summary(command="x", exit_code=1, status="failed", failed_tests=(FailedTest("t"),)).to_json()
    for change in ({"status": "fine"}, {"exitCode": "1"}, {"failedTests": [{"name": 1}]}, {"errors": None}):
        with pytest.raises(ValueError, match=r"summary|status"):
            Summary.from_json(document | change)
