"""One step of a workflow: prepare, execute and record, as for any run, and then its typed result."""

import contextlib
import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from terret.backends.patch import HEADER, header_path
from terret.backends.surroundings import Surroundings
from terret.base.errors import RunError, TerretError
from terret.base.fences import fence
from terret.gateway.evidence import Budget
from terret.runs.briefing import count_briefing
from terret.runs.events import EventStream
from terret.runs.execution import Execution, Executor
from terret.runs.prepare import Preparation, prepare
from terret.runs.receipt import timestamp
from terret.runs.record import take_patch
from terret.runs.redaction import redact
from terret.runs.steering import Progress, Result
from terret.runs.store import Run, read_run
from terret.runs.watch import CancelledRunError, Watch
from terret.runs.workflows import prompts
from terret.runs.workflows.casting import Part
from terret.runs.workflows.results import InvalidResultError, ResultForm
from terret.runs.workflows.steps import StepRun, started
from terret.runtimes.registered import ACP

_SUMMARY_CHARACTERS = 200


@dataclass
class _Asking:
    """Asks once more for a result that is invalid."""

    form: ResultForm
    events: EventStream
    converses: bool
    """The runtime takes a further prompt."""
    asked_again: bool
    place: Surroundings = field(init=False)

    def follow_up(self, _step: Run, answer: str) -> str | None:
        try:
            if self.converses and not self.asked_again:
                self.form.read(answer, self.place)
        except InvalidResultError as problem:
            self.asked_again = True
            self.events.step("result", f"Asking again for the result. {problem}")
            return self.form.correction(str(problem))
        return None


class Stepper:
    def __init__(self, progress: Progress, events: EventStream, watch: Watch, executor: Executor) -> None:
        self._progress = progress
        self._run = progress.run
        self._earlier_results = _results_before(progress)
        self._keys = progress.run.secrets
        self._events = events
        self._watch = watch
        self._executor = executor

    def take(
        self, part: Part, shown: prompts.Shown, note: str, problem: str | None
    ) -> tuple[Surroundings, Result | None, str | None]:
        """Works on the run's copy, and leaves the work in its patch.

        Returns the result, or else what was wrong with it if the role could not be asked again. Pass that as `problem`.
        """
        budget, step = _left_of(part.resolution.budget, self._run), self._new_step(part)
        form, converses = ResultForm(part.role.outcomes, part.brief), part.resolution.runtime.entry.contract == ACP
        asking = _Asking(form, self._events, converses, asked_again=bool(problem))
        resolution = replace(part.resolution, budget=budget)
        plan = replace(part.plan, request=replace(part.plan.request, follow_up=asking.follow_up))
        try:
            ready = prepare(step, plan, resolution)
            asking.place = ready.surroundings
            self._announce(step, part, ready)
            ending = form.correction(problem) if problem else form.request()
            prompt = "\n\n".join(filter(None, [*self._brief(step, part, ready, shown, note), ending]))
            prompt = redact(prompt, self._run.secrets)  # a result may hold a secret that only its own step was lent
            plan = replace(plan, request=replace(plan.request, prompt=prompt, context=False))
            problem = self._execute(step, Execution(step, plan, resolution, ready, self._events, self._watch), asking)
        except CancelledRunError:
            raise
        except RunError as error:
            step.fail(error)
            message = f"Step {step.number}, {step.role}: {error.message}"
            if budget != part.resolution.budget and error.message.startswith("The budget"):
                message += " That is what the earlier steps had left."
            raise RunError(error.category, message, error.next, error.detail) from None
        finally:
            self._close(step, part)
        return ready.surroundings, step.result, problem

    def _new_step(self, part: Part) -> StepRun:
        run, number = self._run, len(self._run.receipt["steps"]) + 1
        receipt, details = copy.deepcopy(part.receipt), copy.deepcopy(run.details)
        receipt["startedAt"] = timestamp()
        if number == 1:  # what later roles' servers reached as they were tried
            receipt["egress"] = copy.deepcopy(run.receipt["egress"])
        step = StepRun(receipt, details, run.project, self._keys, whole=run, role=part.role.name, number=number)
        step.folder.mkdir(parents=True)
        step.save()
        return step

    def _announce(self, step: StepRun, part: Part, ready: Preparation) -> None:
        where = part.resolution.summary + ", read-only" * ready.permissions.read_only
        self._events.step("role", f"Step {step.number}, {step.role}: {where}")

    def _brief(self, step: StepRun, part: Part, ready: Preparation, shown: prompts.Shown, note: str) -> list[str]:
        brief = part.brief
        results = [*self._earlier_results, *self._progress.results] if brief.shows_results else []
        name = prompts.context_name(step.role, brief, ready.permissions.read_only, step.patch.stat().st_size > 0)
        wanted = name and part.plan.request.context
        return [
            prompts.role_text(step.role, brief),
            brief.task(self._progress) if brief.task else prompts.task_text(self._run),
            prompts.context_text(step, part.plan, name, results, ready.hidden, self._watch) if wanted else "",
            prompts.results_text(results),
            prompts.change_text(step, shown) if brief.shows_change else "",
            note and fence(note, "a note on why it is your turn"),
        ]

    def _execute(self, step: StepRun, execution: Execution, asking: _Asking) -> str | None:
        """Sets the step's result, or returns what is wrong with it if the role has yet to be asked again."""
        run, before = self._run, _sections(step.patch)
        if self._watch.cancelled():
            raise CancelledRunError
        run.details["mountPoints"] = step.details["mountPoints"]
        if not execution.ready.permissions.read_only:  # even with no sandbox, what a reader writes is never taken
            run.receipt["verification"] = None
            run.save()
            run.patch.unlink()
        try:
            self._executor(execution)
            step.result = asking.form.read(step.receipt["result"], asking.place)
        except InvalidResultError as problem:
            error = RunError("contract", f"It gave no valid result. {problem}", "Go on with `terret run --continue`.")
            run.receipt["result"] = step.receipt["result"]
            if asking.asked_again:
                raise error from None
            step.fail(error)
            return str(problem)
        finally:
            take_patch(run, execution.resolution.backend)
            step.receipt["changedFiles"] = _changed_since(before, step.patch)
        return None

    def _close(self, step: StepRun, part: Part) -> None:
        receipt = step.receipt
        receipt["phase"] = "Failed" if receipt["failure"] else "Succeeded" if step.result else receipt["phase"]
        receipt["finishedAt"] = timestamp()
        if step.result:
            self._run.receipt["result"] = step.result["summary"]
            summary = " ".join(step.result["summary"].split())[:_SUMMARY_CHARACTERS]
            self._events.step("result", f"{step.role}.{step.result['status']}: {summary}")
        step.save()
        if step.briefing:
            count_briefing(step, part.plan.repository, step.briefing)


def _results_before(progress: Progress) -> list[tuple[str, Result]]:
    """Those of the runs that this one continues, as far as they are still stored."""
    results: list[tuple[str, Result]] = []
    with contextlib.suppress(TerretError):
        while earlier := progress.run.receipt["continues"]:
            progress = replace(progress, run=read_run(earlier))
            results[:0] = progress.results
    return results


def _left_of(budget: Budget, run: Run) -> Budget:
    """A budget is for all the steps together."""
    if not (steps := started(run.receipt["steps"])):
        return budget
    usage = run.receipt["usage"]
    tokens = _left(budget.max_tokens, [usage["inputTokens"], usage["outputTokens"]], "--max-tokens")
    costs = [step["usage"]["costUsd"] for step in steps if not step["resolved"]["scripted"]]
    cost = _left(budget.max_cost, costs, "--max-cost")
    return replace(budget, max_cost=cost, max_tokens=None if tokens is None else int(tokens))


def _left(limit: float | None, spent: Sequence[float | None], flag: str) -> float | None:
    if limit is None:
        return None
    if None in spent:
        message = "A step's usage is unknown, so what is left of the budget is too."
        raise RunError("accounting", message, "Use runtimes and providers that are metered, or set no budget.")
    if (left := limit - sum(filter(None, spent))) <= 0:
        raise RunError("budget", "The earlier steps have spent the budget.", f"Raise {flag}.")
    return left


def _sections(patch: Path) -> dict[bytes, bytes]:
    """A digest of each file's part of a patch, by its header."""
    digests: dict[bytes, hashlib._Hash] = {}
    with open(patch, "rb") as file:
        for line in file:
            if line.startswith(HEADER):
                digest = digests.setdefault(line, hashlib.sha256())
            digest.update(line)
    return {header: digest.digest() for header, digest in digests.items()}


def _changed_since(before: dict[bytes, bytes], patch: Path) -> list[str]:
    after = _sections(patch)
    return [header_path(header) for header in sorted(before | after) if before.get(header) != after.get(header)]
