"""Steering a review: each part in turn, then the gates, and with a fixer, rounds of fix and re-review."""

from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from terret.backends.workspace import load_workspace
from terret.base.errors import RunError, TerretError
from terret.reviews.diff import prompts
from terret.reviews.diff.authorship import INDEPENDENT, Authorship, derive_label, observed_model, own_authors
from terret.reviews.diff.change import FileChange, split_lines
from terret.reviews.diff.findings import FINDINGS, RULINGS, Finding, Ledger, Places, apply_rulings, ruling_problem
from terret.reviews.diff.gates import Gates, pass_gates
from terret.reviews.diff.parts import Part, split_parts
from terret.reviews.diff.standards import read_standards
from terret.reviews.diff.subject import Subject
from terret.runs.redaction import redact
from terret.runs.steering import Brief, Detour, Progress, Result, Steering
from terret.runs.store import Run

REVIEWER, FIXER = "reviewer", "fixer"
_CHARACTERS_PER_TOKEN = 3
_FINDINGS_AT_ONCE = 25
_CONTEXT_TOKENS = 8000


@dataclass(frozen=True, kw_only=True)
class Options:
    rounds: int
    """Of fix and re-review. 0 is a review alone."""
    part_tokens: int
    command: str | None
    allow_load_errors: bool


@dataclass(frozen=True)
class _Turn:
    part: Part
    asked: list[Finding]


class Course:
    def __init__(self, subject: Subject, options: Options) -> None:
        self.subject, self.options = subject, options
        self.ledger, self.gates = Ledger(), Gates()
        self.rounds = 0
        self.judged = False
        """The last version was reviewed whole, and went through the gates."""
        self.omitted: dict[str, str] = {}
        self.blanked: set[str] = set()
        self._claim = ""
        self._begin(subject.new, subject.changes)
        self.parts = len(self._turns)

    def steering(self) -> Steering:
        fields = {"findings": FINDINGS} | ({"rulings": RULINGS} if self.options.rounds else {})
        reviewer = Brief(
            instructions=prompts.REVIEWER,
            task=self._review_task,
            context="",
            shows_change=False,
            shows_results=False,
            fields=fields,
            check=self._problem,
        )
        fixer = Brief(
            instructions=prompts.FIXER, task=self._fix_task, context="", shows_change=False, shows_results=False
        )
        return Steering(briefs={REVIEWER: reviewer, FIXER: fixer}, first_role=REVIEWER, after_step=self._after_step)

    def authorship(self, run: Run) -> Authorship:
        """Whoever changed a file in this run is an author too."""
        fixers = own_authors(run) if any(step["changedFiles"] for step in run.receipt["steps"]) else []
        return Authorship([*self.subject.authorship.authors, *fixers], self.subject.authorship.unexplained)

    def label(self, run: Run) -> tuple[str, str]:
        steps = [step for step in run.receipt["steps"] if step["role"] == REVIEWER and step["result"]]
        return derive_label(self.authorship(run), [observed_model(step) for step in steps])

    def unread(self) -> list[str]:
        """The files of the parts that no reviewer has finished."""
        return list(dict.fromkeys(path for turn in self._turns[self._done :] for path in turn.part.paths))

    def _begin(self, tree: str, changes: list[FileChange]) -> None:
        """Lines up the reviewer's turns for `changes`, which lead to `tree`."""
        subject, asked = self.subject, self.ledger.open()
        self._whole = (
            changes if tree == subject.new and not self.rounds else subject.versions.changes(subject.old, tree)
        )
        self.omitted |= {change.path: change.omitted for change in changes if change.omitted}
        self.blanked |= {change.path for change in changes if change.blanked}
        self.standards = read_standards(subject.bench.trees, subject.versions, subject.old, tree)
        self._places = Places(
            tree,
            {change.path: change for change in [*changes, *self._whole]},
            lambda path: len(split_lines(subject.versions.texts(tree, [path]).get(path, ""))),
            str(subject.repository.root),
            subject.bench.workspace.folder.as_posix(),
        )
        parts = split_parts(changes, self.options.part_tokens * _CHARACTERS_PER_TOKEN) if changes else []
        batches = [asked[start : start + _FINDINGS_AT_ONCE] for start in range(0, len(asked), _FINDINGS_AT_ONCE)]
        self._turns = [_Turn(part or Part(), batch or []) for part, batch in zip_longest(parts, batches)]
        self._done = 0

    def _review_task(self, progress: Progress) -> str:
        workspace, turn = load_workspace(progress.run.workspace), self._turns[self._done]
        if workspace is None or workspace.snapshot.tree != self.subject.bench.trees.start:
            raise RunError("startup", "The files changed while the review was starting.", "Start it again.")
        settled = [finding for finding in self.ledger.findings if finding.status == "resolved"]
        texts = [
            prompts.standards_text(self.standards),
            prompts.purpose_text(self.subject.purpose),
            prompts.files_text(self._whole) if self.rounds or len(self._turns) > 1 else "",
            self._context(progress.run, turn.part),
            prompts.diff_text(turn.part, self._done + 1, len(self._turns), of_fix=bool(self.rounds)),
            prompts.rulings_text(turn.asked, settled, self._claim) if self.options.rounds else "",
        ]
        return "\n\n".join(filter(None, texts))

    def _context(self, run: Run, part: Part) -> str:
        try:
            return (
                self.subject.context(part.paths, min(_CONTEXT_TOKENS, self.options.part_tokens)) if part.paths else ""
            )
        except TerretError as error:
            run.warn(f"No context was sent with the diff: {error.message}")
            return ""

    def _fix_task(self, progress: Progress) -> str:
        findings, command = self.ledger.open()[: 2 * _FINDINGS_AT_ONCE], self.options.command
        condition = progress.run.details["condition"]
        texts = [
            prompts.standards_text(self.standards),
            prompts.purpose_text(self.subject.purpose),
            prompts.files_text(self._whole),
            prompts.findings_text(findings) if findings else "",
            command and f"This must pass: {command}",
            condition and f"The task is done when this passes, at the top of the repository: {condition}",
        ]
        return "\n\n".join(filter(None, texts))

    def _problem(self, result: Result, _: Path) -> str | None:
        return ruling_problem(result.get("rulings", []), self._turns[self._done].asked, self._places)

    def _after_step(self, progress: Progress) -> Detour:
        role, result = progress.results[-1]
        result = redact(result, progress.run.secrets)
        if role == FIXER:
            self._take_fix(progress.run, result)
        else:
            apply_rulings(result.get("rulings", []), self._turns[self._done].asked, self._places)
            self.ledger.add(result["findings"], self._places)
            self._done += 1
            if result["needsMoreContext"]:
                progress.run.warn(f"The reviewer lacked something that it needed: {result['summary'][:300]}")
        return Detour(REVIEWER) if self._done < len(self._turns) else self._decide(progress)

    def _take_fix(self, run: Run, result: Result) -> None:
        trees, before = self.subject.bench.trees, self._places.tree
        tree = trees.patched(trees.start, run.patch)
        self.rounds, self._claim, self.gates = self.rounds + 1, result["summary"], Gates()
        self._begin(tree, self.subject.versions.changes(before, tree))
        if result["status"] == "blocked":
            raise RunError("verification", f"The fixer gave up: {self._claim[:500]}", "Mend the rest by hand.")

    def _decide(self, progress: Progress) -> Detour:
        """The gates wait while a fixer has findings to work on, since they can take long."""
        options, findings = self.options, self.ledger.open()
        may_fix = self.rounds < options.rounds
        if findings and may_fix:
            return Detour(FIXER)
        self.gates = pass_gates(
            self.subject,
            progress,
            self._places.tree,
            options.command,
            independent=self.label(progress.run)[0] == INDEPENDENT,
            allow_load_errors=options.allow_load_errors,
        )
        if self.gates.note and may_fix:
            return Detour(FIXER, self.gates.note)
        self.judged = True
        blocking = [finding.id for finding in findings if finding.blocks]
        if options.rounds and (blocking or self.gates.note):
            left = f"Still open: {', '.join(blocking)}." if blocking else self.gates.problem
            advice = "Mend the rest by hand, or apply what was mended and review again, perhaps with more --rounds."
            raise RunError("budget", f"The rounds ran out. {left}", advice)
        if self.rounds and self.gates.problem:
            raise RunError("verification", self.gates.problem, self.gates.next)
        return Detour(None)
