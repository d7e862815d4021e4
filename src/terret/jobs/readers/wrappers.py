"""What wrappers and CI formats add: make's changes of folder, annotations, and the names of report files."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from terret.jobs.results import Results
from terret.jobs.scanning import BaseReader, Line, Rule


class WrapperReader(BaseReader):
    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self._folders: list[str] = []

    def rules(self) -> Sequence[Rule]:
        return [
            (r"g?make(?:\[\d+\])?: (Entering|Leaving) directory [`'\u2018](.+)['\u2019]$", self._folder),
            (r"::(error|warning) ([^\n]*?file=.*?)::(.*)", self._github),
            (r"##vso\[task\.logissue (type=[^\]\n]*)\](.*)", self._azure),
            (
                r"(?:-+ generated xml file:|(?:JUNIT|JSON) report written to|Test results written to:) (.+)",
                self._report,
            ),
        ]

    def _folder(self, line: Line, movement: str, folder: str) -> None:
        if movement == "Entering":
            self._folders = [*self._folders[-63:], folder]
        elif folder in self._folders:
            self._folders.remove(folder)
        # In a parallel build of sibling folders there is no telling which one a line is from.
        deepest = max(self._folders, key=len, default="")
        is_certain = all(f"{deepest}/".startswith(f"{folder}/") for folder in self._folders)
        self.results.folder = deepest if is_certain else None

    def _github(self, line: Line, severity: str, fields: str, message: str) -> None:
        """Test runners write these beside their own report, which is the better source."""
        value = {key: unquote(text) for key, text in re.findall(r"(\w+)=([^,]*)", fields)}.get
        place = value("file"), _digits(value("line")), _digits(value("col") or value("column"))
        if severity == "error":
            self.results.error(*place, None, unquote(message).strip().partition("\n")[0], weak=True)
        else:
            self.results.warnings += 1

    def _azure(self, line: Line, fields: str, message: str) -> None:
        value = dict(re.findall(r"(\w+)=([^;]*)", fields)).get
        place = value("sourcepath"), _digits(value("linenumber")), _digits(value("columnnumber"))
        self.results.diagnostic(value("type", ""), *place, value("code"), message)

    def _report(self, line: Line, path: str) -> None:
        self.results.report_paths[:] = [*self.results.report_paths[-19:], path.rstrip(" -")]


def _digits(text: str | None) -> str | None:
    return text if text and re.fullmatch("[0-9]{1,9}", text) else None
