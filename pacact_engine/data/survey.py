"""A dataset's signals, summed up."""

from typing import NamedTuple

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.data.dataset import Dataset

MAX_COMPONENTS = 64
"""A feature with more is a map or a cloud, and no signal to read."""


class Statistics(NamedTuple):
    """Of one component's finite values. Each figure is None if it has none."""

    signal: str
    component: str
    min: float | None = None
    mean: float | None = None
    max: float | None = None
    std: float | None = None


def shown_signals(dataset: Dataset) -> list[str]:
    """Return the signals that are small enough to plot and to list."""
    return [key for key in dataset.signals if dataset.size(key) <= MAX_COMPONENTS]


def _pooled(signal: str, component: str, parts: list[Array]) -> Statistics:
    """Each part is a batch's count, least, mean, most and variance."""
    if not parts:
        return Statistics(signal, component)
    counts, least, means, most, variances = np.transpose(parts)
    mean = np.average(means, weights=counts)
    variance = np.average(variances + (means - mean) ** 2, weights=counts)
    return Statistics(signal, component, *map(float, (least.min(), mean, most.max(), variance**0.5)))


def statistics(dataset: Dataset) -> list[Statistics]:
    """Sum up each component from the rows themselves, a batch at a time. Stored statistics are often stale."""
    rows = []
    for key in shown_signals(dataset):
        parts: list[list[Array]] = [[] for _ in range(dataset.size(key))]
        for batch in dataset.batches(key):
            for own, values in zip(parts, batch.T, strict=True):
                finite = values[np.isfinite(values)].astype(np.float64)
                if len(finite):
                    own.append(
                        np.array([len(finite), finite.min(), finite.mean(), finite.max(), finite.var()])
                    )
        rows += [_pooled(key, name, own) for name, own in zip(dataset.names(key), parts, strict=True)]
    return rows
