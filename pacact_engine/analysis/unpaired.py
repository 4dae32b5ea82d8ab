"""Differences between two sets of trials that share no starts, such as real trials and simulated episodes."""

import math

import numpy as np

from pacact_engine.analysis.statistics import LEVEL, Change, Estimate, rate
from pacact_engine.core.features import Array

_TIE = 1e-7
"""Tables whose log probabilities differ by less are equally likely."""


def fisher_p(before: tuple[int, int], after: tuple[int, int]) -> float:
    """Return the two-sided p value of Fisher's exact test. Each side is its successes and its trials."""
    from scipy import special

    successes = before[0] + after[0]
    possible = np.arange(max(0, successes - before[1]), min(successes, after[1]) + 1)
    cells = np.array([possible, after[1] - possible, successes - possible, before[1] - successes + possible])
    log_weights = -special.gammaln(cells + 1).sum(axis=0)
    weights = np.exp(log_weights - log_weights.max())
    as_extreme = log_weights <= log_weights[after[0] - possible[0]] + _TIE
    return min(1.0, float(weights[as_extreme].sum() / weights.sum()))


def rate_change(before: tuple[int, int], after: tuple[int, int]) -> Change:
    """Return the change of a rate in points, with Newcombe's interval from the two Wilson intervals."""
    first, second = rate(*before), rate(*after)
    assert first.low is not None and first.high is not None
    assert second.low is not None and second.high is not None
    value = second.value - first.value
    below = math.hypot(second.value - second.low, first.high - first.value)
    above = math.hypot(second.high - second.value, first.value - first.low)
    return Change(Estimate(value, value - below, value + above, after[1]), fisher_p(before, after))


def welch_change(before: Array, after: Array) -> Change | None:
    """Return the change of a mean by Welch's test, or None unless each side has two values and some spread."""
    from scipy import special

    sizes = np.array([len(before), len(after)])
    if sizes.min() < 2:
        return None
    variances = np.array([before.var(ddof=1), after.var(ddof=1)]) / sizes
    error = math.sqrt(variances.sum())
    if error < 1e-9:
        return None
    freedom = error**4 / (variances**2 / (sizes - 1)).sum()
    value = float(after.mean() - before.mean())
    margin = -error * float(special.stdtrit(freedom, LEVEL / 2))
    p = 2 * float(special.stdtr(freedom, -abs(value) / error))
    return Change(Estimate(value, value - margin, value + margin, len(after)), p)
