"""A cell's success rule, which is Contour's on any path, with the tool held along the surface's normal."""

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.cell import REGIONS, TOLERANCE_MM
from pacact_engine.tasks.cell.route import Place, Route

MIN_TRACED_SHARE = 0.9


class Tracing:
    """What each environment has done of the path.

    The regions are touched in order. A piece of the path, about 1 mm long, counts when the tip slides onto it within
    2 mm, further on than it has traced before, and not past the next region.
    """

    def __init__(self, route: Route, count: int) -> None:
        self._route = route
        self._regions_along_mm = np.linspace(0, route.length_mm, REGIONS)
        self._regions_mm = route.at(route.centres_mm, self._regions_along_mm)
        self.touched = np.zeros(count, np.int64)
        """The number of regions."""
        self.index = np.zeros(count, np.int64)
        """The point of the route nearest to the tip. It stays at the start until the first touch."""
        self._traced = np.zeros((count, round(route.length_mm)), bool)
        self._furthest_mm = np.zeros(count)

    def reset(self, ids: Array) -> None:
        for values in self.arrays().values():
            values[ids] = 0

    def next_region_mm(self, ids: Array) -> Array:
        """Return how far along the path the next region lies."""
        return self._regions_along_mm[np.minimum(self.touched[ids], REGIONS - 1)]

    def advance(self, ids: Array, centres_mm: Array, place: Place, counts: Array) -> None:
        """Follow a control step's (n, substeps) positions. `counts` says where the contact was a valid one."""
        region_mm = self._regions_mm[np.minimum(self.touched[ids], REGIONS - 1)]
        on_region = counts & (np.linalg.norm(centres_mm - region_mm[:, None], axis=-1) <= TOLERANCE_MM)
        self.touched[ids] += on_region.any(axis=1) & (self.touched[ids] < REGIONS)
        has_started = self.touched[ids] > 0
        self.index[ids] = np.where(has_started, place.point[:, -1], 0)

        along_mm, length_mm = place.along_mm, self._route.length_mm
        end_mm = np.minimum(self.next_region_mm(ids) + TOLERANCE_MM, length_mm)
        on_path = counts & has_started[:, None] & (place.aside_mm <= TOLERANCE_MM)
        on_path &= (along_mm >= 0) & (along_mm < end_mm[:, None])
        furthest_mm = np.maximum.accumulate(np.where(on_path, along_mm, 0), axis=1)
        furthest_mm = np.maximum(furthest_mm, self._furthest_mm[ids, None])
        rows, substeps = np.nonzero(on_path & (along_mm >= furthest_mm))
        pieces = (along_mm[rows, substeps] / length_mm * self._traced.shape[1]).astype(int)
        self._traced[ids[rows], pieces] = True
        self._furthest_mm[ids] = furthest_mm[:, -1]

    def coverage(self, ids: Array) -> Array:
        """Return the share of the path that has been traced."""
        return self._traced[ids].mean(axis=1)

    def missed(self, ids: Array) -> Array:
        """Return the share that was passed without being traced, in units of what success allows."""
        pieces = self._traced.shape[1]
        passed = np.ceil(self._furthest_mm[ids] / self._route.length_mm * pieces) / pieces
        return (passed - self.coverage(ids)) / (1 - MIN_TRACED_SHARE)

    def succeeded(self, ids: Array) -> Array:
        return (self.touched[ids] == REGIONS) & (self.coverage(ids) >= MIN_TRACED_SHARE)

    def arrays(self) -> dict[str, Array]:
        """Return live views of the state."""
        return {
            "touched": self.touched,
            "index": self.index,
            "traced": self._traced,
            "furthest": self._furthest_mm,
        }
