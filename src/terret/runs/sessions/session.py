"""A running session: a thread that takes it through one stretch after another, until it stops or fails."""

import contextlib
import threading
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from terret.base.errors import RefusedError, RunError, TerretError
from terret.base.slow_imports import deferred_validators
from terret.runs.events import Event
from terret.runs.execution import Execution
from terret.runs.launch import launched
from terret.runs.pipeline import perform_run
from terret.runs.request import RunRequest
from terret.runs.sessions.adapter_launch import adapter_launch
from terret.runs.sessions.budget import Allowance
from terret.runs.sessions.feed import Feed
from terret.runs.sessions.inbox import Activity, Inbox, State, failure_json
from terret.runs.sessions.stored import current_stretch, drop_stretches, held, is_held
from terret.runs.sessions.transcript import read_transcript
from terret.runs.store import Run

if TYPE_CHECKING:
    from terret.runs.sessions.stretch import Stretch


class Session:
    """`request` names the session. `on_change` is called on its thread: at once for a state, later for activity."""

    def __init__(
        self,
        request: RunRequest,
        idle_seconds: float | None,
        activity: Activity,
        on_change: Callable[["Session"], None],
    ) -> None:
        assert request.session
        self.name = request.session
        self.request = request
        self.idle_seconds = idle_seconds
        self.inbox = Inbox(self.name, activity)
        self.state: State = "Starting"
        self.failure: TerretError | None = None
        self.crash = ""
        """Where Terret itself failed, without the error's text, which may quote a message."""
        self.run: Run | None = None
        """The latest stretch."""
        self.stopped_itself = False
        """It was idle, or `terret runs cancel` ended it."""
        self._on_change = on_change
        self._reported = activity
        self._stop = threading.Event()
        self.renewing = False
        self._hold = contextlib.ExitStack()
        self._thread = threading.Thread(target=self._live, name=f"session {self.name}", daemon=True)

    @property
    def ended(self) -> bool:
        return self.state in ("Stopped", "Failed")

    def report_to(self, feed: Feed) -> None:
        self.inbox.record = lambda turn, event: feed.record(turn, event, self.run.secrets if self.run else ())
        self.inbox.parts_of = lambda turn: feed.parts_of(turn, self.run.secrets if self.run else ())
        self.inbox.watch(lambda event: feed.announce(event) if event.kind == "state" else None)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Cancels every turn. The session has ended once its work is stored."""
        self._stop.set()
        self.inbox.close()

    def join(self) -> None:
        self._thread.join()

    def renew(self, request: RunRequest) -> None:
        """Goes through admission again, with this request, before the next turn."""
        self.request, self.renewing = request, True
        self.inbox.wake()

    def should_pause(self) -> bool:
        """Asked between turns. It lets the stretch end, for the next one or for good."""
        if self.idle_seconds is not None:
            self.inbox.close_if_idle(self.idle_seconds)
        return self.inbox.closed or self.renewing or is_held(self.name)

    def connected(self, run: Run) -> None:
        """From here on, this stretch is what the session is."""
        run.details["connected"] = True
        run.details["earlierPrompts"], run.details["includes"] = [], []
        run.save()
        drop_stretches(self.name, keep=run)
        self._hold.close()
        self.inbox.mark_used()
        self._enter("Connected")

    def report(self) -> None:
        if self.inbox.activity != self._reported:
            self._reported = self.inbox.activity
            self._on_change(self)

    def _enter(self, state: State) -> None:
        self.state = state
        try:
            self._on_change(self)
        finally:
            self.inbox.announce(Event("state", {"state": state, "failure": failure_json(self.failure)}))

    def _live(self) -> None:
        try:
            self._enter("Starting")
            while self._stretch():
                self._enter("Starting")
        except TerretError as error:
            self.failure = error
        except Exception as error:
            advice = "Check the disk. If it is fine, please report this bug."
            self.failure = RunError("integration", f"Terret itself failed: {type(error).__name__}.", advice)
            self.crash = "".join(["\n", *traceback.format_tb(error.__traceback__)])
        finally:
            self.stopped_itself = not self._stop.is_set() and not self.failure
            self.inbox.finish("failed" if self.failure else "cancelled", "", self.failure)
            self.inbox.close(self.failure)
            try:
                self._wind_up()
            finally:
                self._enter("Failed" if self.failure else "Stopped")

    def _wind_up(self) -> None:
        """Removes what the stretches leave behind."""

    def _supplied(self, request: RunRequest) -> contextlib.AbstractContextManager[RunRequest]:
        """The request with all that one stretch needs."""
        return contextlib.nullcontext(request)

    def _stretch_type(self) -> "type[Stretch]":
        from terret.runs.sessions.stretch import Stretch

        return Stretch

    def _stretch(self) -> bool:
        """Returns whether another one follows."""
        turns_before = self.inbox.activity.requests
        while is_held(self.name):
            if self._stop.wait(0.05):
                return False
        with self._hold:
            self._hold.enter_context(held(self.name))
            earlier = current_stretch(self.name)
            drop_stretches(self.name, keep=earlier)
            kept = earlier.id if earlier and earlier.receipt["patch"]["state"] != "discarded" else None
            self.renewing, self.run = False, None
            _refuse_other_folder(self.request, earlier)
            with self._supplied(replace(self.request, continues=kept)) as request:
                run = self.run = perform_run(request, self._pass_on, self._stop, lambda e: self._execute(e, earlier))
        if self.inbox.closed or run.receipt["phase"] == "Cancelled":
            return False
        # A runtime that broke during a conversation gets a new start. One that breaks unasked would do so for ever.
        if (failure := run.receipt["failure"]) and self.inbox.activity.requests == turns_before:
            raise RunError(failure["category"], failure["message"], failure["next"], failure.get("detail"))
        return True

    def _pass_on(self, event: Event) -> None:
        if event.kind != "step":
            self.inbox.publish(event)

    def _execute(self, execution: Execution, earlier: Run | None) -> None:
        self.run = execution.run
        # With its transcript, a conversation that is forgotten loses what it has spent.
        spent = earlier.details.get("spent", (0, 0.0)) if earlier and read_transcript(self.name) else (0, 0.0)
        self.run.details["spent"] = spent
        allowance = Allowance(execution.resolution.budget, *spent)
        execution = replace(execution, resolution=replace(execution.resolution, budget=allowance.left))
        with launched(execution, partial(adapter_launch, execution)) as agent:
            with deferred_validators():
                stretch_type = self._stretch_type()
            stretch = stretch_type(self, execution, agent, earlier, allowance)
            stretch.hold()
        if failure := stretch.failure(agent.last_lines):
            raise failure


def _refuse_other_folder(request: RunRequest, earlier: Run | None) -> None:
    """A deleted session of the same name may have left changes."""
    if (
        earlier
        and earlier.receipt["patch"]["state"] == "pending"
        and earlier.details["folder"] != str(request.folder.resolve())
    ):
        name = request.session
        raise RefusedError(
            "unapplied-changes",
            f"An earlier session {name} left changes to {earlier.receipt['repository']}.",
            f"Keep them with `terret runs apply {name}`, or drop them with `terret runs discard {name}`.",
        )
