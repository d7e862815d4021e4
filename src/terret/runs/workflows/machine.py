"""Driving a state machine: one step at a time, each on a fresh copy of the snapshot plus the patch so far."""

import shutil

from terret.backends.surroundings import Surroundings
from terret.backends.workspace import Workspace, restore_copy
from terret.base.errors import RunError
from terret.base.files import remove_tree
from terret.base.git import GitError
from terret.base.wording import counted
from terret.language.revision import Revision
from terret.runs.events import EventStream
from terret.runs.execution import Executor
from terret.runs.plan import Plan
from terret.runs.prepare import open_workspace
from terret.runs.receipt import Verification
from terret.runs.steering import Detour, Progress, Steering
from terret.runs.store import Run
from terret.runs.tasking import claim_task
from terret.runs.verify import verify
from terret.runs.watch import CancelledRunError, Watch
from terret.runs.workflows.casting import Part, cast_roles
from terret.runs.workflows.preflight import try_servers
from terret.runs.workflows.prompts import Shown
from terret.runs.workflows.routes import next_role
from terret.runs.workflows.rules import changed_rules, split_patch
from terret.runs.workflows.stepping import Stepper

DEFAULT_MAX_STEPS = 20


class Machine:
    def __init__(
        self, run: Run, plan: Plan, revision: Revision, events: EventStream, watch: Watch, executor: Executor
    ) -> None:
        """Admits every role, or raises RunError."""
        self._run = run
        self._plan = plan
        self._revision = revision
        self._parts = cast_roles(run, plan, revision)
        self._events = events
        self._watch = watch
        self._progress = Progress(run, self._check)
        self._stepper = Stepper(self._progress, events, watch, executor)
        self._place: Surroundings

    def drive(self) -> Surroundings:
        """Returns at a stop, with the surroundings in which to check the patch. Any other ending raises RunError."""
        run = self._run
        claim_task(run, self._plan.earlier)
        self._events.step("execute", f"Run {run.id}: workflow {self._revision.workflow.name}")
        workspace = self._open()
        with self._watch.one_clock():
            parts = sorted(self._parts.values(), key=lambda part: part.role.name != self._first_role())
            try_servers(run, workspace, parts, self._watch)
            self._follow_routes(workspace)
        del run.details["nextRole"]
        remove_tree(run.scratch / "check")
        return self._place

    def _follow_routes(self, workspace: Workspace) -> None:
        steering = self._plan.request.steering or Steering()
        due = Detour(self._first_role())
        while due.role:
            self._run.details["nextRole"] = due.role
            part = self._parts[due.role]
            self._check_bounds(part)
            outcome = self._outcome(workspace, part, due.note)
            detour = steering.after_step(self._progress) if steering.after_step else None
            due = detour or Detour(next_role(self._revision, due.role, outcome))

    def _open(self) -> Workspace:
        """From here on, the work is in the patch, or else in the copy of the step that is writing."""
        run, earlier = self._run, self._plan.earlier
        workspace = open_workspace(run, self._plan)
        draft = run.scratch / "patch"
        if earlier and earlier.id in run.details.get("includes", []):
            shutil.copyfile(earlier.patch, draft)
        draft.touch()
        draft.rename(run.patch)
        return workspace

    def _first_role(self) -> str | None:
        """A continuation goes on with the role that was due, and starts over if the workflow had come to a stop."""
        if (steering := self._plan.request.steering) and steering.first_role:
            return steering.first_role
        due = self._plan.earlier.details.get("nextRole") if self._plan.earlier else None
        return due if due in self._parts else self._revision.workflow.entry

    def _check_bounds(self, part: Part) -> None:
        name, most = part.role.name, self._plan.request.max_steps or DEFAULT_MAX_STEPS
        if len(self._run.receipt["steps"]) >= most:
            message = f"The workflow did not stop within {counted(most, 'step')}; `{name}` was next."
            raise RunError("budget", message, "Raise --max-steps, or go on with `terret run --continue`.")
        if (rounds := part.brief.max_rounds) is not None and self._progress.rounds(name) >= rounds:
            message = f"The workflow did not stop within {counted(rounds, 'round')} of `{name}`."
            raise RunError("budget", message, "Allow more rounds, or finish the work by hand.")

    def _outcome(self, workspace: Workspace, part: Part, note: str) -> str:
        """A runtime that takes only one prompt is asked again for an invalid result by a step of its own."""
        problem = None
        while True:
            if self._watch.cancelled():
                raise CancelledRunError
            shown = self._renew_copy(workspace, part)
            self._place, result, problem = self._stepper.take(part, shown, note, problem)
            if result:
                return str(result["status"])
            self._check_bounds(part)

    def _renew_copy(self, workspace: Workspace, part: Part) -> Shown:
        """Nothing of a step but its patch reaches the next: not its .git, its home or the files that git ignores."""
        run = self._run
        shown, rules = Shown(run.patch), changed_rules(run.patch)
        if rules and not part.keeps_rules:
            run.warn(f"A step changed rules or skills that later steps may have loaded: {', '.join(rules[:10])}")
            rules = []
        if not run.receipt["steps"] and not rules:
            return shown
        remove_tree(run.scratch)
        if rules:
            run.scratch.mkdir()
            shown = Shown(run.scratch / "made.diff", unmade := run.scratch / "unmade.diff")
            split_patch(run.patch, set(rules), unmade, shown.made)
        try:
            restore_copy(workspace, run.agent_copy, shown.made)
        except GitError as error:
            message = f"The patch so far does not rebuild the files for the next step: {error.detail[:500]}"
            raise RunError("integration", message, f"Read it with `terret runs diff {run.id}`.") from None
        return shown

    def _check(self, command: str) -> Verification:
        run = self._run
        run.receipt["verification"] = None
        remove_tree(run.scratch / "check")
        try:
            verify(run, command, self._place, self._events, self._watch)
        except RunError as error:
            if error.category != "verification" or not run.receipt["verification"]:
                raise
        assert run.receipt["verification"]
        return run.receipt["verification"]
