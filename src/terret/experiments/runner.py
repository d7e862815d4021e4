"""Running a design's trials in pairs: in seeded order, side by side, under a ceiling, and resumably."""

import contextlib
import random
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from terret.base.digests import digest_json
from terret.base.errors import RefusedError, TerretError
from terret.base.locks import take_lock
from terret.base.records import read_record, write_record
from terret.base.state import ignore_itself
from terret.experiments.decision import MAX_COST_RATIO
from terret.experiments.formats import DEFAULT_PAIRS
from terret.experiments.grading import Stopped
from terret.experiments.guidance import installed_skills
from terret.experiments.sent_trials import OutOfReach, sent_trial
from terret.experiments.tasks import Limits, Task, Variant
from terret.experiments.throwaway import remove_abandoned
from terret.experiments.trial import RECORD, CeilingReached, Trial, read_trial, run_trial, spent_in
from terret.gateway.evidence import Budget
from terret.language.delivery import load_skill_deliveries

SIDES = ("baseline", "candidate")
DESIGN, LOCK = "design.json", ".lock"
_VERSION = 1
_DRIFT = "skill-drift"
_MAX_ERRORS_IN_A_ROW = 6
_INTERRUPTED = "It was interrupted."
_CEILING_REACHED = "The ceiling on spending was reached."
_WHY_STOPPED = {CeilingReached: _CEILING_REACHED, OutOfReach: "The cluster could not be reached."}


@dataclass(frozen=True)
class Design:
    tasks: tuple[Task, ...]
    baseline: Variant
    candidate: Variant
    pairs: int = DEFAULT_PAIRS
    seed: int = 0
    limits: Limits = field(default_factory=Limits)
    max_cost_ratio: float = MAX_COST_RATIO
    warnings: tuple[str, ...] = ()
    on_cluster: bool = False

    @property
    def variants(self) -> dict[str, Variant]:
        return {"baseline": self.baseline, "candidate": self.candidate}

    @property
    def roots(self) -> set[Path]:
        return {task.root for task in self.tasks}

    def identity(self) -> dict[str, object]:
        """All that a resumed comparison must share with its first part."""
        return {
            "tasks": digest_json([task.identity() for task in self.tasks]),
            **{side: digest_json(variant.identity()) for side, variant in self.variants.items()},
            "installedSkills": digest_json(installed_skills(self.roots)),
            "pairs": self.pairs,
            "seed": self.seed,
            "limits": digest_json(asdict(self.limits)),
            **({"backend": "kubernetes"} if self.on_cluster else {}),
        }


@dataclass
class Pair:
    number: int
    task: Task
    order: list[str]
    baseline: Trial | None = None
    candidate: Trial | None = None
    """None until it has run."""

    def trial(self, side: str) -> Trial | None:
        return self.baseline if side == "baseline" else self.candidate

    def folder(self, side: str) -> Path:
        return Path("trials", f"{self.number:03}-{side}")


@dataclass
class Results:
    pairs: list[Pair]
    stopped: str | None = None
    """Why trials are left."""
    cost_usd: float = 0
    tokens: int = 0
    """With the cost: all that is known to be spent, on attempts that did not count too."""
    retried: dict[str, int] = field(default_factory=dict)
    """For each side, the infrastructure errors that a resume ran again."""


def plan_pairs(design: Design) -> list[Pair]:
    """Every task has its turn before any has another."""
    generator = random.Random(design.seed)
    tasks: list[Task] = []
    while len(tasks) < design.pairs:
        # Of the generator's methods, only `random` is promised to stay the same in later Pythons.
        tasks += sorted(design.tasks, key=lambda _: generator.random())
    return [
        Pair(number, task, sorted(SIDES, key=lambda _: generator.random()))
        for number, task in enumerate(tasks[: design.pairs], 1)
    ]


def run_pairs(
    design: Design,
    out: Path,
    cancel: threading.Event,
    report: Callable[[str], None],
    jobs: int,
    ceiling: Budget,
) -> Results:
    """Runs the trials that `out` has no grade for. `report` gets a line for each, on the calling thread."""
    with _claimed(out, design):
        remove_abandoned()
        return _Runner(design, out, cancel, report, jobs, ceiling).run()


@contextlib.contextmanager
def _claimed(out: Path, design: Design) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    if not (out / LOCK).exists() and not (out / DESIGN).exists() and any(out.iterdir()):
        raise TerretError("folder-in-use", f"{out} holds other files.", "Give --out a new or empty folder.")
    with open(out / LOCK, "a") as lock:
        if not take_lock(lock):
            raise RefusedError("still-running", f"A comparison is running in {out}.", "Wait for it.")
        stored, identity = read_record(out / DESIGN, _VERSION), design.identity()
        if not stored:
            ignore_itself(out)
            write_record(out / DESIGN, _VERSION, identity)
        elif changed := [key for key in identity | {"backend": None} if stored.get(key) != identity.get(key)]:
            message = f"{out} holds a comparison of another design. What changed: {', '.join(changed)}."
            raise TerretError("design-changed", message, "Undo that to resume it, or give --out another folder.")
        yield


class _Runner:
    def __init__(
        self,
        design: Design,
        out: Path,
        cancel: threading.Event,
        report: Callable[[str], None],
        jobs: int,
        ceiling: Budget,
    ) -> None:
        self._design, self._out, self._cancel, self._report = design, out, cancel, report
        self._jobs, self._ceiling = jobs, ceiling
        self._results = Results(plan_pairs(design))
        self._waiting: deque[tuple[Pair, str]] = deque()
        self._running: dict[Future[Trial], tuple[Pair, str, Limits]] = {}
        self._spent: dict[Path, tuple[float, int]] = {}
        self._done = self._errors_in_a_row = 0
        self._installed = installed_skills(design.roots)

    def run(self) -> Results:
        self._resume()
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                while self._start_more(pool):
                    for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                        self._collect(future)
            except BaseException:
                self._cancel.set()
                raise
        results = self._results
        if all(pair.baseline and pair.candidate for pair in results.pairs):
            results.stopped = None
        results.retried = {side: sum(self._retries(pair.folder(side)) for pair in results.pairs) for side in SIDES}
        return results

    def _resume(self) -> None:
        """Errors are tried again last, so that those which always recur cannot keep the rest from running."""
        errors = []
        for pair in self._results.pairs:
            for side in pair.order:
                self._count_spending(pair.folder(side))
                trial = read_trial(self._out / pair.folder(side))
                setattr(pair, side, trial)
                if trial is None:
                    self._waiting.append((pair, side))
                elif trial.score is None:
                    errors.append((pair, side))
                else:
                    self._done += 1
        self._waiting += errors
        self._waiting = deque(sorted(self._waiting, key=lambda each: self._in_flight(*each) is None))
        if self._done:
            self._report(f"Resuming: {self._done} of {2 * self._design.pairs} trials are done.")

    def _start_more(self, pool: ThreadPoolExecutor) -> bool:
        """Returns whether any trial is running."""
        while self._waiting and len(self._running) < self._jobs and not self._results.stopped:
            if self._cancel.is_set():
                self._results.stopped = _INTERRUPTED
            elif (limits := self._in_flight(*self._waiting[0]) or self._share()) is None:
                self._results.stopped = _CEILING_REACHED
            else:
                pair, side = self._waiting.popleft()
                setattr(pair, side, None)
                self._running[pool.submit(self._attempt, pair, side, limits)] = pair, side, limits
        return bool(self._running)

    def _in_flight(self, pair: Pair, side: str) -> Limits | None:
        """Those of a trial that went on in the cluster while Terret was away. It has its place and its share still."""
        sent = sent_trial(self._out / pair.folder(side)) if self._design.on_cluster else None
        return replace(self._design.limits, max_cost=sent.max_cost, max_tokens=sent.max_tokens) if sent else None

    def _attempt(self, pair: Pair, side: str, limits: Limits) -> Trial:
        folder = self._out / pair.folder(side)
        if (folder / RECORD).exists():
            (folder / RECORD).rename(folder / f"error-{self._retries(pair.folder(side)) + 1}.json")
        try:
            variant = self._design.variants[side]
            return run_trial(pair.task, variant, folder, self._cancel, limits, self._design.on_cluster)
        finally:
            if drift := self._drift():
                (folder / RECORD).unlink(missing_ok=True)
                advice = "Restore it and resume, or compare afresh in another --out folder."
                raise RefusedError(_DRIFT, f"The comparison stopped. {drift}", advice)

    def _retries(self, folder: Path) -> int:
        return len(list((self._out / folder).glob("error-*.json")))

    def _share(self) -> Limits | None:
        """Divides what is neither spent nor promised among the free places, so no overlap can pass the ceiling."""
        limits, ceiling, results = self._design.limits, self._ceiling, self._results
        promised = [limits for *_, limits in self._running.values()]
        places = min(self._jobs - len(promised), len(self._waiting))
        if ceiling.max_cost is not None:
            cost = ceiling.max_cost - results.cost_usd - sum(each.max_cost or 0 for each in promised)
            limits = replace(limits, max_cost=cost / places)
        if ceiling.max_tokens is not None:
            tokens = ceiling.max_tokens - results.tokens - sum(each.max_tokens or 0 for each in promised)
            limits = replace(limits, max_tokens=tokens // places)
        return None if limits.exhausted else limits

    def _collect(self, future: Future[Trial]) -> None:
        pair, side, _ = self._running.pop(future)
        results = self._results
        self._count_spending(pair.folder(side))
        try:
            trial = future.result()
        except Stopped as stop:
            results.stopped = results.stopped or _WHY_STOPPED.get(type(stop), _INTERRUPTED)
            return
        except (TerretError, OSError) as error:
            if isinstance(error, TerretError) and error.code == _DRIFT:
                raise
            if self._cancel.is_set():  # Ctrl-C also reaches git
                results.stopped = results.stopped or _INTERRUPTED
                return
            trial = Trial(score=None, error=f"startup: {error}")
        setattr(pair, side, trial)
        self._done += 1
        self._report(f"[{self._done}/{2 * self._design.pairs}] pair {pair.number} {side}, {_progress(pair, trial)}")
        self._errors_in_a_row = self._errors_in_a_row + 1 if trial.score is None else 0
        if self._errors_in_a_row >= _MAX_ERRORS_IN_A_ROW:
            results.stopped = results.stopped or f"{_MAX_ERRORS_IN_A_ROW} trials in a row could not be graded."

    def _count_spending(self, folder: Path) -> None:
        cost, tokens = spent_in(self._out / folder)
        counted_cost, counted_tokens = self._spent.get(folder, (0, 0))
        self._spent[folder] = cost, tokens
        self._results.cost_usd += cost - counted_cost
        self._results.tokens += tokens - counted_tokens

    def _drift(self) -> str | None:
        try:
            for variant in self._design.variants.values():
                if variant.revision and variant.harness:
                    load_skill_deliveries(variant.revision, variant.harness.parent)
            changed = set(installed_skills(self._design.roots)) ^ set(self._installed)
        except TerretError as error:
            return error.message
        return f"The installed skill `{min(changed)[0]}` has changed." if changed else None


def _progress(pair: Pair, trial: Trial) -> str:
    outcome = f"{trial.score:g}" if trial.score is not None else "not graded"
    cost = "" if trial.cost_usd is None else f", ${trial.cost_usd:.3f}"
    remark = (trial.error or trial.note).partition("\n")[0][:200]
    return f"{pair.task.id}: {outcome} ({trial.seconds:.0f} s{cost}) {remark}".rstrip()
