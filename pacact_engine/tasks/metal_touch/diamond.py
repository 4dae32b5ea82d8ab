"""Diamond: touch each region in turn, and lift the tip clear of the disc between them."""

from itertools import pairwise

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.base import Setup
from pacact_engine.tasks.metal_touch.geometry import CLEAR_MM
from pacact_engine.tasks.metal_touch.paths import line
from pacact_engine.tasks.metal_touch.straight_legs import StraightLegs
from pacact_engine.tasks.metal_touch.task import FREE_SPACE_WEIGHT, HOVER_MM, Verdict

_LIFT_PROGRESS_MM = 3.0
"""Lifting clear after a touch earns as much progress as this much of a path in contact."""
_SLIDE_MM = 2.0
_RAMP_MM = 6.0
"""The demonstrator glides down, through the region and up again, so its place on the path tells it whether
to sink or rise. Straight down and up, one frame would not."""


class Diamond(StraightLegs):
    """A touch counts only if the tip has been 1 mm above the disc since the last one."""

    name = "diamond"
    leg_weight = FREE_SPACE_WEIGHT

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._lifted = np.zeros(setup.count, bool)

    def _restart(self, ids: Array) -> None:
        self._lifted[ids] = True

    def _position_mm(self, ids: Array, tip_mm: Array) -> Array:
        touched = self.touched[ids]
        is_rising = ~self._lifted[ids] & (touched < len(self.waypoints_mm))
        lifts = np.minimum(touched, len(self.waypoints_mm) - 1) - is_rising * (1 - tip_mm[:, 2] / CLEAR_MM)
        return super()._position_mm(ids, tip_mm) + _LIFT_PROGRESS_MM * lifts

    def _judge(self, ids: Array, tip_mm: Array, touching: Array) -> Verdict:
        clear = tip_mm[..., 2] >= CLEAR_MM
        lifted = self._lifted[ids, None] | np.logical_or.accumulate(clear, axis=1)
        since_touch = np.logical_or.accumulate(self._touch(ids, tip_mm, touching & lifted), axis=1)
        self._lifted[ids] = np.where(since_touch[:, -1], (since_touch & clear).any(axis=1), lifted[:, -1])
        return Verdict(
            off_path_mm=np.linalg.norm(self._offset_mm(ids, tip_mm[:, -1])[:, :2], axis=-1),
            lost_contact=np.zeros(len(ids)),
            coverage=self._share_done(ids),
            success=self._share_done(ids) == 1,
        )

    def _own_state(self, ids: Array) -> Array:
        """Return whether the tip has lifted clear since its last touch."""
        return self._lifted[ids]

    def _plan(self, start_mm: Array, pace: float, press_mm: float) -> Array:
        down, up = np.array([0, 0, -press_mm]), np.array([0, 0, HOVER_MM])
        first = self.waypoints_mm[0]
        moves = [(start_mm, 0.0), (first + up, pace), (first + down, pace / 2)]
        for start, end in pairwise(self.waypoints_mm):
            along = (end - start) / np.linalg.norm(end - start)
            moves += [
                (start + _SLIDE_MM * along + down, pace / 2),
                (start + _RAMP_MM * along + up, pace),
                (end - _RAMP_MM * along + up, pace),
                (end - _SLIDE_MM * along + down, pace / 2),
                (end + down, pace / 2),
            ]
        return np.vstack([line(start, end, stride) for (start, _), (end, stride) in pairwise(moves)])

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"lifted": self._lifted}
