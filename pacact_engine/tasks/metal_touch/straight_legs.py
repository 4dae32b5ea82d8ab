"""Metal Touch along straight legs from one waypoint to the next."""

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.metal_touch.task import FREE_SPACE_WEIGHT, MetalTouch


class StraightLegs(MetalTouch):
    leg_weight: float
    """Of progress along a leg."""

    def _leg(self, ids: Array) -> tuple[Array, Array]:
        """The start and end of the leg that each environment is on."""
        last = np.clip(self.touched[ids], 1, len(self.waypoints_mm) - 1)
        return self.waypoints_mm[last - 1], self.waypoints_mm[last]

    def _position_mm(self, ids: Array, tip_mm: Array) -> Array:
        # A touch counts from 2 mm away, so the position jumps by no more than that when the target changes.
        lengths = np.linalg.norm(np.diff(self.waypoints_mm, axis=0, prepend=self.waypoints_mm[:1]), axis=-1)
        touched = np.minimum(self.touched[ids], len(lengths) - 1)
        weight = np.where(touched == 0, FREE_SPACE_WEIGHT, self.leg_weight)
        return weight * (np.cumsum(lengths)[touched] - np.linalg.norm(tip_mm - self.target_mm(ids), axis=-1))

    def _offset_mm(self, ids: Array, tip_mm: Array) -> Array:
        """(n, 3), from the nearest point of the leg. Zero before the first touch."""
        start, end = self._leg(ids)
        share = ((tip_mm - start) * (end - start)).sum(axis=-1) / np.square(end - start).sum(axis=-1)
        offset = tip_mm - start - np.clip(share, 0, 1)[:, None] * (end - start)
        return offset * (self.touched[ids, None] > 0)

    def _share_done(self, ids: Array) -> Array:
        return self.touched[ids] / len(self.waypoints_mm)
