"""A cell's path on its part, and where a tip is along it. Lengths are in mm from the part's centre."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.cell.surface import dot, unit

STRIDE_MM = 0.5
_WINDOW = np.arange(-32, 33)
"""A tip is looked for this many points either side of where it was, so that a path may close or cross itself."""


class Place(NamedTuple):
    """Where the centres of some tips are, from the nearest point of the path."""

    point: Array
    """The index of the route's nearest point."""
    along_mm: Array
    aside_mm: Array
    """The distance from the path, within the surface."""
    left_mm: Array
    """The part of that which lies across the path, with its sign."""
    height_mm: Array


@dataclass(frozen=True, eq=False)
class Route:
    """The path at every half millimetre, with a short run-up and run-out where the surface has room for them."""

    points_mm: Array
    normals: Array
    """The surface's, smoothed. The tool should lie along them."""
    along_mm: Array
    """From the path's start, and so negative on the run-up."""
    length_mm: float
    tip_radius_mm: float

    @cached_property
    def centres_mm(self) -> Array:
        """Where the centre of the round tip is when it touches each point."""
        return self.points_mm + self.tip_radius_mm * self.normals

    @cached_property
    def _tangents(self) -> Array:
        forwards = np.gradient(self.centres_mm, axis=0)
        return unit(forwards - dot(forwards, self.normals)[:, None] * self.normals)

    @cached_property
    def _lefts(self) -> Array:
        return np.cross(self.normals, self._tangents)

    @property
    def path_mm(self) -> Array:
        """The points without the run-up and the run-out."""
        return self.points_mm[(self.along_mm >= 0) & (self.along_mm <= self.length_mm)]

    def at(self, values: Array, along_mm: Array) -> Array:
        """Return (points, 3) values of the route at other places along it."""
        return np.column_stack([np.interp(along_mm, self.along_mm, column) for column in values.T])

    def locate(self, centres_mm: Array, near: Array) -> Place:
        """Place (n, k, 3) centres of tips, each near one of n indices of the route."""
        window = np.clip(near[:, None] + _WINDOW, 0, len(self.along_mm) - 1)
        candidates = self.centres_mm[window]
        # The squared distance, less the part of it that is the same for every candidate.
        scores = dot(candidates, candidates)[:, None] - 2 * centres_mm @ candidates.swapaxes(1, 2)
        index = np.take_along_axis(window, scores.argmin(axis=-1), axis=1)
        offsets = centres_mm - self.centres_mm[index]
        ahead, left = dot(offsets, self._tangents[index]), dot(offsets, self._lefts[index])
        within_stride = np.clip(ahead, -STRIDE_MM / 2, STRIDE_MM / 2)
        return Place(
            point=index,
            along_mm=self.along_mm[index] + within_stride,
            aside_mm=np.hypot(left, ahead - within_stride),
            left_mm=left,
            height_mm=dot(offsets, self.normals[index]),
        )
