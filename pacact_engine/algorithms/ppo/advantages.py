"""Generalised advantage estimation over chunks."""

import numpy as np

from pacact_engine.core.features import Array


def chunk_advantages(
    rewards: Array,
    values: Array,
    next_values: Array,
    executed: Array,
    terminal: Array,
    ended: Array,
    gamma: float,
    gae_lambda: float,
) -> Array:
    """All arrays are (decisions, environments).

    A decision that executed c control steps is discounted by gamma^c. `next_values` is the value of the
    observation right after the decision, before any reset. A `terminal` end has value 0. Any other end is
    a time-out: it bootstraps, but like every end it cuts the trace.
    """
    discount = gamma**executed
    residuals = rewards + discount * np.where(terminal, 0.0, next_values) - values
    advantages = np.zeros_like(residuals)
    following = 0.0
    for decision in reversed(range(len(rewards))):
        following = residuals[decision] + discount[decision] * gae_lambda * ~ended[decision] * following
        advantages[decision] = following
    return advantages


def explained_variance(values: Array, returns: Array) -> float:
    variance = float(returns.var())
    return 1 - float((returns - values).var()) / variance if variance else float("nan")
