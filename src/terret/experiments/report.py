"""The comparison as one HTML file, with no script and no outside request."""

from pathlib import Path
from typing import Any

from terret.base.terminal import strip_escapes
from terret.experiments.runner import SIDES, Results
from terret.experiments.trial import PATCH

HEADLINES = {
    "accept": "Accept: the candidate is better",
    "reject": "Reject: the candidate is worse",
    "need_more_work": "The candidate needs more work",
    "insufficient_evidence": "Not enough evidence",
    "infrastructure_error": "No verdict, because of infrastructure errors",
}
_SHOWN_BYTES = 20_000


def render_report(verdict: dict[str, Any], results: Results, out: Path) -> str:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["shown"] = _shown
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    pairs = [pair for pair in results.pairs if pair.baseline or pair.candidate]
    trials = [(side, trial) for pair in pairs for side in SIDES if (trial := pair.trial(side)) and not trial.error]
    priced = all(trial.cost_usd is not None for _, trial in trials)
    spending = [(side, amount) for side, trial in trials if (amount := trial.cost_usd if priced else trial.tokens)]
    return template.render(
        verdict=verdict,
        headline=HEADLINES[verdict["status"]],
        advice=advice(verdict),
        sides=SIDES,
        pairs=pairs,
        spending=spending,
        priced=priced,
        patch=lambda pair, side: _start_of(out / pair.folder(side) / PATCH),
    )


def advice(verdict: dict[str, Any]) -> str:
    if not verdict["complete"] or verdict["status"] == "infrastructure_error":
        return "The same command resumes it, and repeats only trials that have no grade."
    if not (more := verdict["morePairs"]):
        return ""
    on = ", on new tasks" if len({trial["task"] for trial in verdict["trials"]}) > 1 else ""
    return f"About {more} more pairs would be needed{on}: compare afresh with --pairs {verdict['plannedPairs'] + more}."


def _start_of(file: Path) -> str:
    if not file.is_file():
        return ""
    with open(file, "rb") as opened:
        return opened.read(_SHOWN_BYTES + 1).decode(errors="replace")


def _shown(text: str) -> str:
    return strip_escapes(text[:_SHOWN_BYTES]) + "\n[The rest is in the trial's folder.]" * (len(text) > _SHOWN_BYTES)
