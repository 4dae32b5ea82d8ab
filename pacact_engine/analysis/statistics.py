"""Estimates with 95% intervals, and tests of differences.

A result has two sources of chance: the training seeds, and the test episodes, which all seeds share. Values
therefore come as a (seeds, episodes) array. Each source gets its own margin, with its own degrees of freedom,
and the margins add in squares:

    margin = sqrt(margin_of_seeds ** 2 + margin_of_episodes ** 2)

Noise that belongs to neither source alone is counted in both, which errs on the wide side. One seed has no margin
of its own, so its interval is of that one policy.

Only `scipy.special` is used, and imported on use: `scipy.stats` would cost the web process a second and 70 MB.
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pacact_engine.core.features import Array

LEVEL = 0.05
"""How often an interval may miss, and a claim may be false."""
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
_VAGUE_RATE_POINTS = 40
_VAGUE_SHARE_OF_MEAN = 0.5
"""An interval that is wider than these says little, so each seed's value is shown with it."""
_SMALLEST_P = 1e-12
_BISECTIONS = 24


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, from `n` episodes or seeds."""

    value: float
    low: float | None
    high: float | None
    n: int
    count: int | None = None
    """For one policy's rate, its numerator."""
    by_seed: tuple[float, ...] = ()
    """Each seed's value, where the interval is too wide to say much."""


class Change(NamedTuple):
    """A difference, and the two-sided p value of there being none."""

    estimate: Estimate
    p: float


class _Spread(NamedTuple):
    """One source of chance: a standard error and its degrees of freedom."""

    error: float
    freedom: float


def _spread(values: Array) -> _Spread:
    """Return the uncertainty of a mean. One value is taken as fixed."""
    if len(values) < 2:
        return _Spread(0.0, 1)
    return _Spread(float(np.std(values, ddof=1)) / math.sqrt(len(values)), len(values) - 1)


def _margin(*spreads: _Spread, level: float = LEVEL) -> float:
    from scipy import special

    return math.hypot(*(error * special.stdtrit(freedom, level / 2) for error, freedom in spreads))


def _p_value(difference: float, *spreads: _Spread) -> float:
    """Return the level at which the interval around `difference` just reaches zero."""
    if not difference:
        return 1.0
    low, high = _SMALLEST_P, 1.0
    for _ in range(_BISECTIONS):
        level = math.sqrt(low * high)
        if _margin(*spreads, level=level) < abs(difference):
            high = level
        else:
            low = level
    return high


def rate(count: float, n: int) -> Estimate:
    """Return a percentage with its Wilson interval."""
    centre = count + _Z**2 / 2
    margin = _Z * math.sqrt(count * (n - count) / n + _Z**2 / 4)
    low = 100 * (centre - margin) / (n + _Z**2) if count else 0.0
    high = 100 * (centre + margin) / (n + _Z**2) if count < n else 100.0
    return Estimate(100 * count / n, low, high, n, round(count))


def _wilson_margins(count: float, n: int) -> tuple[float, float]:
    """Return how far the Wilson interval reaches below and above the rate, in points."""
    estimate = rate(count, n)
    assert estimate.low is not None and estimate.high is not None
    return estimate.value - estimate.low, estimate.high - estimate.value


def rate_over_seeds(counts: list[int], n: int) -> Estimate:
    """Return the mean percentage of seeds that each had `counts` of the same `n` episodes.

    The episodes' margin is one seed's Wilson interval at the mean rate, since more seeds see no more episodes.
    """
    if len(counts) == 1:
        return rate(counts[0], n)
    rates = 100 * np.array(counts) / n
    value = 100 * sum(counts) / (n * len(counts))
    below, above = _wilson_margins(sum(counts) / len(counts), n)
    of_seeds = _margin(_spread(rates))
    low = max(0.0, value - math.hypot(below, of_seeds))
    high = min(100.0, value + math.hypot(above, of_seeds))
    by_seed = tuple(rates.tolist()) if high - low > _VAGUE_RATE_POINTS else ()
    return Estimate(value, low, high, len(counts), by_seed=by_seed)


def _cost_of_failure(steps: Array, success: Array, horizon: float) -> float:
    """Return how many more steps a failure counts for than the usual success."""
    return horizon - (float(steps[success].mean()) if success.any() else 0)


def mean_steps(steps: Array, success: Array, horizon: int) -> Estimate:
    """Return the mean of (seeds, episodes) counted steps, in which a failure is the horizon.

    A t margin knows nothing of failures that happened not to occur. So the episodes' margin is at least the
    steps that the success rate's own interval would add or save.
    """
    seeds, episodes = steps.shape
    value, n = float(steps.mean()), seeds if seeds > 1 else episodes
    if episodes < 2:
        return Estimate(value, None, None, n, by_seed=tuple(steps[:, 0].tolist()) if seeds > 1 else ())
    cost = _cost_of_failure(steps, success, horizon)
    fewer_successes, more_successes = _wilson_margins(success.sum() / seeds, episodes)
    of_seeds = _margin(_spread(steps.mean(axis=1)))
    of_episodes = _margin(_spread(steps.mean(axis=0)))
    below = math.hypot(of_seeds, max(of_episodes, cost * more_successes / 100))
    above = math.hypot(of_seeds, max(of_episodes, cost * fewer_successes / 100))
    low, high = max(0.0, value - below), min(float(horizon), value + above)
    is_vague = seeds > 1 and high - low > _VAGUE_SHARE_OF_MEAN * value
    return Estimate(value, low, high, n, by_seed=tuple(steps.mean(axis=1).tolist()) if is_vague else ())


def _seed_spread(before: Array, after: Array, paired: bool) -> _Spread:
    """Return what training seeds add to a difference: by pairs of seeds, or else as in Welch's test."""
    if paired:
        return _spread(after.mean(axis=1) - before.mean(axis=1))
    sides = [_spread(side.mean(axis=1)) for side in (before, after)]
    variance = sum(side.error**2 for side in sides)
    if not variance:
        return _Spread(0.0, 1)
    return _Spread(math.sqrt(variance), variance**2 / sum(side.error**4 / side.freedom for side in sides))


def _with_seeds(
    estimate: Estimate, before: Array, after: Array, paired: bool, spreads: tuple[_Spread, _Spread]
) -> Estimate:
    """Add each pair of seeds' own difference, if it is they that keep the interval from telling a direction."""
    assert estimate.low is not None and estimate.high is not None
    of_episodes, of_seeds = map(_margin, spreads)
    if paired and of_seeds > of_episodes and estimate.low < 0 < estimate.high:
        return replace(estimate, by_seed=tuple((after.mean(axis=1) - before.mean(axis=1)).tolist()))
    return estimate


def mean_change(before: Array, after: Array, paired: bool, jump: float = 0.0) -> Change:
    """Return `after` less `before`, each (seeds, episodes) on the same episodes.

    `paired` says that their rows are the same training seeds. `jump` is a change that a rare episode can make,
    which the margin then allows for, once in each direction. The p value is never below the chance that every
    episode leans the same way, so a handful of episodes that happen to agree prove nothing.
    """
    by_episode = after.mean(axis=0) - before.mean(axis=0)
    value, episodes = float(by_episode.mean()), len(by_episode)
    if episodes < 2:
        return Change(Estimate(value, None, None, episodes), 1.0)
    if jump:
        by_episode = np.append(by_episode, [value - jump, value + jump])
    spreads = _spread(by_episode), _seed_spread(before, after, paired)
    margin = _margin(*spreads)
    p = max(_p_value(value, *spreads), 0.5 ** (episodes - 1))
    estimate = Estimate(value, value - margin, value + margin, episodes)
    return Change(_with_seeds(estimate, before, after, paired, spreads), p)


def steps_change(before: Array, after: Array, paired: bool, success: Array) -> Change:
    """Return the change in counted steps. `success` has the rows of `before`, and then those of `after`.

    Where failures occur at all, a few episodes that fail for one side alone would move the mean far. So the margin
    allows for one more on each side.
    """
    if success.all():
        return mean_change(before, after, paired)
    steps = np.concatenate([before, after])
    horizon = float(steps.max())
    estimate, p = mean_change(before, after, paired, jump=_cost_of_failure(steps, success, horizon))
    if estimate.low is not None and estimate.high is not None:
        estimate = replace(estimate, low=max(estimate.low, -horizon), high=min(estimate.high, horizon))
    return Change(estimate, p)


def mcnemar_p(before: Array, after: Array) -> float:
    """Return the p value of the exact two-sided test on two policies' successes in the same episodes."""
    from scipy import special

    gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
    return min(1.0, float(2 * special.bdtr(min(gained, lost), gained + lost, 0.5)))


def success_change(before: Array, after: Array, paired: bool) -> Change:
    """Return the change in the success rate, in points, from (seeds, episodes) arrays of booleans.

    The episodes' margin is Bonett and Price's for paired rates: a normal one, after adding one gained and one
    lost episode. It keeps a width when no episode differs. Two single policies get McNemar's exact p value.
    """
    by_episode = 100 * (after.mean(axis=0) - before.mean(axis=0))
    padded = np.append(by_episode, [-100, 100])
    centre, episodes = float(padded.mean()), len(by_episode)
    of_episodes = _Spread(float(padded.std()) / math.sqrt(len(padded)), math.inf)
    spreads = of_episodes, _seed_spread(100 * before, 100 * after, paired)
    margin = _margin(*spreads)
    estimate = Estimate(
        float(by_episode.mean()), max(-100.0, centre - margin), min(100.0, centre + margin), episodes
    )
    estimate = _with_seeds(estimate, 100 * before, 100 * after, paired, spreads)
    if len(before) == len(after) == 1:
        return Change(estimate, mcnemar_p(before[0], after[0]))
    return Change(estimate, max(_p_value(centre, *spreads), 0.5 ** (episodes - 1)))


def corrected(p: float, comparisons: int) -> float:
    """Return a p value that allows for its being one of several, by Bonferroni's rule."""
    return min(1.0, p * comparisons)
