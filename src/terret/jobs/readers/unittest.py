"""Python's unittest, and runners built on it such as Django's."""

import re
from collections.abc import Sequence

from terret.jobs.results import MAX_ITEMS, Results
from terret.jobs.scanning import NUMBER, BaseReader, Line, Rule
from terret.jobs.stacks import python_exception, python_place

_BLOCK_END = re.compile(r"={70}$|Ran \d+ tests? in |Std(?:out|err):$")


class UnittestReader(BaseReader):
    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self._failed: set[int] = set()
        """One entry for each test that ran and failed, however many of its subtests did."""

    def rules(self) -> Sequence[Rule]:
        return [
            (r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \(([\w.<>]*)\)(.*)", self._failure),
            (r"(\w++) \(([\w.]+)\) \.\.\. (?:FAIL|ERROR)$", self._early),
            (rf"Ran {NUMBER} tests? in \d[\d.]*s$", self._totals),
        ]

    def _failure(self, line: Line, method: str, owner: str, subtest: str) -> None:
        if not next(line.before(1), "").endswith("=" * 20):
            return
        lines = [text for text in line.after(1000, _BLOCK_END) if not text.startswith("-" * 70)]
        place, message = python_place(lines), python_exception(lines)
        self.results.failed(_name(method, owner) + subtest, place.file, place.line, message)
        if "._FailedTest" in owner:
            self.results.error(*place, None, message)
        if not method.startswith(("setUp", "tearDown")) and len(self._failed) < MAX_ITEMS:
            self._failed.add(hash((method, owner)))

    def _early(self, line: Line, method: str, owner: str) -> None:
        self.results.failed_early(_name(method, owner))

    def _totals(self, line: Line, ran: str) -> None:
        verdict = next((text for text in line.after(20) if text.startswith(("OK", "FAILED"))), "")
        n = {word: int(number) for word, number in re.findall(r"([a-z][a-z ]+)=([0-9]{1,9})", verdict)}.get
        failed = n("failures", 0) + n("errors", 0) + n("unexpected successes", 0)
        skipped = n("skipped", 0) + n("expected failures", 0)
        self.results.count(int(ran) - skipped - (len(self._failed) or failed), failed, skipped)
        self._failed.clear()


def _name(method: str, owner: str) -> str:
    return owner if owner.endswith(f".{method}") else f"{owner}.{method}"
