"""One review, from the change to its report."""

import contextlib
import json
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import Repository
from terret.base.settings import load_settings
from terret.gateway.models import with_whole_path
from terret.reviews.diff.course import FIXER, Course, Options
from terret.reviews.diff.report import Review, empty_review, finished_review
from terret.reviews.diff.subject import Subject, open_subject
from terret.runs.events import Listener
from terret.runs.manage import discard_run
from terret.runs.pipeline import perform_run
from terret.runs.plan import DEFAULT_TIMEOUT_SECONDS
from terret.runs.request import RunRequest
from terret.runs.roles import parse_roles
from terret.runs.store import Run
from terret.tasks.project import open_tasks

REPORT_FILE = "review.json"


@dataclass(frozen=True, kw_only=True)
class ReviewRequest:
    agent: RunRequest
    """The folder, and the choices that any run takes. Its prompt is not used."""
    base: str | None
    run: str | None
    rounds: int
    """Of fix and re-review. 0 is a review alone."""
    fixer: str | None
    """`RUNTIME[,MODEL]`, if it differs from the reviewer."""
    part_tokens: int
    allow_load_errors: bool


def review_change(
    request: ReviewRequest, listener: Listener, announce: Callable[[str], None], cancel: threading.Event
) -> Review:
    """Bad input raises TerretError. An empty change starts no run."""
    agent = replace(request.agent, roles=_fixer_role(request.fixer))
    timeout = agent.timeout or DEFAULT_TIMEOUT_SECONDS
    with open_subject(
        agent.folder, request.base, request.run, sandboxed=agent.sandboxed, timeout=timeout, cancel=cancel
    ) as subject:
        if not subject.changes:
            return empty_review(subject)
        command = _test_command(agent, subject.repository, subject.run)
        options = Options(
            rounds=request.rounds,
            part_tokens=request.part_tokens,
            command=command,
            allow_load_errors=request.allow_load_errors,
        )
        course = Course(subject, options)
        if course.parts > 1:
            announce(f"The diff is reviewed in {course.parts:,} parts.")
        if not command:
            announce("There is no test command, which an author review or a fix of code needs to pass. See --verify.")
        run = _tidy(perform_run(_run_request(agent, course), listener, cancel), subject, command)
        review = finished_review(course, run)
    (run.folder / REPORT_FILE).write_text(json.dumps(review.document, indent=2))
    return review


def _fixer_role(choice: str | None) -> tuple[str, ...]:
    """A model alone needs no leading comma."""
    if choice is None:
        return ()
    role = f"{FIXER}={',' * (':' in choice.partition(',')[0])}{choice}"
    try:
        parse_roles([role])
    except TerretError:
        raise TerretError("usage", "--fixer is empty.", "Give MODEL, RUNTIME or RUNTIME,MODEL.") from None
    return (role,)


def _test_command(agent: RunRequest, repository: Repository, reviewed: Run | None) -> str | None:
    if agent.verify is not None:
        return agent.verify.strip() or None
    stored = (reviewed and reviewed.details.get("verify")) or load_settings(repository.main_root).get("verify")
    return str(stored) if stored else None


def _run_request(agent: RunRequest, course: Course) -> RunRequest:
    subject, fixes = course.subject, bool(course.options.rounds)
    what = f"run {subject.run.id}" if subject.run else f"the change since {(subject.base or 'the start')[:12]}"
    # A reviewed run may have worked in another folder than the one from which a script is named.
    model = agent.model and with_whole_path(agent.model, agent.folder)
    return replace(
        agent,
        prompt=f"Review {'and fix ' * fixes}{what}",
        folder=subject.folder,
        model=model,
        harness=Path(__file__).with_name("fix.harness" if fixes else "review.harness"),
        steering=course.steering(),
        max_steps=sys.maxsize,  # the parts and the rounds bound them
        verify="",
        continues=subject.run.id if subject.run else None,
        inherits=False,
        task=_open_task(subject) if fixes else None,
    )


def _open_task(subject: Subject) -> str | None:
    """The fix takes over the reviewed run's task, unless that was closed since."""
    if not (task := subject.run and subject.run.receipt["task"]):
        return None
    with open_tasks(subject.repository) as graph:
        return next((each.id for each in graph.list() if each.id == task), None)


def _tidy(run: Run, subject: Subject, command: str | None) -> Run:
    """`run --continue` goes on with one plain agent. A review that fixed nothing keeps no copy of a run's patch."""
    run.details["verify"] = command
    run.details["harness"], run.details["roles"], run.details["maxSteps"] = None, [], None
    run.details.pop("nextRole", None)
    run.save()
    if subject.run and not any(step["changedFiles"] for step in run.receipt["steps"]) and run.patch.exists():
        with contextlib.suppress(TerretError):
            return discard_run(run.id)
    return run
