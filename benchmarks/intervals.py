"""How often the intervals cover the truth, and the tests claim what is false: python -m benchmarks.intervals

Each simulated measure is the sum of a training seed's effect, an episode's effect and noise. All seeds of a
variant share the episodes' effects, and two variants share half of their variance.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

from benchmarks.timing import table
from pacact_engine.analysis import statistics
from pacact_engine.analysis.statistics import LEVEL, Change, Estimate
from pacact_engine.core.features import Array

SEEDS = (1, 3, 5)
EPISODES = (3, 10, 50)
RATES = (0.5, 0.9, 0.99)
EFFECTS = ((0.0, 0.0), (0.3, 1.0), (0.7, 0.5))
"""The standard deviations of the seeds' and the episodes' effects, where the noise has 1."""
_HORIZON, _STEPS, _STEPS_SD = 600, 200, 15
_WORSE_BY = 1.0
"""How far a truly worse variant lies below, in standard deviations of the sum."""
_NORMAL = NormalDist()


class Case(NamedTuple):
    """One design of an experiment, and the truth behind it."""

    seeds: int
    episodes: int
    rate: float
    effects: tuple[float, float]


class _Variant(NamedTuple):
    success: Array
    steps: Array
    peak_n: Array
    true_percent: float
    true_steps: float


def _variant(case: Case, shift: float, shared: Array, rng: np.random.Generator) -> _Variant:
    """Draw one variant's test. One seed stands for itself alone, so its effect is part of the truth."""
    seed_sd, episode_sd = case.effects
    if case.seeds == 1:
        seed_sd = 0.0
    of_seeds = seed_sd * rng.normal(size=(3, case.seeds, 1))
    of_episodes = episode_sd * (shared + rng.normal(size=shared.shape)) / math.sqrt(2)
    noise = rng.normal(size=(3, case.seeds, case.episodes))
    skill, slowness, roughness = (of_seeds + of_episodes + noise) / math.hypot(seed_sd, episode_sd, 1)
    threshold = _NORMAL.inv_cdf(case.rate) - shift
    success, true_rate = skill < threshold, _NORMAL.cdf(threshold)
    return _Variant(
        success=success,
        steps=np.where(success, _STEPS + _STEPS_SD * slowness, _HORIZON),
        peak_n=20 * np.exp(0.5 * roughness),
        true_percent=100 * true_rate,
        true_steps=true_rate * _STEPS + (1 - true_rate) * _HORIZON,
    )


def _covers(estimate: Estimate, truth: float) -> bool:
    assert estimate.low is not None and estimate.high is not None
    return estimate.low <= truth <= estimate.high


def _steps_change(before: _Variant, after: _Variant, paired: bool) -> Change:
    success = np.concatenate([before.success, after.success])
    return statistics.steps_change(before.steps, after.steps, paired, success)


def _trial(case: Case, paired: bool, rng: np.random.Generator) -> Iterator[tuple[str, bool]]:
    shared = rng.normal(size=(3, 1, case.episodes))
    first, equal, worse = (_variant(case, shift, shared, rng) for shift in (0, 0, _WORSE_BY))
    success = statistics.rate_over_seeds(first.success.sum(axis=1).tolist(), case.episodes)
    steps = statistics.mean_steps(first.steps, first.success, _HORIZON)
    loss = statistics.success_change(first.success, worse.success, paired)
    delay = _steps_change(first, worse, paired)
    yield "Covered: success", _covers(success, first.true_percent)
    yield "Covered: mean steps", _covers(steps, first.true_steps)
    yield "Covered: change in success", _covers(loss.estimate, worse.true_percent - first.true_percent)
    yield "Covered: change in steps", _covers(delay.estimate, worse.true_steps - first.true_steps)
    yield "False claims: success", statistics.success_change(first.success, equal.success, paired).p < LEVEL
    yield "False claims: steps", _steps_change(first, equal, paired).p < LEVEL
    yield "False claims: peak", statistics.mean_change(first.peak_n, equal.peak_n, paired).p < LEVEL
    if case.episodes == max(EPISODES) and case.rate < max(RATES):
        yield "Found: a loss of 29 or 34 points, in 50 episodes", loss.p < LEVEL


def simulate(trials: int) -> dict[str, dict[Case, float]]:
    """Return each event's percentage in each case. Half the trials pair the seeds, and half do not."""
    rng = np.random.default_rng(0)
    percentages: dict[str, dict[Case, float]] = defaultdict(dict)
    for case in map(Case._make, product(SEEDS, EPISODES, RATES, EFFECTS)):
        events = defaultdict(list)
        for trial in range(trials):
            for name, happened in _trial(case, case.seeds > 1 and trial % 2 == 0, rng):
                events[name].append(happened)
        for name, outcomes in events.items():
            percentages[name][case] = 100 * fmean(outcomes)
    return percentages


def _cells(name: str, by_case: dict[Case, float]) -> list[str]:
    means = [fmean(value for case, value in by_case.items() if case.seeds == seeds) for seeds in SEEDS]
    worst = max if name.startswith("False") else min
    return [name, *(f"{value:.1f}%" for value in (*means, worst(by_case.values())))]


if __name__ == "__main__":
    table(
        ("Event", "1 seed", "3 seeds", "5 seeds", "Worst case"),
        (_cells(name, by_case) for name, by_case in simulate(400).items()),
    )
