import itertools
import math
import random

import pytest

from terret import TerretError, decide


def outcomes(pairs, before, after):
    """Every count of wins and losses that pass-or-fail trials can give, with its chance and its verdict."""
    win, loss = after * (1 - before), before * (1 - after)
    for wins in range(pairs + 1):
        for losses in range(pairs - wins + 1):
            ties = pairs - wins - losses
            ways = math.comb(pairs, wins) * math.comb(pairs - wins, losses)
            verdict = decide([0] * wins + [100] * (losses + ties), [100] * wins + [0] * losses + [100] * ties)
            yield ways * win**wins * loss**losses * (1 - win - loss) ** ties, verdict


def accepted(pairs, before, after):
    return sum(chance for chance, verdict in outcomes(pairs, before, after) if verdict.status == "accept")


@pytest.mark.parametrize("pairs", [5, 10, 20])
def test_identical_harnesses_are_accepted_at_most_one_time_in_twenty(pairs):
    assert max(accepted(pairs, rate, rate) for rate in (0.1, 0.3, 0.5, 0.7, 0.9)) <= 0.05


def test_a_rise_from_half_to_nine_tenths_is_found_in_twenty_pairs():
    assert accepted(20, 0.5, 0.9) >= 0.75


@pytest.mark.parametrize("sizes", [[5, 10, 15, 40, 85], [5, 5, 10, 15, 15, 25, 30, 60, 70, 100], [0.01, 0.3, 7.77] * 3])
def test_graded_scores_keep_the_bound_over_every_way_the_signs_could_fall(sizes):
    signs = list(itertools.product((0, 1), repeat=len(sizes)))
    verdicts = [
        decide(
            [s * (1 - won) for s, won in zip(sizes, wins, strict=True)],
            [s * won for s, won in zip(sizes, wins, strict=True)],
        )
        for wins in signs
    ]
    statuses = [verdict.status for verdict in verdicts]
    assert 0.03 < statuses.count("accept") / len(signs) <= 0.05
    assert statuses.count("reject") == statuses.count("accept")


def test_graded_scores_at_twenty_pairs():
    generator = random.Random(1)

    def share(before, after):
        def scores(rate):
            return [
                generator.randint(80, 100) if generator.random() < rate else generator.randint(0, 30) for _ in range(20)
            ]

        return sum(decide(scores(before), scores(after)).status == "accept" for _ in range(400)) / 400

    assert share(0.5, 0.9) >= 0.75
    assert share(0.5, 0.5) <= 0.075  # 5%, and the error of 400 draws


@pytest.mark.parametrize(("pairs", "before", "after"), [(5, 0.5, 0.5), (10, 0.2, 0.9), (20, 0.5, 0.9), (20, 0.9, 0.95)])
def test_the_interval_covers_the_true_effect(pairs, before, after):
    true = 100 * (after - before)
    assert sum(p for p, v in outcomes(pairs, before, after) if v.interval[0] <= true <= v.interval[1]) >= 0.87


def test_each_status():
    assert decide([0] * 5, [100] * 5).status == "accept"
    assert decide([100] * 5, [0] * 5).status == "reject"
    assert decide([50] * 20, [50] * 20).status == "need_more_work"
    assert decide([], []).status == "insufficient_evidence"
    assert decide([0] * 5, [100] * 5, cost_ratio=1.25).status == "accept"
    assert decide([0] * 5, [100] * 5, cost_ratio=1.26).status == "need_more_work"


def test_it_says_how_many_more_pairs_are_needed():
    assert decide([0] * 4, [100] * 4).more_pairs == 1
    verdict = decide([0, 0, 0, 0, 100] + [100] * 5, [100, 100, 100, 100, 0] + [100] * 5)
    assert (verdict.status, verdict.effect) == ("insufficient_evidence", 30)
    assert 0.75 <= accepted(10 + verdict.more_pairs, 0.5, 0.8) <= 0.9


def test_repeats_of_a_task_count_once():
    verdict = decide([0] * 20, [100] * 20, clusters=["a", "b"] * 10)
    assert (verdict.status, verdict.pairs, verdict.clusters, verdict.wins) == ("insufficient_evidence", 20, 2, 2)


def test_an_infrastructure_error_is_never_a_loss():
    verdict = decide([0] * 10, [100] * 6 + [None] * 4)
    assert (verdict.status, verdict.losses, verdict.infrastructure_errors) == ("accept", 0, 4)
    assert decide([0] * 10, [100] * 5 + [None] * 5).status == "infrastructure_error"


def test_no_side_wins_because_its_failures_went_ungraded():
    plain, crashing = [0] * 5 + [100] * 15, [100] * 13 + [None] * 7
    for sides, winner in (((plain, crashing), "candidate"), ((crashing, plain), "baseline")):
        verdict = decide(*sides)
        assert (verdict.status, verdict.ties, verdict.more_pairs) == ("infrastructure_error", 8, None)
        assert f"the {winner}" in verdict.reason
    assert decide([0] * 5 + [None] * 2 + [100] * 13, [100] * 18 + [None] * 2).status == "accept"
    assert decide([0] * 12 + [100] * 8, [100] * 18 + [None] * 2).status == "accept"


def test_many_tiny_wins_do_not_outweigh_a_large_loss():
    before, after = [50] * 250 + [100], [50.01] * 250 + [0]
    assert decide(before, after).status != "accept"
    assert decide(after, before).status != "reject"


@pytest.mark.parametrize("candidate", [[], [101], [-1], [math.nan], ["50"], [True]])
def test_bad_scores_are_refused(candidate):
    with pytest.raises(TerretError):
        decide([50], candidate)
