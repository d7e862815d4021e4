"""A review as people read it."""

from collections import defaultdict
from typing import Any

import click

from terret.base.wording import counted
from terret.cli.falsify_text import print_report
from terret.cli.output import colour_allowed, one_line, say
from terret.cli.receipt_text import usage_text
from terret.reviews.diff.report import Review
from terret.runs.store import Run

_COLOURS = {"blocker": "red", "important": "yellow", "passed": "green", "resolved": "green"}
_MAX_FILES_SHOWN = 40


def print_review(review: Review) -> None:
    document, gates = review.document, review.gates
    if review.run is None:
        say(" ".join(filter(None, [document["reason"], document["next"]])))
        return
    for finding in document["findings"]:
        _print_finding(finding)
    if gates.suite and not gates.suite["passed"]:
        say("\n" + "\n".join(f"  | {line}" for line in gates.suite["tail"].splitlines()))
    if gates.falsified and (gates.falsified.tests or gates.falsified.deleted or gates.falsified.notes):
        say()
        print_report(gates.falsified)
    status = document["status"]
    heading = click.style(status.replace("-", " ").capitalize(), fg=_COLOURS.get(status, "red"), bold=True)
    click.echo(f"\n{heading}  {document['label'] or 'no review'}  {review.run.id}", color=colour_allowed())
    for label, value in _facts(document):
        if value:
            say(f"  {label:<9} {one_line(value)}")
    say(f"\n{one_line(' '.join(document['reason'].split()))}")
    _print_next(review.run, document["next"])


def _print_finding(finding: dict[str, Any]) -> None:
    state = finding["severity"] if finding["status"] == "open" else finding["status"]
    place = "unverified: no such line" if not finding["verified"] else "" if finding["inDiff"] else "outside the diff"
    remarks = [finding["id"], finding["severity"] * (finding["status"] != "open"), finding["category"], place]
    shown = click.style(state, fg=_COLOURS.get(state), bold=True)
    heading = f"{one_line(finding['file'])}:{finding['line']}: {shown} ({one_line(', '.join(filter(None, remarks)))})"
    click.echo(f"\n{heading}", color=colour_allowed())
    texts = [finding["message"], f"Fix: {finding['fix']}" * (finding["status"] == "open")]
    if evidence := finding["evidence"]:
        texts.append(f"Re-review, at {evidence['file']}:{evidence['line']}: {evidence['reason']}")
    for line in (line for text in texts for line in text.splitlines()):
        say(f"    {line}")


def _facts(document: dict[str, Any]) -> list[tuple[str, str | None]]:
    receipt, suite, falsified = document["receipt"], document["suite"], document["falsify"]
    origin = f"of run {document['reviewedRun']}" if document["reviewedRun"] else f"since {document['base'] or ''}"[:18]
    size = counted(len(document["files"]), "file") + f" {origin}" * bool(document["base"] or document["reviewedRun"])
    models = {step["role"]: step["resolved"] for step in receipt["steps"]}
    left_out = defaultdict(list)
    for each in document["notReviewed"]:
        left_out[each["reason"]].append(each["file"])
    return [
        ("label", document["labelReason"]),
        ("change", size + f", in {document['parts']:,} parts" * (document["parts"] > 1)),
        *(("not read", f"{reason}: {_some(files)}") for reason, files in left_out.items()),
        ("checklist", ", ".join(document["constitution"]) or "Terret's own, as the base has no constitution"),
        *((role, _agent(resolved)) for role, resolved in models.items()),
        ("rounds", str(document["rounds"] or "")),
        ("suite", f"{'passed' if suite['passed'] else 'failed'}: {suite['command']}" if suite else "not run"),
        ("falsify", falsified and falsified["verdict"]),
        ("usage", usage_text(receipt["usage"]) if models else None),
        *(("warning", warning) for warning in document["warnings"]),
    ]


def _agent(resolved: dict[str, Any]) -> str:
    return f"{resolved['runtime']} on {resolved['model']}" + " (scripted: no real model)" * bool(resolved["scripted"])


def _some(files: list[str]) -> str:
    rest = len(files) - _MAX_FILES_SHOWN
    return ", ".join(files[:_MAX_FILES_SHOWN]) + f" and {rest:,} more, which --json names" * (rest > 0)


def _print_next(run: Run, advice: str | None) -> None:
    if advice:
        say(f"Next: {one_line(advice)}")
    if run.receipt["patch"]["state"] == "pending":
        say(f"The fix is a patch: terret runs diff {run.id}\n                    terret runs apply {run.id}")
