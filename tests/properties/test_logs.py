"""The log readers, against logs with planted faults, however these were saved."""

import io
from pathlib import Path
from xml.sax.saxutils import quoteattr

from hypothesis import given
from hypothesis import strategies as st

from terret.jobs import logtext
from terret.jobs.summarize import summarize_log
from terret.jobs.summary import Counts
from tests.properties.support import seeded

COMPILERS = {
    "py": "{file}:{line}: error: {message}  [misc]",
    "ts": "{file}({line},7): error TS2322: {message}",
    "c": "{file}:{line}:7: error: {message}",
    "rs": "error[E0308]: {message}\n --> {file}:{line}:7\n",
    "go": "# example/shop\n{file}:{line}:7: {message}",
}
NOISE = ["", "Compiling 12 files", "done in 0.3s ✓", "see notes.txt:4"]
MESSAGES = st.text("abé日😀'<&", min_size=1, max_size=8).map("bad {}".format)
FAULTS = st.dictionaries(
    st.tuples(st.sampled_from(["a", "src/b-1", "café/c"]), st.integers(1, 99_999), st.sampled_from(list(COMPILERS))),
    MESSAGES,
    min_size=1,
    max_size=6,
)


@st.composite
def savers(draw):
    """What a terminal, a CI service and an editor each do to a log."""
    line = draw(st.sampled_from(["{}", "\x1b[31m{}\x1b[0m", "2030-01-31T09:00:00.1234567Z {}", "#8 1.25 {}"]))
    end = draw(st.sampled_from(["\n", "\r\n", "\r\r\n", " \n", " \t\r\n"]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]))
    return lambda text: "".join(line.format(each) + end for each in text.split("\n")).encode(encoding)


def read(data):
    return summarize_log(io.BytesIO(data), "check", 1, root=Path("/project"))


@seeded(60)
@given(faults=FAULTS, save=savers(), noise=st.sampled_from(NOISE), block=st.sampled_from([512, logtext.BLOCK]))
def test_exactly_the_planted_errors_are_found(monkeypatch, faults, save, noise, block):
    monkeypatch.setattr(logtext, "BLOCK", block)
    planted = {(f"{name}.{kind}", line, message) for (name, line, kind), message in faults.items()}
    lines = [COMPILERS[file.split(".")[1]].format(file=file, line=n, message=m) for file, n, m in sorted(planted)]
    summary = read(save(f"\n{noise}\n".join(["Checking", *lines])))
    assert {(error.file, error.line, error.message) for error in summary.errors} == planted


def pytest_log(tests, counts):
    lines = [f"FAILED tests/test_a.py::{name} - KeyError: 1" for name, state in tests.items() if state == "failed"]
    totals = ", ".join(f"{n} {word}" for word in ("failed", "passed", "skipped") if (n := getattr(counts, word)))
    return "\n".join(["===== short test summary info =====", *lines, f"===== {totals} in 0.03s ====="])


def go_log(tests, counts):
    lines = [f"=== RUN   {name}\n--- {state[:4].upper()}: {name} (0.00s)" for name, state in tests.items()]
    return "\n".join([*lines, "FAIL", "FAIL\texample/shop\t0.003s"])


def cargo_log(tests, counts):
    words = {"passed": "ok", "failed": "FAILED", "skipped": "ignored"}
    lines = [f"test {name} ... {words[state]}" for name, state in tests.items()]
    totals = f"{counts.passed} passed; {counts.failed} failed; {counts.skipped} ignored; 0 measured; 0 filtered out"
    return "\n".join([f"running {len(tests)} tests", *lines, "", f"test result: FAILED. {totals}; finished in 0.00s"])


def junit_log(tests, counts):
    inner = {"passed": "", "failed": '<failure message="no"/>', "skipped": "<skipped/>"}
    cases = "".join(f"<testcase name={quoteattr(name)}>{inner[state]}</testcase>" for name, state in tests.items())
    return f"<testsuites><testsuite>{cases}</testsuite></testsuites>"


@seeded(60)
@given(
    tests=st.dictionaries(
        st.text("aB1_é", max_size=4).map("Test{}".format), st.sampled_from(["passed", "failed", "skipped"]), max_size=8
    ),
    runner=st.sampled_from([pytest_log, go_log, cargo_log]),
    save=savers(),
)
def test_each_runner_and_its_report_give_the_planted_results(tests, runner, save):
    tests = tests | {"TestLast": "failed"}
    counts = Counts(*(list(tests.values()).count(state) for state in ("passed", "failed", "skipped")))
    failed = sorted(name for name, state in tests.items() if state == "failed")
    for data in (save(runner(tests, counts)), junit_log(tests, counts).encode()):
        summary = read(data)
        assert summary.tests == counts
        assert sorted(test.name.rpartition("::")[2] for test in summary.failed_tests) == failed


@seeded(100)
@given(
    st.lists(st.sampled_from(["a", "é", " ", "\n", "\r\n", "\r\r\n", "\r.", "\x1b[1m", "\x07"]), max_size=20), st.data()
)
def test_where_a_stream_is_cut_makes_no_difference(pieces, data):
    text = "".join(pieces)
    cut = data.draw(st.integers(0, len(text)))
    assert "".join(logtext.clean_blocks([text[:cut], text[cut:]])) == "".join(logtext.clean_blocks([text]))
