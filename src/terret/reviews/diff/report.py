"""What a review comes to, as JSON and as SARIF."""

import re
from dataclasses import dataclass, field
from typing import Any

from terret.base.sarif import sarif_log, sarif_message, sarif_result
from terret.reviews.diff.course import Course
from terret.reviews.diff.gates import Gates
from terret.reviews.diff.subject import Subject
from terret.reviews.schemas import SEVERITIES
from terret.runs.store import Run

SCHEMA_VERSION = "terret.review.v1"
_LEVELS = {"blocker": "error", "important": "warning", "suggestion": "note"}


@dataclass(frozen=True)
class Review:
    document: dict[str, Any]
    run: Run | None = None
    gates: Gates = field(default_factory=Gates)

    @property
    def ok(self) -> bool:
        return self.document["status"] in ("passed", "empty")


def empty_review(subject: Subject) -> Review:
    since = f"since {subject.base[:12]}" if subject.base else "yet"
    reason = f"Run {subject.run.id} changed no file." if subject.run else f"Nothing has changed {since}."
    advice = "To review earlier commits, pass --base REV, such as --base HEAD~1." if subject.base else None
    return Review(_blank(subject) | {"reason": f"{reason} No model was called.", "next": advice})


def finished_review(course: Course, run: Run) -> Review:
    subject, gates, standards = course.subject, course.gates, course.standards
    status, reason, advice = _verdict(course, run)
    label, why = course.label(run) if any(step["result"] for step in run.receipt["steps"]) else (None, None)
    authorship, warnings = course.authorship(run), list(run.receipt["warnings"])
    if subject.run and not course.options.rounds and (failure := subject.run.receipt["failure"]):
        warnings.insert(0, f"Run {subject.run.id} did not succeed. {failure['message']}")
    if course.blanked:
        names = _some(sorted(course.blanked))
        warnings.insert(0, f"Added text that looks like a secret was blanked in the diff, so read it yourself: {names}")
    if standards.altered:
        names = _some(standards.altered)
        warnings.insert(0, f"The change alters what it is reviewed under, so read these yourself: {names}")
    findings = sorted(course.ledger.findings, key=lambda f: (f.status != "open", SEVERITIES.index(f.severity)))
    document = _blank(subject) | {
        "status": status,
        "reason": reason,
        "next": advice,
        "label": label,
        "labelReason": why,
        "authors": [vars(author) for author in authorship.authors],
        "findings": [finding.to_json() for finding in findings],
        "notReviewed": [
            *({"file": path, "reason": kind} for path, kind in course.omitted.items()),
            *({"file": path, "reason": "unfinished"} for path in course.unread() if path not in course.omitted),
        ],
        "constitution": list(standards.constitutions),
        "changedRules": standards.altered,
        "parts": course.parts,
        "rounds": course.rounds,
        "suite": gates.suite,
        "falsify": gates.falsified and gates.falsified.to_json(),
        "warnings": warnings,
        "receipt": run.receipt,
    }
    return Review(document, run, gates)


def _some(paths: list[str]) -> str:
    return ", ".join(paths[:10]) + " and more" * (len(paths) > 10)


def _blank(subject: Subject) -> dict[str, Any]:
    return {
        "schemaVersion": SCHEMA_VERSION,
        "status": "empty",
        **dict.fromkeys(("reason", "next", "label", "labelReason")),
        "base": subject.base,
        "reviewedRun": subject.run and subject.run.id,
        "files": [change.path for change in subject.changes],
        **{key: [] for key in ("authors", "findings", "notReviewed", "constitution", "changedRules", "warnings")},
        "parts": 0,
        "rounds": 0,
        **dict.fromkeys(("suite", "falsify", "receipt")),
    }


def _verdict(course: Course, run: Run) -> tuple[str, str, str | None]:
    failure, gates = run.receipt["failure"], course.gates
    blocking = [finding.id for finding in course.ledger.open() if finding.blocks]
    status = "changes-needed" if blocking else "unproven" if gates.problem else "passed"
    if failure and course.judged and status == "passed" and failure["category"] == "verification":
        going_on = run.id if run.receipt["patch"]["state"] == "pending" else run.receipt["continues"]
        reason = f"The condition of task {run.receipt['task']} is not met. {failure['message']}"
        return "unproven", reason, f"Go on with `terret run --continue {going_on} PROMPT`."
    if failure:
        advice = failure["next"] if "--continue" not in failure["next"] else "Review it again."
        return status if course.judged and status != "passed" else "incomplete", failure["message"], advice
    if blocking:
        reason = " ".join(filter(None, [f"Still open: {', '.join(blocking)}.", gates.problem]))
        return status, reason, " ".join(filter(None, ["Mend the findings, or pass --fix.", gates.next]))
    if gates.problem:
        return status, gates.problem, gates.next
    fixed = any(step["changedFiles"] for step in run.receipt["steps"])
    return status, f"No blocker or important finding is open{' once the patch is applied' * fixed}.", None


def review_sarif(document: dict[str, Any], version: str) -> dict[str, object]:
    """A settled finding is a result that passes. What was left out, or went wrong, is a notification."""
    results = [_result(finding, document["files"]) for finding in document["findings"]]
    rules = {result["ruleId"]: ("warning", f"A reviewer's finding on {result['ruleId']}.") for result in results}
    notes = [
        *[("error", document["reason"])] * (document["status"] in ("incomplete", "unproven")),
        *(("warning", warning) for warning in document["warnings"]),
        *(("note", f"Not reviewed ({each['reason']}): {each['file']}") for each in document["notReviewed"]),
    ]
    invocation = {
        "executionSuccessful": document["status"] != "incomplete",
        "toolExecutionNotifications": [{"level": level, "message": sarif_message(text)} for level, text in notes],
    }
    properties = {key: document[key] for key in ("status", "label", "labelReason", "base")}
    properties["run"] = document["receipt"] and document["receipt"]["id"]
    return sarif_log(results, rules, version, invocations=[invocation], properties=properties)


def _result(finding: dict[str, Any], files: list[str]) -> dict[str, Any]:
    """Code scanning services refuse a result with no place, so an unverified one goes to the top of a changed file."""
    file, line, text = finding["file"], finding["line"], f"{finding['message']}\nFix: {finding['fix']}"
    if not finding["verified"]:
        file, line, text = file if file in files else files[0], 1, f"Unverified: there is no {file}:{line}. {text}"
    rule = "-".join(re.findall(r"[a-z0-9]+", finding["category"].lower()))[:40] or "general"
    result = sarif_result(rule, _LEVELS[finding["severity"]], text, file, line)
    result["properties"] = {key: finding[key] for key in ("id", "severity", "verified", "status", "evidence")}
    return result if finding["status"] == "open" else result | {"kind": "pass", "level": "none"}
