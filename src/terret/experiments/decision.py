"""From paired scores to a verdict, by an exact one-sided sign-flip test."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from statistics import fmean
from typing import Literal

from terret.base.errors import TerretError

Status = Literal["accept", "reject", "need_more_work", "insufficient_evidence", "infrastructure_error"]
Scores = Sequence[float | None]

ALPHA = 0.05
FEWEST_UNITS = 5
"""Four wins out of four happen by chance 6.25% of the time."""
MAX_ERROR_SHARE = 0.2
MAX_COST_RATIO = 1.25
WORTHWHILE_GAIN = 10.0
_Z_95, _Z_80 = 1.6449, 0.8416
_T_95 = (6.314, 2.920, 2.353, 2.132)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    status: Status
    reason: str
    pairs: int
    """Those in which both trials were graded."""
    clusters: int
    """The independent units among them, which the test counts."""
    wins: int
    losses: int
    ties: int
    infrastructure_errors: int
    p_value: float | None = None
    effect: float | None = None
    """The candidate's mean gain, in points."""
    interval: tuple[float, float] | None = None
    """An approximate 90% interval for the effect."""
    more_pairs: int | None = None
    """For `insufficient_evidence`: about how many more would decide four times in five."""


def decide(
    baseline: Scores,
    candidate: Scores,
    *,
    clusters: Sequence[Hashable] | None = None,
    cost_ratio: float | None = None,
    max_cost_ratio: float = MAX_COST_RATIO,
) -> Verdict:
    """Judges paired scores from 0 to 100. None is an infrastructure error, whose pair is left out.

    Pairs with the same label in `clusters` count as one. `cost_ratio` is the candidate's cost over the baseline's.
    """
    _check(baseline, candidate, clusters)
    verdict = _weigh(baseline, candidate, clusters)
    if doubt := _doubt(verdict, baseline, candidate, clusters):
        return replace(verdict, status="infrastructure_error", reason=doubt, more_pairs=None)
    if verdict.status == "accept" and cost_ratio is not None and cost_ratio > max_cost_ratio:
        reason = f"{verdict.reason} But it costs {cost_ratio:.2f} times as much, and the limit is {max_cost_ratio:g}."
        return replace(verdict, status="need_more_work", reason=reason)
    return verdict


def _doubt(verdict: Verdict, baseline: Scores, candidate: Scores, clusters: Sequence[Hashable] | None) -> str | None:
    """A variant may cause its own errors, say by overflowing the context, and must not win by their being left out."""
    errors, trials = verdict.infrastructure_errors, 2 * len(baseline)
    if errors > MAX_ERROR_SHARE * trials:
        return f"{errors} of {trials} trials could not be graded, which is over {MAX_ERROR_SHARE:.0%}."
    if verdict.status not in ("accept", "reject"):
        return None
    accepted = verdict.status == "accept"
    name, loser, winner = ("candidate", baseline, candidate) if accepted else ("baseline", candidate, baseline)
    missing, others = (sum(score is None for score in side) for side in (winner, loser))
    if missing <= others or _weigh(loser, [score or 0 for score in winner], clusters).status == "accept":
        return None
    return f"The lead of the {name} depends on its trials that could not be graded: {missing}, against {others}."


def _weigh(baseline: Scores, candidate: Scores, clusters: Sequence[Hashable] | None) -> Verdict:
    groups: dict[Hashable, list[float]] = defaultdict(list)
    for label, before, after in zip(
        range(len(baseline)) if clusters is None else clusters, baseline, candidate, strict=True
    ):
        if before is not None and after is not None:
            groups[label].append(float(after) - float(before))
    gains = [round(fmean(group), 9) for group in groups.values()]
    verdict = Verdict(
        status="insufficient_evidence",
        reason="No pair was graded.",
        pairs=sum(map(len, groups.values())),
        clusters=len(gains),
        wins=sum(gain > 0 for gain in gains),
        losses=sum(gain < 0 for gain in gains),
        ties=gains.count(0),
        infrastructure_errors=sum(score is None for score in (*baseline, *candidate)),
        more_pairs=FEWEST_UNITS,
    )
    return _judge(verdict, gains, "pairs" if clusters is None else "tasks") if gains else verdict


def _judge(counted: Verdict, gains: list[float], units: str) -> Verdict:
    better, worse = _tail_chances(gains)
    effect, interval = fmean(gains), _interval(gains)
    # Rounding up hundreds of tiny gains could otherwise outweigh a large loss.
    better, worse = better if effect > 0 else max(better, 0.5), worse if effect < 0 else max(worse, 0.5)
    verdict = replace(counted, p_value=better, effect=effect, interval=interval, more_pairs=None)
    if better <= ALPHA:
        return replace(verdict, status="accept", reason=f"The candidate is better (p = {better:.2g}).")
    if worse <= ALPHA:
        return replace(verdict, status="reject", reason=f"The candidate is worse (p = {worse:.2g}).")
    if len(gains) < FEWEST_UNITS:
        reason = f"It takes at least {FEWEST_UNITS} {units} to decide anything, and this has {len(gains)}."
    elif interval[1] < WORTHWHILE_GAIN and effect <= 0:
        reason = f"The candidate showed no gain, and one of {WORTHWHILE_GAIN:g} points or more is unlikely."
        return replace(verdict, status="need_more_work", reason=reason)
    else:
        reason = f"Chance could explain the difference (p = {better:.2g})."
    more = max(1, _units_needed(gains) - len(gains))
    return replace(verdict, reason=reason, more_pairs=math.ceil(more * verdict.pairs / len(gains)))


def _tail_chances(gains: list[float]) -> tuple[float, float]:
    """How often tossing a coin for each gain's sign gives a total as high as this one, and as low.

    Sizes are rounded to whole steps so that all totals can be counted. That ignores the signs, so the test stays exact.
    """
    if not (gains := [gain for gain in gains if gain]):
        return 1.0, 1.0
    steps = max(1, min(100, 20_000_000 // len(gains) ** 2))
    largest = max(map(abs, gains))
    scale = 1 if largest <= steps and all(gain.is_integer() for gain in gains) else steps / largest
    sizes = [max(1, round(abs(gain) * scale)) for gain in gains]
    divisor = math.gcd(*sizes)
    chances = [1.0]
    for size in sorted(sizes):
        gap = [0.0] * (size // divisor)
        chances = [(lost + won) / 2 for lost, won in zip(chances + gap, gap + chances, strict=True)]
    seen = sum(size for size, gain in zip(sizes, gains, strict=True) if gain > 0) // divisor
    return min(1.0, math.fsum(chances[seen:])), min(1.0, math.fsum(chances[: seen + 1]))


def _spread(gains: list[float]) -> tuple[float, float]:
    """The mean and variance with half a win and half a loss added, without which a clean sweep would look certain."""
    largest, count = max(map(abs, gains)) or 100.0, len(gains) + 1
    mean = math.fsum(gains) / count
    return mean, (math.fsum(gain**2 for gain in gains) + largest**2) / count - mean**2


def _interval(gains: list[float]) -> tuple[float, float]:
    mean, variance = _spread(gains)
    count, z = len(gains), _Z_95
    expansion = z + (z**3 + z) / (4 * count) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * count**2)
    margin = (_T_95[count - 1] if count <= len(_T_95) else expansion) * math.sqrt(variance / (count + 1))
    return max(-100.0, mean - margin), min(100.0, mean + margin)


def _units_needed(gains: list[float]) -> int:
    """For 80% power against the effect that was seen, or against a worthwhile one if that is larger."""
    largest = max(map(abs, gains)) or 100.0
    effect = max(abs(fmean(gains)), min(WORTHWHILE_GAIN, largest / 2))
    square = max(fmean(gain**2 for gain in gains), effect * largest if not any(gains) else effect**2)
    noise = _Z_95 * math.sqrt(square) + _Z_80 * math.sqrt(square - effect**2)
    return max(FEWEST_UNITS, math.ceil((noise / effect) ** 2 + 2 * largest / effect))


def _check(baseline: Scores, candidate: Scores, clusters: Sequence[Hashable] | None) -> None:
    if len(baseline) != len(candidate) or (clusters is not None and len(clusters) != len(baseline)):
        raise TerretError("bad-scores", "The lists are not equally long.", "Give one entry in each for every pair.")
    for score in (*baseline, *candidate):
        if score is not None and (isinstance(score, bool) or not isinstance(score, Real) or not 0 <= score <= 100):
            raise TerretError("bad-scores", f"{score!r} is not a score.", "Give a number from 0 to 100, or None.")
