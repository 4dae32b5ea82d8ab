"""Cross: slide from the centre to each region and back. One frame at the centre does not say where to go."""

from itertools import pairwise

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.metal_touch.paths import line
from pacact_engine.tasks.metal_touch.straight_legs import StraightLegs
from pacact_engine.tasks.metal_touch.task import HOVER_MM, Verdict

_LEAD_IN_MM = 3.0
"""The demonstrator lands this far before the centre and slides into it, so a late landing still touches it."""


class Cross(StraightLegs):
    name = "cross"
    leg_weight = 1.0

    def _restart(self, ids: Array) -> None:
        """The waypoints are all the state there is."""

    def _judge(self, ids: Array, tip_mm: Array, touching: Array) -> Verdict:
        sliding = self.touched[ids] > 0
        self._touch(ids, tip_mm, touching)
        offset = self._offset_mm(ids, tip_mm[:, -1])
        offset[:, 2] = np.maximum(offset[:, 2], 0)
        return Verdict(
            off_path_mm=np.linalg.norm(offset, axis=-1),
            lost_contact=sliding * (1 - touching.mean(axis=1)),
            coverage=self._share_done(ids),
            success=self._share_done(ids) == 1,
        )

    def _plan(self, start_mm: Array, pace: float, press_mm: float) -> Array:
        hover, landing = (np.array([_LEAD_IN_MM, 0, z_mm]) for z_mm in (HOVER_MM, -press_mm))
        corners = [hover, landing, *(self.waypoints_mm - [0, 0, press_mm])]
        return np.vstack([line(start_mm, hover, pace), *(line(*leg, pace / 2) for leg in pairwise(corners))])
