"""The frozen checks. Each measurement is of a fresh copy in a fresh sandbox."""

import math
import os
import re
import threading
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from terret.base.errors import RefusedError
from terret.experiments.decision import Verdict, decide
from terret.experiments.evals.cases import Case
from terret.experiments.evals.running import Evaluator
from terret.experiments.files import Files
from terret.experiments.grading import Check, Grade, Submission
from terret.experiments.improve.spec import Spec
from terret.experiments.tasks import Task
from terret.experiments.trial import grade_alone
from terret.experiments.working_tree import Project

_NUMBER = re.compile(r"(?:[^\W\d][\w ]*[:=]\s*)?([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?: ?[^\W\d]+| ?%)?")


@dataclass(frozen=True)
class Measurement:
    score: float | None
    """None if these files give none."""
    output: str


@dataclass(frozen=True)
class Confirmation:
    incumbent: list[float]
    candidate: list[float]
    verdict: Verdict


@dataclass(frozen=True)
class _Command:
    """Its score is in the command's own unit, and NaN if there is none."""

    line: str
    timeout: float
    seed: int

    def identity(self) -> object:
        return [self.line, self.timeout, self.seed]

    def grade(self, submission: Submission) -> Grade:
        with submission.bench() as bench:
            ran = bench.run(f"export TERRET_SEED={self.seed}; {self.line}", self.timeout)
        number = _NUMBER.fullmatch(ran.stdout.strip().rpartition("\n")[2].strip())
        return Grade(float(number[1]) if number else math.nan, (Check("command", ran.code == 0, 1, ran.summary),))


@dataclass(frozen=True)
class Scorer:
    spec: Spec
    project: Project
    """Its files are those that cannot change."""
    evaluator: Evaluator | None
    trials: Path
    cancel: threading.Event

    def broken(self, version: Files) -> str | None:
        """What `mustPass` printed, if it failed."""
        if not (line := self.spec.form.must_pass):
            return None
        check = self._run(line, version, 0).checks[0]
        return None if check.passed else f"`{line}` fails. {check.detail}"

    def measure(self, version: Files, seed: int, control: Files | None = None) -> Measurement:
        """`control` is a version known to work, which tells a fault of this one from an outage."""
        if self.evaluator:
            return self._evaluate(self.evaluator, version, control)
        grade = self._run(line := self.spec.form.score.command or "", version, seed)
        if (check := grade.checks[0]).passed and abs(grade.score) < 1e300:
            return Measurement(grade.score, check.detail)
        problem = "does not end with a line that is a number" if check.passed else "fails"
        return Measurement(None, f"`{line}` {problem}. {check.detail}")

    def confirm(self, incumbent: Files, candidate: Files, first_seed: int) -> Confirmation | Measurement:
        """The score that picked the candidate is not used again. Returns any measurement of it that gave no score."""
        scores: tuple[list[float], list[float]] = ([], [])
        for seed in range(first_seed, first_seed + self.spec.pairs):
            for side in (0, 1) if seed % 2 else (1, 0):
                measured = self.measure(candidate, seed, incumbent) if side else self.measure(incumbent, seed)
                if measured.score is not None:
                    scores[side].append(measured.score)
                elif side:
                    return measured
                else:
                    message = f"The check gave no score for files that had one: {measured.output}"
                    raise RefusedError("check-failed", message, "Run it again to resume.")
        return Confirmation(*scores, judge(*scores, self.spec.sign, self.spec.form.min_gain))

    def _run(self, line: str, version: Files, seed: int) -> Grade:
        project, grader = self.project, _Command(line, self.spec.form.check_timeout, seed)
        start = {**version, **project.files}
        task = Task(
            id="check", prompt="", root=project.root, start=start, grader=grader, dependencies=project.dependencies
        )
        return grade_alone(task, self.cancel)

    def _evaluate(self, evaluator: Evaluator, version: Files, control: Files | None) -> Measurement:
        scores, lines = [], []
        for outcome in evaluator.run(evaluator.suite.cases, {**version, **self.project.files}, self._new_folder()):
            if outcome.trial.score is None:
                message = f"{outcome.case.name} could not be graded: {outcome.trial.error}"
                if control is not None and self._is_to_blame(evaluator, outcome.case, version, control):
                    return Measurement(None, message)
                raise RefusedError("infrastructure", message, "Mend that, and run it again to resume.")
            scores.append(outcome.trial.score)
            lines += [f"{outcome.status}: {outcome.case.name}", *outcome.explanation()]
        return Measurement(fmean(scores), "\n".join(lines)[:4000])

    def _is_to_blame(self, evaluator: Evaluator, case: Case, version: Files, control: Files) -> bool:
        def runs(files: Files) -> bool:
            [outcome] = evaluator.run([case], {**files, **self.project.files}, self._new_folder())
            return outcome.trial.score is not None

        return all(runs(control) and not runs(version) for _ in range(2))

    def _new_folder(self) -> Path:
        return self.trials / os.urandom(5).hex()


def judge(incumbent: list[float], candidate: list[float], sign: int, min_gain: float) -> Verdict:
    """`decide` takes scores from 0 to 100. Its test does not depend on their unit or origin."""
    sides = [sign * score + min_gain for score in incumbent], [sign * score for score in candidate]
    low, high = min(map(min, sides)), max(map(max, sides))
    before, after = ([(score - low) / ((high - low) or 1) * 100 for score in side] for side in sides)
    return decide(before, after)
