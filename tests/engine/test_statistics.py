"""Intervals and tests: against SciPy, by their properties, and in simulation."""

from itertools import pairwise
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.intervals import SEEDS, simulate
from pacact_engine.analysis import statistics


def successes(counts, first=(0, 0, 0)):
    """Of 50 episodes, each seed succeeds in its count of them, starting from its `first`."""
    return np.array(
        [np.roll(np.arange(50) < count, start) for count, start in zip(counts, first, strict=True)]
    )


def test_wilson_intervals():
    none, most = statistics.rate(0, 50), statistics.rate(48, 50)
    assert (none.low, none.high) == pytest.approx((0, 100 * 1.96**2 / (50 + 1.96**2)), abs=1e-3)
    assert (most.value, most.low, most.high) == pytest.approx((96, 86.54, 98.90), abs=0.01)


def test_mcnemar_counts_only_the_episodes_that_differ():
    before, after = np.array([[0] * 5 + [1] * 20, [1] * 25], bool)
    assert statistics.mcnemar_p(before, after) == 2 * 0.5**5
    assert statistics.mcnemar_p(after, after) == 1


@pytest.mark.parametrize("seed", range(10))
def test_one_source_of_chance_alone_gives_scipys_answer(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(20, 60))
    count = int(rng.choice([0, n, *range(n)[::9]]))
    wilson = stats.binomtest(count, n).proportion_ci(method="wilson")
    estimate = statistics.rate(count, n)
    assert (estimate.low, estimate.high) == pytest.approx(100 * np.array(wilson))

    before, after = rng.random((2, 1, n)) < [[[0.4]], [[0.6]]]
    gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
    assert statistics.success_change(before, after, False).p == pytest.approx(
        stats.binomtest(gained, gained + lost).pvalue
    )

    by_episode, by_seed, other_seeds = rng.normal(size=(2, n)), rng.normal(size=(2, 4)), rng.normal(size=3)
    flat = np.zeros(n)
    for change, expected in [
        (statistics.mean_change(*by_episode[:, None], False), stats.ttest_rel(*by_episode[::-1])),
        (statistics.mean_change(*(by_seed[..., None] + flat), True), stats.ttest_rel(*by_seed[::-1])),
        (
            statistics.mean_change(by_seed[0, :, None] + flat, other_seeds[:, None] + flat, False),
            stats.ttest_ind(other_seeds, by_seed[0], equal_var=False),
        ),
    ]:
        assert (change.estimate.low, change.estimate.high) == pytest.approx(
            tuple(expected.confidence_interval())
        )
        assert change.p == pytest.approx(expected.pvalue, rel=1e-4)


def test_the_margins_of_seeds_and_episodes_add_in_squares():
    wilson_low = stats.binomtest(21, 50).proportion_ci(method="wilson").low
    of_seeds = 4.3027 * 2 / 3**0.5
    assert statistics.rate_over_seeds([20, 21, 22], 50).low == pytest.approx(
        42 - np.hypot(42 - 100 * wilson_low, of_seeds), abs=1e-3
    )


@given(
    st.integers(3, 50).flatmap(
        lambda n: st.tuples(st.lists(st.integers(0, n), min_size=1, max_size=5), st.just(n))
    )
)
def test_no_interval_is_narrower_than_one_seeds_wilson_interval(drawn):
    counts, n = drawn
    ours, floor = statistics.rate_over_seeds(counts, n), statistics.rate(fmean(counts), n)
    assert 0 <= ours.low <= floor.low + 1e-9
    assert 100 >= ours.high >= floor.high - 1e-9


def test_a_failure_more_never_raises_the_lower_bound():
    lows = [statistics.rate_over_seeds([50, 50, count], 50).low for count in range(50, 20, -1)]
    assert all(better > worse for better, worse in pairwise(lows) if better)


@pytest.mark.parametrize("first", [(0, 0, 0), (0, 10, 20)], ids=["the same episodes", "different episodes"])
def test_larger_gains_are_stronger_evidence(first):
    gains = [(0, 0, 0), (1, 1, 1), (1, 2, 2), (3, 3, 3), (5, 5, 5), (8, 8, 8), (12, 12, 12)]
    p = [statistics.success_change(successes((0, 0, 0)), successes(gain, first), True).p for gain in gains]
    assert p == sorted(p, reverse=True)
    assert p[gains.index((1, 2, 2))] > 0.2
    assert p[gains.index((8, 8, 8))] < 0.01


def test_three_episodes_prove_nothing_even_if_they_agree():
    before = np.array([[20.0, 20, 20]])
    assert statistics.mean_change(before, before - [0.1, 0.2, 9], False).p > 0.3
    assert statistics.mean_change(before, before - 5, False).p == 0.25


def test_seeds_that_disagree_on_a_change_are_shown_one_by_one():
    before, after = successes((10, 10, 10)), successes((10, 20, 50))
    assert statistics.success_change(before, after, True).estimate.by_seed == pytest.approx((0, 20, 80))
    steps = [np.where(success, 100.0, 600) for success in (before, after)]
    change = statistics.steps_change(*steps, True, np.concatenate([before, after])).estimate
    assert (change.low, change.by_seed) == (-600, pytest.approx((0, -100, -400)))


def test_mean_steps_allow_for_failures_that_were_not_seen():
    steps = statistics.mean_steps(np.full((1, 50), 200.0), np.ones((1, 50), bool), 600)
    assert (steps.low, steps.high) == pytest.approx((200, 200 + 400 * 0.0713), abs=0.05)


def test_in_simulation_intervals_cover_and_claims_are_rarely_false():
    for event, by_case in simulate(trials=40).items():
        average = fmean(by_case.values())
        by_seeds = [fmean(value for case, value in by_case.items() if case.seeds == seeds) for seeds in SEEDS]
        if event == "Covered: change in steps":
            assert average >= 93, event
        elif event.startswith("Covered"):
            assert min(by_seeds) >= 93, event
        elif event.startswith("False claims"):
            assert max(by_seeds) <= 6, event
        else:
            assert min(by_seeds) >= 50, event
