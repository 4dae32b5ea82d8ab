"""Means and spreads that bring each feature to unit scale."""

from typing import NamedTuple

import numpy as np

from pacact_engine.core.features import Array, is_depth


class Scale(NamedTuple):
    """normalised = (value - mean) / std, per component. For images: per channel, of values from 0 to 1."""

    mean: Array
    std: Array


def make_scale(mean: Array, std: Array, constant_below: float) -> Scale:
    """A constant component is only centred: dividing by its spread would turn any jitter into a huge input."""
    std = np.ravel(std)
    return Scale(np.ravel(mean).astype(np.float32), np.where(std < constant_below, 1, std).astype(np.float32))


def fit_scale(values: Array, constant_below: float) -> Scale:
    """From (n, size) values."""
    return make_scale(
        values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64), constant_below
    )


def pixel_unit(shape: tuple[int, ...]) -> int:
    """Return the pixel value that is 1 in a camera's scale: white for colour, and a metre for depth."""
    return 1000 if is_depth(shape) else 255
