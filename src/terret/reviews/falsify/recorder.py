"""Having runners report on every test. It works through the environment, and so through any wrapper."""

import contextlib
import json
import os
import re
import select
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from terret.backends.sandbox import Launch, Mount
from terret.backends.surroundings import Surroundings
from terret.base.files import crosses_link
from terret.jobs.results import MALFORMED
from terret.reviews.falsify.outcomes import LOAD_ERROR, Outcome, Result, failure, first_line

_PROBES = Mount(Path(__file__).with_name("probes"), Path("/terret/probes"))
_MAX_REPORT_BYTES = 128 << 20


class Recorder:
    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._reports = Mount(surroundings.copy.place / "reports", Path("/terret/reports"), "write")
        self._reports.source.mkdir()
        # A pipe, since each pytest that a wrapper starts would overwrite the file of the one before.
        os.mkfifo(self._reports.source / "junit")
        self._pipe = os.open(self._reports.source / "junit", os.O_RDWR | os.O_NONBLOCK)
        self._junit = bytearray()
        self._started = os.fstat(self._pipe).st_ctime_ns

    def launch(self, command: Sequence[str]) -> Launch:
        if Path(command[0]).name == "cargo" and list(command[1:2]) == ["test"] and "--no-fail-fast" not in command:
            command = [*command[:2], "--no-fail-fast", *command[2:]]
        probes, reports = map(self._surroundings.backend.seen, (_PROBES, self._reports))
        pytest = [f"--junitxml={reports}/junit", "-o", "junit_family=xunit1", "--continue-on-collection-errors"]
        env = {
            "TERRET_TEST_REPORTS": str(reports),
            "PYTEST_ADDOPTS": shlex.join(pytest),
            "NODE_OPTIONS": f"--require {json.dumps(str(probes / 'node.cjs'), ensure_ascii=False)}",
            "GOFLAGS": "-v",  # -json would also change what `go list` tells a wrapper
            "CI": "true",  # no runner watches for changes, or writes the snapshot that it should compare with
        }
        launch = self._surroundings.launch(command, env, [_PROBES, self._reports])
        python_path = os.pathsep.join(filter(None, [str(probes), launch.env.get("PYTHONPATH")]))
        return replace(launch, env={**launch.env, "PYTHONPATH": python_path})

    def listen(self, seconds: float) -> None:
        if select.select([self._pipe], [], [], seconds)[0]:
            with contextlib.suppress(BlockingIOError):
                self._junit += os.read(self._pipe, 1 << 20)[: _MAX_REPORT_BYTES - len(self._junit)]

    def close(self) -> None:
        os.close(self._pipe)

    def results(self) -> Iterator[Result]:
        self.listen(0)
        for document in bytes(self._junit).split(b"<?xml") if self._junit else self._own_junit():
            yield from _pytest(document)
        for name in sorted(os.listdir(self._reports.source)):
            for line in _read(self._reports.source, Path(name)).splitlines():
                with contextlib.suppress(*MALFORMED):
                    record = json.loads(line)
                    results = list(_jest(record)) if "testResults" in record else [_probed(record)]
                    yield from (replace(r, file=r.file.removeprefix(f"{self._surroundings.root}/")) for r in results)

    def _own_junit(self) -> Iterator[bytes]:
        """A `--junitxml` in the command overrides the pipe, and a quiet pytest does not say where it wrote."""
        copy = self._surroundings.copy
        for top in (copy.files, copy.place / "tmp"):
            for folder, _, names in os.walk(top):
                for name in (name for name in names if name.endswith(".xml")):
                    with contextlib.suppress(OSError):
                        is_new = os.lstat(f"{folder}/{name}").st_ctime_ns > self._started
                        if is_new and b' name="pytest' in (document := _read(Path(folder), Path(name)))[:200]:
                            yield document


def _read(folder: Path, path: Path) -> bytes:
    with contextlib.suppress(OSError):
        if not crosses_link(folder, path) and (folder / path).is_file():
            with open(folder / path, "rb") as file:
                return file.read(_MAX_REPORT_BYTES)
    return b""


def _pytest(document: bytes) -> Iterator[Result]:
    # Read from its root element on, a document can declare no entities.
    with contextlib.suppress(ParseError, ValueError):
        yield from map(_pytest_case, fromstring(document[document.index(b"<testsuite") :]).iter("testcase"))


def _pytest_case(case: Element) -> Result:
    owner, name, file = case.get("classname", ""), case.get("name", ""), case.get("file", "")
    fault = next((child for child in case if child.tag in ("failure", "error")), None)
    outcome: Outcome = "passed" if case.find("skipped") is None else "skipped"
    message = "" if fault is None else fault.get("message", "")
    if fault is not None:
        explained = [line[1:].strip() for line in (fault.text or "").splitlines() if line.startswith("E ")]
        if message == "collection failure":
            path = tuple(filter(None, f"{owner}.{name}".split(".")))
            raised = [line for line in explained if re.match(r"[\w.]+: ", line)] or explained
            return Result("python", path, "error", first_line("".join(raised[-1:])), file, whole=True)
        if fault.tag == "error":
            message = next(filter(LOAD_ERROR.search, explained), message)
        outcome = failure(message)
    if not owner:  # a module that skipped itself
        return Result("python", tuple(name.split(".")), outcome, file=file, whole=True)
    line = int(case.get("line", "")) + 1 if case.get("line", "").isdecimal() else None
    return Result("python", (*owner.split("."), name), outcome, first_line(message), file, line)


def _jest(document: Any) -> Iterator[Result]:
    """Vitest writes the same form."""
    for file in document["testResults"]:
        tests, name = file["assertionResults"], str(file["name"])
        for test in tests:
            message = "\n".join(test.get("failureMessages") or [])
            outcomes: dict[str, Outcome] = {"passed": "passed", "failed": failure(message)}
            path = tuple(map(str, filter(None, [*test["ancestorTitles"], test["title"]])))
            line = int(test["location"]["line"]) if test.get("location") else None
            yield Result("javascript", path, outcomes.get(test["status"], "skipped"), first_line(message), name, line)
        if file["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
            message = file.get("message", "").rpartition("Test suite failed to run")[2]
            yield Result("javascript", (), "error", first_line(message), name, whole=True)


def _probed(record: Any) -> Result:
    message, whole = str(record.get("message", "")), bool(record.get("whole"))
    outcomes: dict[str, Outcome] = {"passed": "passed", "failed": "error" if whole else failure(message)}
    return Result(
        "python" if record["family"] == "python" else "javascript",
        tuple(map(str, record["path"])),
        outcomes.get(record["outcome"], "skipped"),
        first_line(message),
        str(record.get("file") or ""),
        int(record["line"]) if record.get("line") else None,
        whole,
    )
