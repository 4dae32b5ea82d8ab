"""A dataset's signals, summed up."""

from typing import Any

import numpy as np

from pacact_engine.data.dataset import Dataset

_MEASURES = ("min", "mean", "max", "std")
MAX_COMPONENTS = 64
"""A feature with more is a map or a cloud, and no signal to read."""


def shown_signals(dataset: Dataset) -> list[str]:
    return [key for key in dataset.signals if dataset.size(key) <= MAX_COMPONENTS]


def statistics(dataset: Dataset) -> list[dict[str, Any]]:
    """Of each component's finite values, from the rows themselves: stored statistics are often stale."""
    rows = []
    for key in shown_signals(dataset):
        for component, values in zip(dataset.names(key), dataset.column(key).T, strict=True):
            finite = values[np.isfinite(values)].astype(np.float64)
            figures = {name: float(getattr(np, name)(finite)) if len(finite) else None for name in _MEASURES}
            rows.append({"signal": key, "component": component, **figures})
    return rows
