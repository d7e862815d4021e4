"""What a job can add to its summary because it ran here: the reports it wrote, and where its files really are."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import git, split_paths
from terret.base.text import read_bytes
from terret.jobs.reports import MAX_REPORT_BYTES
from terret.jobs.summarize import ReportSource
from terret.jobs.summary import Summary

_SUFFIXES = (".xml", ".json", ".sarif")
_MAX_REPORTS = 20


def written_reports(argv: Sequence[str], since: float) -> ReportSource:
    """Report files that the command's arguments or its log name. One from an earlier run is not read."""

    def read(named_in_log: list[str]) -> Iterator[bytes]:
        words = [word for argument in argv[1:] for word in (argument, *argument.split())]
        names = [word.rpartition("=")[2].strip("'\";") for word in words] + named_in_log
        paths = dict.fromkeys(os.path.realpath(name) for name in names if name.endswith(_SUFFIXES))
        for path in list(paths)[-_MAX_REPORTS:]:
            with contextlib.suppress(OSError, TerretError):
                if os.stat(path).st_mtime >= since:
                    yield read_bytes(Path(path), MAX_REPORT_BYTES)

    return read


def find_files(summary: Summary, folder: Path) -> Summary:
    """Tools that ran in a subfolder print paths from there. One that fits a single file under `folder` is completed."""
    missing = {path for path in summary.affected_files if not os.path.isabs(path) and not os.path.lexists(path)}
    if not missing:
        return summary
    fits: dict[str, list[str]] = {}
    for path in split_paths(git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", check=False)):
        parts = path.split("/")
        for ending in missing.intersection("/".join(parts[start:]) for start in range(1, len(parts))):
            fits.setdefault(ending, []).append(path)
    found: dict[str | None, str] = {ending: paths[0] for ending, paths in fits.items() if len(set(paths)) == 1}
    return replace(
        summary,
        errors=tuple(error._replace(file=found.get(error.file, error.file)) for error in summary.errors),
        failed_tests=tuple(test._replace(file=found.get(test.file, test.file)) for test in summary.failed_tests),
    )
