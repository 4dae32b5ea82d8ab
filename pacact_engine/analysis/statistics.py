"""Estimates with 95% intervals, and paired tests. SciPy is imported on use: it takes a second to load."""

from dataclasses import dataclass, replace

import numpy as np

from pacact_engine.features import Array

_BOOTSTRAP_RESAMPLES = 4000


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
    from scipy import stats

    interval = stats.binomtest(count, n).proportion_ci(method="wilson")
    return Estimate(100 * count / n, 100 * float(interval.low), 100 * float(interval.high), n, count)


def mean(values: Array) -> Estimate:
    """A mean with its t interval. One value has none."""
    from scipy import stats

    centre, n = float(np.mean(values)), len(values)
    if n < 2:
        return Estimate(centre, None, None, n)
    half = float(stats.t.ppf(0.975, n - 1) * np.std(values, ddof=1) / np.sqrt(n))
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
    from scipy import stats

    return float(stats.ttest_1samp(differences, 0).pvalue)


def paired_difference(before: Array, after: Array) -> Estimate:
    """The mean of `after - before` over the same episodes, with a seeded percentile bootstrap."""
    from scipy import stats

    differences = np.asarray(after, float) - before
    centre, n = float(differences.mean()), len(differences)
    if n < 2:
        return Estimate(centre, None, None, n)
    result = stats.bootstrap(
        (differences,), np.mean, n_resamples=_BOOTSTRAP_RESAMPLES, method="percentile", rng=0
    )
    low, high = result.confidence_interval
    return Estimate(centre, float(low), float(high), n)


def mcnemar_p(before: Array, after: Array) -> float:
    """The exact two-sided test on paired successes."""
    from scipy import stats

    gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
    return float(stats.binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0
