"""Estimates with 95% intervals, and paired tests.

Only `scipy.special` is used, and imported on use: `scipy.stats` would cost the web process a second and 70 MB.
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from pacact_engine.core.features import Array

_BOOTSTRAP_RESAMPLES = 4000
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None
    n: int
    count: int | None = None
    """For a rate, its numerator."""


def rate(count: int, n: int) -> Estimate:
    """A percentage with its Wilson interval."""
    centre, half = count + _Z**2 / 2, _Z * math.sqrt(count * (n - count) / n + _Z**2 / 4)
    low, high = (100 * (centre + side * half) / (n + _Z**2) for side in (-1, 1))
    return Estimate(100 * count / n, low if count else 0.0, high if count < n else 100.0, n, count)


def mean(values: Array) -> Estimate:
    """A mean with its t interval. One value has none."""
    from scipy import special

    centre, n = float(np.mean(values)), len(values)
    if n < 2:
        return Estimate(centre, None, None, n)
    half = float(special.stdtrit(n - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(n))
    return Estimate(centre, centre - half, centre + half, n)


def within(estimate: Estimate, low: float, high: float = np.inf) -> Estimate:
    """With its interval cut to the values that are possible."""
    if estimate.low is None or estimate.high is None:
        return estimate
    return replace(estimate, low=float(max(estimate.low, low)), high=float(min(estimate.high, high)))


def rate_over_seeds(counts: list[int], n: int) -> Estimate:
    """The mean percentage, with its t interval. Seeds that agree would leave that no width, so they get Wilson's."""
    if len(set(counts)) > 1:
        return within(mean(100 * np.array(counts) / n), 0, 100)
    alone = rate(counts[0], n)
    return alone if len(counts) == 1 else replace(alone, n=len(counts), count=None)


def paired_t_p(differences: Array) -> float:
    from scipy import special

    n = len(differences)
    return float(2 * special.stdtr(n - 1, -abs(differences.mean()) * math.sqrt(n) / differences.std(ddof=1)))


def paired_difference(before: Array, after: Array) -> Estimate:
    """The mean of `after - before` over the same episodes, with a seeded percentile bootstrap."""
    differences = np.asarray(after, float) - before
    centre, n = float(differences.mean()), len(differences)
    if n < 2:
        return Estimate(centre, None, None, n)
    resampled = np.random.default_rng(0).choice(differences, (_BOOTSTRAP_RESAMPLES, n))
    low, high = np.percentile(resampled.mean(axis=1), [2.5, 97.5])
    return Estimate(centre, float(low), float(high), n)


def mcnemar_p(before: Array, after: Array) -> float:
    """The exact two-sided test on paired successes."""
    from scipy import special

    gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
    return min(1.0, float(2 * special.bdtr(min(gained, lost), gained + lost, 0.5)))
