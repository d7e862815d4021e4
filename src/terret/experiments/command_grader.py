"""Grading by a command, with files that the agent never saw."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from terret.experiments.files import Files, digest_files, read_commit
from terret.experiments.grading import Check, Grade, GraderError, Ran, Submission

FAIL_CODES = (1, 2, 101)
"""How test runners, make and Cargo say that tests failed or the code did not load."""
TIMEOUT_SECONDS = 600.0

_NOT_STARTED = re.compile(r"^\S*(python[\d.]*: (No module named|can't open file)|sh: \d+: cannot open) ", re.MULTILINE)
_UNCAUGHT = re.compile(
    r'^  File "(?P<file>[^"]+)", line \d+.*\n(?:    .*\n)*(?P<type>[\w.]+)(?::.*)?\n\Z', re.MULTILINE
)
_OF_MISSING_WORK = re.compile(
    r"(Assertion|Import|ModuleNotFound|Attribute|FileNotFound|Key|Index|Type|Value|CalledProcess)Error$"
)


@dataclass(frozen=True)
class CommandGrader:
    command: str
    hidden: Files = field(default_factory=dict)
    protected: tuple[str, ...] = ()
    """Patterns of files whose changes are undone first."""
    scored: bool = False
    """The last line of its output is the score."""
    fail_codes: tuple[int, ...] = FAIL_CODES
    timeout: float = TIMEOUT_SECONDS
    _controls: dict[str, Ran] = field(default_factory=dict, init=False, repr=False, compare=False)

    def identity(self) -> object:
        return [self.command, digest_files(self.hidden), self.protected, self.scored, self.fail_codes, self.timeout]

    def grade(self, submission: Submission) -> Grade:
        if not (scope := submission.scope(100)).passed:
            return Grade(0, (scope,))
        ran = self._run(submission)
        score = self._score(ran)
        if submission.receipt and not score:
            self._check_control(submission, ended_oddly=score is None)
        elif score is None:
            raise GraderError(f"The grader `{self.command}` gave no verdict. {ran.summary}")
        return Grade(score or 0, (Check("command", score == 100, 100, ran.summary),))

    def _run(self, submission: Submission) -> Ran:
        with submission.bench(self.hidden, self.protected) as bench:
            return bench.run(self.command, self.timeout)

    def _score(self, ran: Ran) -> float | None:
        """None if it ended in a way that is no verdict."""
        if ran.code not in (0, *self.fail_codes) or (ran.code and self._crashed(ran.stderr)):
            return None
        if not self.scored:
            return 0 if ran.code else 100
        last = ran.stdout.strip().rpartition("\n")[2].strip()
        return float(last) if re.fullmatch(r"\d+(\.\d*)?", last) and float(last) <= 100 else None

    def _crashed(self, stderr: str) -> bool:
        """Python and the shell report their own failures with the codes of a failed test."""
        if uncaught := _UNCAUGHT.search(stderr[-4000:]):
            own = uncaught["file"] == "<string>" or any(
                f"/{PurePosixPath(uncaught['file'])}".endswith(f"/{path}") for path in self.hidden
            )
            return own and not _OF_MISSING_WORK.search(uncaught["type"])
        return bool(_NOT_STARTED.search(stderr))

    def _check_control(self, submission: Submission, ended_oddly: bool) -> None:
        """A failure is the agent's only if the grader works without it: on the solution, or else on the start."""
        task = submission.task
        if not task.solution and not ended_oddly:
            return
        if task.id not in self._controls:
            files = read_commit(task.root, task.solution) if task.solution else task.files()
            self._controls[task.id] = self._run(submission.instead(files))
        score = self._score(control := self._controls[task.id])
        if task.solution and not score:
            raise GraderError(f"The grader `{self.command}` fails the task's own solution. {control.summary}")
        if score is None:
            raise GraderError(
                f"The grader `{self.command}` gives no verdict, with or without the agent's work. {control.summary}"
            )
