"""The rounds: propose, measure, confirm, and keep the winner. The working tree is only read, once."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from terret.base.digests import digest_json
from terret.base.errors import RefusedError, TerretError
from terret.base.git import find_repository
from terret.experiments.choice import admitted_variant
from terret.experiments.evals.running import Evaluator
from terret.experiments.files import Files, digest_files
from terret.experiments.grading import Stopped
from terret.experiments.improve.journal import Ending, Journal, Log, Round, open_journal
from terret.experiments.improve.proposing import Proposal, prompt_for
from terret.experiments.improve.scoring import Measurement, Scorer
from terret.experiments.improve.spec import Spec, load_spec
from terret.experiments.improve.summary import Summary, summarize
from terret.experiments.spending import Purse
from terret.experiments.tasks import Task, Variant
from terret.experiments.throwaway import remove_abandoned
from terret.experiments.trial import CeilingReached, run_trial
from terret.experiments.working_tree import Project, read_working_tree
from terret.gateway.evidence import Budget
from terret.hub.layout import is_within

_HOW_TO_THAW = "To let one change, give its exact path in `allow`."


@dataclass(frozen=True, kw_only=True)
class Options:
    runtime: str | None
    model: str | None
    ceiling: Budget


def improve(file: Path, options: Options, cancel: threading.Event, report: Callable[[str], None]) -> Summary:
    """Starts the spec's loop, or resumes it. `file` is a real path."""
    root = find_repository(file.parent).root
    spec = load_spec(file, root)
    with open_journal(file) as journal:
        if (log := journal.read()) and log["specDigest"] != spec.identity():
            message = f"{file} or its suite has changed since the checks were frozen."
            raise TerretError("spec-changed", message, "Undo that to resume, or start afresh after --discard.")
        stopped = None
        try:
            if log is None or (not log["applied"] and _rounds_done(log) < spec.form.rounds):
                _open_loop(spec, root, journal, options, cancel, report).run(file)
        except (Stopped, TerretError) as error:
            if isinstance(error, TerretError) and not cancel.is_set():  # Ctrl-C also reaches git
                raise
            stopped = "ceiling" if isinstance(error, CeilingReached) else "interrupted"
        return summarize(journal, stopped)


def _rounds_done(log: Log) -> int:
    return sum(each["outcome"] is not None for each in log["rounds"])


def _open_loop(
    spec: Spec, root: Path, journal: Journal, options: Options, cancel: threading.Event, report: Callable[[str], None]
) -> "_Loop":
    remove_abandoned()
    resumed, private = journal.read() is not None, spec.suite.private if spec.suite else ()
    project = read_working_tree(root, lambda path: not resumed and not any(is_within(path, each) for each in private))
    purse = Purse(journal.folder, options.ceiling)
    probe = _task(project, "-", Proposal(spec, {}, {}))
    variant = admitted_variant(probe, options.runtime, options.model, purse.limits(spec.form.timeout))
    if not resumed:
        editable = {path: file for path, file in project.files.items() if spec.may_change(path)}
        if held := spec.held_back(project.files):
            message = f"Frozen as a part of the checks: {', '.join(held[:10])}{' and more' * (len(held) > 10)}."
            if not editable:
                raise TerretError("bad-spec", f"No file may change. {message}", _HOW_TO_THAW)
            report(f"{message} {_HOW_TO_THAW}")
        journal.keep("frozen", {path: file for path, file in project.files.items() if path not in editable})
        journal.keep(0, editable)
        report(f"Files that may change: {len(editable):,}. Frozen: {len(project.files) - len(editable):,}.")
    evaluator = Evaluator(spec.suite, variant, purse, cancel) if spec.suite else None
    scorer = Scorer(spec, replace(project, files=journal.files("frozen")), evaluator, journal.folder / "trials", cancel)
    return _Loop(spec, journal, scorer, variant, purse, report)


def _task(project: Project, prompt: str, proposal: Proposal) -> Task:
    start = {**proposal.version, **proposal.frozen}
    return Task(
        id="proposal", prompt=prompt, root=project.root, start=start, grader=proposal, dependencies=project.dependencies
    )


@dataclass(frozen=True)
class _Loop:
    spec: Spec
    journal: Journal
    scorer: Scorer
    variant: Variant
    purse: Purse
    report: Callable[[str], None]

    def run(self, file: Path) -> None:
        log, rounds = self.journal.read() or self._begin(file), self.spec.form.rounds
        while (done := _rounds_done(log)) < rounds:
            if self.scorer.cancel.is_set():
                raise Stopped
            self.report(f"Round {done + 1} of {rounds}, from a score of {log['best']:g}")
            incumbent = self.journal.files(log["bestRound"])
            if len(log["rounds"]) == done:
                log["rounds"].append(self._propose(log, incumbent))
                self.journal.write(log)
            entry = log["rounds"][-1]
            if entry["ignoredFiles"]:
                self.report(f"  dropped, as they may not change: {', '.join(entry['ignoredFiles'][:10])}")
            if entry["outcome"] is None:
                entry["outcome"], entry["detail"] = self._judge(log, entry, incumbent)
                self.journal.write(log)
            self.report(f"  {entry['outcome']}: {entry['detail'].partition(chr(10))[0]}")

    def _begin(self, file: Path) -> Log:
        start = self.journal.files(0)
        measured = Measurement(None, why) if (why := self.scorer.broken(start)) else self.scorer.measure(start, 0)
        if measured.score is None:
            advice = "Make it work with no network, from the repository's top."
            raise RefusedError("check-failed", f"Before any change, {measured.output}", advice)
        log = Log(
            spec=str(file),
            specDigest=self.spec.identity(),
            root=str(self.scorer.project.root),
            baseline=measured.score,
            best=measured.score,
            bestRound=0,
            bestOutput=measured.output,
            applied=False,
            rounds=[],
        )
        self.journal.write(log)
        return log

    def _propose(self, log: Log, incumbent: Files) -> Round:
        number, project = len(log["rounds"]) + 1, self.scorer.project
        proposal = Proposal(self.spec, project.files, dict(incumbent))
        task, limits = _task(project, prompt_for(self.spec, log), proposal), self.purse.limits(self.spec.form.timeout)
        trial = run_trial(task, self.variant, self.journal.round(number), self.scorer.cancel, limits)
        if trial.error:
            advice = "Mend that, and run it again to resume. The round was not counted."
            raise RefusedError("infrastructure", f"Round {number} could not run: {trial.error}", advice)
        self.journal.keep(number, proposal.version)
        return Round(
            number=number,
            outcome="gave-up" if trial.note else None if proposal.changed else "no-change",
            summary=trial.result[:2000],
            changedFiles=proposal.changed,
            ignoredFiles=proposal.ignored,
            score=None,
            incumbentScores=[],
            candidateScores=[],
            pValue=None,
            detail=trial.note or ("" if proposal.changed else "No file that may change was changed."),
        )

    def _judge(self, log: Log, entry: Round, incumbent: Files) -> tuple[Ending, str]:
        """Fills in the figures of `entry`, and for a winner those of `log`."""
        spec, scorer, candidate = self.spec, self.scorer, self.journal.files(entry["number"])
        # An agent cannot know these seeds, and so cannot write its answer for their inputs.
        seed = 1 + int(digest_json([entry["number"], digest_files(candidate)])[-7:], 16)
        if why := scorer.broken(candidate):
            return "broken", why
        if (measured := scorer.measure(candidate, seed, incumbent)).score is None:
            return "broken", measured.output
        entry["score"] = measured.score
        # A score on record that was luck, or came from easier inputs, must not bar every later candidate.
        bar = log["best"]
        if not spec.is_gain(bar, measured.score) and (again := scorer.measure(incumbent, seed).score) is not None:
            bar = again
        if not spec.is_gain(bar, measured.score):
            return "not-better", f"It scored {measured.score:g}, against {bar:g}."
        self.report(f"  scored {measured.score:g}; confirming on {spec.pairs} fresh pairs")
        if isinstance(fresh := scorer.confirm(incumbent, candidate, seed + 1), Measurement):
            return "broken", fresh.output
        entry["incumbentScores"], entry["candidateScores"] = fresh.incumbent, fresh.candidate
        entry["pValue"] = chance = 1 if fresh.verdict.p_value is None else fresh.verdict.p_value
        before, after = fmean(fresh.incumbent), fmean(fresh.candidate)
        figures = (
            f"On fresh trials it scored {after:g}, against {before:g} (p = {chance:.2g}; it takes {spec.alpha:.2g})."
        )
        log["best"] = before  # a better estimate than the one before, which may have been luck
        if not log["bestRound"]:
            log["baseline"] = before
        if fresh.verdict.status != "accept" or chance > spec.alpha:
            return "unconfirmed", figures
        log["best"], log["bestRound"], log["bestOutput"] = after, entry["number"], measured.output
        return "kept", figures
