"""Having runners report on every test. It works through the environment, and so through any wrapper."""

import contextlib
import json
import os
import select
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from terret.backends.sandbox import Launch, Mount
from terret.backends.surroundings import Surroundings
from terret.base.files import crosses_link
from terret.reviews.falsify.outcomes import Result
from terret.reviews.falsify.runner_reports import json_results, junit_results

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
            yield from junit_results(document)
        for name in sorted(os.listdir(self._reports.source)):
            for result in json_results(_read(self._reports.source, Path(name))):
                yield replace(result, file=result.file.removeprefix(f"{self._surroundings.root}/"))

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
