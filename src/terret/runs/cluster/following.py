"""Following a run in a cluster to its end: as it goes on, or long afterwards."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypedDict

from terret.base.errors import RefusedError, RunError, TerretError
from terret.runs.cluster.remote import Remote, UnreachableError
from terret.runs.cluster.returning import finish, in_local_terms
from terret.runs.cluster.shapes import fits
from terret.runs.events import RECORDING, Event, EventStream, Listener
from terret.runs.receipt import UNFINISHED, Usage
from terret.runs.record import close_run
from terret.runs.store import Run, ownership, read_run
from terret.runs.watch import POLL_SECONDS, CancelledRunError

RECONNECT_SECONDS = 300
GLANCE_SECONDS = 4
_RETRY_SECONDS = 1
_glanced: dict[str, tuple[float, TerretError | None]] = {}


class _Text(TypedDict):
    text: str


class _Step(_Text):
    name: str


class _Tool(TypedDict):
    id: str
    title: str
    status: str


class _Frame(TypedDict):
    number: int
    event: str
    data: dict[str, Any]


_SHAPES = {"step": _Step, "tool": _Tool, "usage": Usage} | dict.fromkeys(
    ("text", "refusal", "warning", "notice"), _Text
)


def follow(run: Run, remote: Remote, listener: Listener, cancel: threading.Event) -> None:
    """The caller owns the run. If the cluster stays away, the run is left unfinished, with a warning."""
    with open(run.folder / RECORDING, "w") as recording, _passing_on_cancel(run, remote, cancel) as cancelled:
        follower, lost_since = _Follower(run, remote, EventStream(run, recording, listener), listener), None
        while not run.finished:
            heard = follower.heard
            try:
                follower.listen(cancelled)
                lost_since = None
            except TerretError as error:
                if lost_since is None or follower.heard != heard:
                    lost_since = time.monotonic()
                    follower.tell(f"The connection broke off. Run {run.id} goes on, and Terret tries again.")
                patience = GLANCE_SECONDS if cancelled() else RECONNECT_SECONDS
                if not isinstance(error, UnreachableError) or time.monotonic() - lost_since > patience:
                    return _warn_unknown(run, error)
                time.sleep(_RETRY_SECONDS)
    return None


def collect(runs: list[Run]) -> list[Run]:
    """The same runs. Each that has ended in its cluster is fetched first, unless a process here follows it."""
    remotes: dict[tuple[str, str], Remote | TerretError] = {}
    try:
        return [_collected(run, remotes) if run.away else run for run in runs]
    finally:
        for remote in remotes.values():
            if isinstance(remote, Remote):
                remote.close()


def cancel_unfollowed(run: Run) -> Run | None:
    """None if a process here follows the run, as that passes a request to cancel on."""
    with ownership(run) as free:
        if not free:
            return None
        if (run := read_run(run.id)).away:
            with _reach(run) as remote:
                (cancel := threading.Event()).set()
                follow(run, remote, lambda _: None, cancel)
    if run.unheard:
        raise run.unheard
    return run


def abandon_unreachable(run: Run) -> None:
    """So that a run can be discarded even if its cluster is gone for good."""
    with ownership(run) as free:
        if free and (run := read_run(run.id)).away:
            try:
                _reach(run).close()
            except TerretError:
                advice = f"If it still runs, stop it with `kubectl delete agentrun {run.details['cluster']['name']}`."
                run.fail(RunError("integration", "It was discarded while its cluster could not be reached.", advice))
                close_run(run, "Failed")


def _collected(run: Run, remotes: dict[tuple[str, str], Remote | TerretError]) -> Run:
    place = run.details["cluster"]
    when, problem = _glanced.get(run.id, (-math.inf, None))
    if time.monotonic() - when < _RETRY_SECONDS:  # the studio asks all the time
        if problem:
            _warn_unknown(run, problem)
        return run
    problem = None
    with ownership(run) as free:
        if not free or not (run := read_run(run.id)).away:
            return run
        key = place["server"], place["namespace"]
        try:
            if isinstance(remote := remotes.get(key) or remotes.setdefault(key, _reach(run)), TerretError):
                raise remote
            state = remote.ask("GET", f"/agentruns/{place['name']}")
            if state != {"known": True, "ended": False}:
                with open(run.folder / RECORDING, "w") as recording:
                    events = EventStream(run, recording, lambda _: None)
                    _Follower(run, remote, events, lambda _: None).listen(lambda: False, wait=False)
        except TerretError as error:
            if isinstance(error, UnreachableError) or key not in remotes:
                remotes[key] = error
            _warn_unknown(run, problem := error)
        _glanced[run.id] = time.monotonic(), problem
    return run


def _reach(run: Run) -> Remote:
    """In a thread, since a name server or a kubeconfig's sign-in program can take any time."""
    outcome: list[Remote | TerretError] = []

    def attempt() -> None:
        try:
            outcome.append(Remote(place=run.details["cluster"]).connected())
        except TerretError as error:
            outcome.append(error)

    with contextlib.suppress(ImportError):  # the attempt then says what to install
        import lightkube  # noqa: F401  # so that its import does not count against the cluster

    (thread := threading.Thread(target=attempt, daemon=True)).start()
    thread.join(GLANCE_SECONDS)
    if isinstance(found := outcome[0] if outcome else UnreachableError("it timed out."), TerretError):
        raise found
    return found


def _warn_unknown(run: Run, error: TerretError) -> None:
    run.unheard = RefusedError(error.code, f"Run {run.id} cannot be fetched now. {error.message}", error.next)
    run.warn(f"It may still be going in the cluster, or have ended. {error.message} {error.next}")


@contextlib.contextmanager
def _passing_on_cancel(run: Run, remote: Remote, cancel: threading.Event) -> Iterator[Callable[[], bool]]:
    done, request, name = threading.Event(), run.cancel_request, run.details["cluster"]["name"]

    def cancelled() -> bool:
        return cancel.is_set() or request.exists()

    def watch() -> None:
        while not done.wait(POLL_SECONDS):
            if cancelled():
                with contextlib.suppress(TerretError, RuntimeError):  # the latter if the connection has been closed
                    remote.ask("POST", f"/agentruns/{name}/cancel")
                done.wait(_RETRY_SECONDS)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield cancelled
    finally:
        done.set()


class _Follower:
    def __init__(self, run: Run, remote: Remote, events: EventStream, listener: Listener) -> None:
        self._run, self._remote, self._events, self._listener = run, remote, events, listener
        self._name = run.details["cluster"]["name"]
        self._after = self._strangers = self.heard = 0
        self._told = self._their_id = ""

    def tell(self, text: str) -> None:
        if text != self._told:
            self._told = text
            self._listener(Event("step", {"name": "cluster", "text": text}))

    def listen(self, cancelled: Callable[[], bool], wait: bool = True) -> None:
        """For as long as one stream lasts. It takes up after the last event that was heard."""
        query = {"after": self._after, "wait": int(wait), "run": self._their_id}
        for frame in self._remote.stream("GET", f"/agentruns/{self._name}/events", params=query):
            self.heard += 1
            if "ending" in frame:
                return finish(self._run, self._remote, frame["ending"])
            if "unknown" in frame:
                tried = self._their_id
                self._ask_the_api_server(cancelled())
                return None if self._their_id == tried else self.listen(cancelled, wait)
            if isinstance(frame.get("waiting"), str):
                self.tell(frame["waiting"])
            elif fits(frame, _Frame) and frame["number"] > self._after:
                self._after = frame["number"]
                if fits(frame["data"], _SHAPES.get(frame["event"], Any)):
                    self._events.emit(frame["event"], in_local_terms(self._run, frame["data"]))
        if wait:
            raise UnreachableError("its stream ended early.")
        return None

    def _ask_the_api_server(self, cancelled: bool) -> None:
        """The gateway does not have the AgentRun: not yet, or no longer, or never, as it was invalid."""
        path = f"{self._remote.resources('agentruns')}/{self._name}"
        try:
            status = self._remote.kubernetes("GET", path).get("status") or {}
            if cancelled and status.get("phase", "Pending") == "Pending":
                self._remote.kubernetes("DELETE", path)
        except RefusedError as error:
            if error.code != "not-found":
                raise
            message = f"AgentRun {self._name} was deleted, or never reached the cluster."
            self._run.fail(CancelledRunError() if cancelled else RunError("startup", message, "Start again."))
            return close_run(self._run, "Cancelled" if cancelled else "Failed")
        if status.get("runId") and not self._their_id:
            self._their_id = str(status["runId"])
            return None
        if status.get("phase", "Pending") not in UNFINISHED:
            message = f"AgentRun {self._name} has ended, but the cluster no longer has its run."
            lost = {"category": "integration", "message": message, "next": "Read `kubectl describe agentrun`."}
            phase = "Cancelled" if status["phase"] == "Cancelled" else "Failed"
            return finish(self._run, self._remote, {"phase": phase, "failure": status.get("failure") or lost})
        self._strangers += 1
        if self._strangers > 5 and not cancelled:
            self.tell(
                f"AgentRun {self._name} waits for the controller. See `kubectl get deployment terret-controller`."
            )
        return None
