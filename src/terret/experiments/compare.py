"""A whole comparison: warn, run the pairs, and write the verdict and the report."""

import json
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from terret.base.digests import digest_json
from terret.base.files import write_atomic
from terret.experiments.decision import FEWEST_UNITS, Verdict, decide
from terret.experiments.designs import axes, changed_agent_files
from terret.experiments.formats import DEFAULT_PAIRS
from terret.experiments.report import render_report
from terret.experiments.runner import SIDES, Design, Pair, Results, run_pairs
from terret.experiments.trial import PATCH, RECEIPT, Trial
from terret.gateway.evidence import Budget

SCHEMA_VERSION = "terret.verdict.v1"
VERDICT, REPORT = "verdict.json", "report.html"
_MAX_TRIAL_WARNINGS = 5
_NO_CEILING = Budget()


def default_folder(file: Path, design: Design) -> Path:
    """Named for the design, so the same command resumes and a changed one starts afresh."""
    return Path("comparisons", f"{file.stem}-{digest_json(design.identity()).removeprefix('sha256:')[:8]}")


def run_comparison(
    design: Design,
    out: Path,
    cancel: threading.Event,
    report: Callable[[str], None],
    jobs: int = 1,
    ceiling: Budget = _NO_CEILING,
) -> dict[str, Any]:
    """Returns what it wrote to verdict.json, which it does for a stopped comparison too."""
    warnings = design_warnings(design)
    for warning in warnings:
        report(f"Warning: {warning}")
    results = run_pairs(design, out, cancel, report, jobs, ceiling)
    document = _document(design, results, warnings)
    write_atomic(out / VERDICT, json.dumps(document, indent=2) + "\n")
    write_atomic(out / REPORT, render_report(document, results, out).encode(errors="replace"))
    return document


def design_warnings(design: Design) -> list[str]:
    warnings = list(design.warnings)
    units, noun = design.pairs, "pair" if design.pairs == 1 else "pairs"
    if 1 < len(design.tasks) < design.pairs:
        units, noun = len(design.tasks), "tasks, whose repeats count as one,"
    if units < FEWEST_UNITS:
        warnings.append(f"A design of {units} {noun} cannot decide anything. It takes at least {FEWEST_UNITS}.")
    elif units < DEFAULT_PAIRS:
        warnings.append(
            f"A design of {units} {noun} can show only a very large effect. It takes about {DEFAULT_PAIRS} to show a "
            "rise from 50% to 90% of tasks solved."
        )
    if len(differing := axes(design)) > 1:
        warnings.append(f"The variants differ in {' and '.join(differing)}, so no effect can be put down to one.")
    return warnings


def _document(design: Design, results: Results, warnings: list[str]) -> dict[str, Any]:
    ran = [(pair, pair.baseline, pair.candidate) for pair in results.pairs if pair.baseline and pair.candidate]
    graded = [(before, after) for _, before, after in ran if before.score is not None and after.score is not None]
    cost_ratio = _ratio([(before.cost_usd, after.cost_usd) for before, after in graded])
    verdict = decide(
        [before.score for _, before, _ in ran],
        [after.score for *_, after in ran],
        clusters=[pair.task.id for pair, *_ in ran] if len(design.tasks) > 1 else None,
        cost_ratio=cost_ratio,
        max_cost_ratio=design.max_cost_ratio,
    )
    if results.stopped:
        verdict = _unfinished(verdict, results.stopped, design.pairs - len(ran))
    elif verdict.status != "infrastructure_error" and (reason := _no_signal(graded)):
        verdict = replace(verdict, status="insufficient_evidence", reason=reason, more_pairs=None)
    variants = {side: _summary(design, side, results) for side in SIDES}
    return {
        "schemaVersion": SCHEMA_VERSION,
        "status": verdict.status,
        "reason": verdict.reason,
        "axis": "+".join(axes(design)),
        "complete": not results.stopped,
        "effect": _rounded(verdict.effect),
        "interval": verdict.interval and [_rounded(end) for end in verdict.interval],
        "pValue": verdict.p_value,
        "plannedPairs": design.pairs,
        "pairs": verdict.pairs,
        "clusters": verdict.clusters,
        "wins": verdict.wins,
        "losses": verdict.losses,
        "ties": verdict.ties,
        "morePairs": verdict.more_pairs,
        "infrastructureErrors": sum(variant["infrastructureErrors"] for variant in variants.values()),
        "costRatio": _rounded(cost_ratio),
        "tokenRatio": _rounded(_ratio([(before.tokens, after.tokens) for before, after in graded])),
        "spent": {"costUsd": round(results.cost_usd, 6) or None, "tokens": results.tokens or None},
        "seed": design.seed,
        "changedAgentFiles": changed_agent_files(design),
        "variants": variants,
        "warnings": [*warnings, *_findings(design, results, graded, cost_ratio)],
        "trials": [
            _entry(pair, side, trial) for pair in results.pairs for side in pair.order if (trial := pair.trial(side))
        ],
    }


def _unfinished(verdict: Verdict, why: str, left: int) -> Verdict:
    """Whoever may stop while ahead wins more often than 5%, so only the planned number of pairs decides."""
    if verdict.status == "infrastructure_error":
        return replace(verdict, reason=f"{why} {verdict.reason}")
    reason = f"{why} Only a finished comparison decides."
    return replace(verdict, status="insufficient_evidence", reason=reason, more_pairs=max(1, left))


def _no_signal(graded: list[tuple[Trial, Trial]]) -> str | None:
    """A broken grader that exits as failed tests do shows only here, and must not pass for a useless candidate."""
    scores = {trial.score for pair in graded for trial in pair}
    if scores == {0}:
        return "No trial scored at all. Check that the grader works, and that the tasks can be solved."
    return "Every trial had the full score. Only harder tasks can show a gain." if scores == {100} else None


def _trials(results: Results, side: str) -> list[Trial]:
    return [trial for pair in results.pairs if (trial := pair.trial(side))]


def _summary(design: Design, side: str, results: Results) -> dict[str, Any]:
    variant, trials = design.variants[side], _trials(results, side)
    graded = [trial for trial in trials if trial.score is not None]
    skills: dict[str, Counter[str]] = {}
    for name, state in (entry for trial in graded for entry in trial.skills.items()):
        skills.setdefault(name, Counter())[state] += 1
    identity = variant.identity()
    return {
        **{key: identity[key] for key in ("harness", "revision", "runtime", "model", "without")},
        "sourceLocks": [
            {"skill": lock.skill, "digest": lock.digest}
            for lock in (variant.revision.source_locks if variant.revision else ())
        ],
        "graded": len(graded),
        "passed": sum(trial.score == 100 for trial in graded),
        "infrastructureErrors": len(trials) - len(graded),
        "retriedErrors": results.retried[side],
        "meanScore": _mean([trial.score for trial in graded]),
        "meanCostUsd": _mean([trial.cost_usd for trial in graded], 6),
        "meanTokens": _mean([trial.tokens for trial in graded], 0),
        "meanSeconds": _mean([trial.seconds for trial in graded]),
        "skills": skills,
    }


def _findings(
    design: Design, results: Results, graded: list[tuple[Trial, Trial]], cost_ratio: float | None
) -> list[str]:
    """What a reader should know before trusting the figures."""
    found = []
    if any(results.retried.values()):
        counts = " and ".join(f"{results.retried[side]} of the {side}'s" for side in SIDES)
        found.append(f"Trials were run again after an infrastructure error: {counts}.")
    if graded and cost_ratio is None:
        found.append("The cost in dollars is not known, so the cost guard was not applied.")
    for name in design.baseline.without:
        states = {after.skills.get(name) for _, after in graded}
        if "offered" in states and states.isdisjoint(("inlined", "loaded")):
            found.append(f"Skill {name} was offered, but never loaded: only its description was measured.")
    trials = [trial for side in SIDES for trial in _trials(results, side)]
    for label, texts in (
        ("Not graded", [trial.error for trial in trials if trial.error]),
        ("From the runs", [warning for trial in trials for warning in trial.warnings]),
    ):
        common = Counter(texts).most_common(_MAX_TRIAL_WARNINGS)
        found += [f"{label} ({count} of {len(trials)} trials): {text}" for text, count in common]
    return found


def _entry(pair: Pair, side: str, trial: Trial) -> dict[str, Any]:
    return {
        "pair": pair.number,
        "task": pair.task.id,
        "variant": side,
        "score": trial.score,
        "error": trial.error,
        "note": trial.note,
        "checks": [asdict(check) for check in trial.checks],
        "costUsd": trial.cost_usd,
        "tokens": trial.tokens,
        "seconds": trial.seconds,
        "patch": str(pair.folder(side) / PATCH),
        "receipt": str(pair.folder(side) / RECEIPT),
    }


def _ratio(pairs: list[tuple[float | None, float | None]]) -> float | None:
    """Over the pairs for which both figures are known."""
    known = [(before, after) for before, after in pairs if before is not None and after is not None]
    total = sum(before for before, _ in known)
    return sum(after for _, after in known) / total if total else None


def _mean(values: list[float | None], digits: int = 2) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), digits) if known else None


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 2)
