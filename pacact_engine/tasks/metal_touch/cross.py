"""Cross: slide from the centre to each region and back. One frame at the centre does not say where to go."""

from itertools import pairwise

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.base import Setup
from pacact_engine.tasks.metal_touch.geometry import MIN_TRACED_SHARE, PATH_RADIUS_MM, TOLERANCE_MM
from pacact_engine.tasks.metal_touch.paths import line
from pacact_engine.tasks.metal_touch.straight_legs import StraightLegs
from pacact_engine.tasks.metal_touch.task import HOVER_MM, Verdict

_LEAD_IN_MM = 3.0
"""The demonstrator lands this far before the centre and slides into it, so a late landing still touches it."""
_PIECES = round(PATH_RADIUS_MM - 2 * TOLERANCE_MM)
"""Coverage is counted in pieces of 1 mm. A leg runs between the 2 mm circles in which its ends are touched."""


class Cross(StraightLegs):
    """A piece of a leg counts when the tip is on it in contact, after the leg's start and before its end."""

    name = "cross"
    leg_weight = 1.0

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._traced = np.zeros((setup.count, len(self.waypoints_mm) - 1, _PIECES), bool)
        self._directions = np.diff(self.waypoints_mm[:, :2], axis=0) / PATH_RADIUS_MM

    def _restart(self, ids: Array) -> None:
        self._traced[ids] = False

    def _trace(self, ids: Array, tip_mm: Array, touching: Array, legs: Array) -> None:
        """Mark the pieces that count. `legs` has the (n, substeps) number of the leg that the tip should be on."""
        is_on_a_leg = (legs >= 0) & (legs < len(self._directions))
        legs = np.where(is_on_a_leg, legs, 0)
        from_start = tip_mm[..., :2] - self.waypoints_mm[legs, :2]
        along = (from_start * self._directions[legs]).sum(axis=-1)
        aside = np.linalg.norm(from_start - along[..., None] * self._directions[legs], axis=-1)
        pieces = np.floor(along - TOLERANCE_MM).astype(int)
        counts = is_on_a_leg & touching & (aside <= TOLERANCE_MM) & (pieces >= 0) & (pieces < _PIECES)
        rows, substeps = np.nonzero(counts)
        self._traced[ids[rows], legs[rows, substeps], pieces[rows, substeps]] = True

    def _judge(self, ids: Array, tip_mm: Array, touching: Array) -> Verdict:
        touched_before = self.touched[ids]
        since_touch = np.logical_or.accumulate(self._touch(ids, tip_mm, touching), axis=1)
        self._trace(ids, tip_mm, touching, legs=touched_before[:, None] + since_touch - 1)
        coverage = self._traced[ids].mean(axis=(1, 2))
        offset = self._offset_mm(ids, tip_mm[:, -1])
        offset[:, 2] = np.maximum(offset[:, 2], 0)
        return Verdict(
            off_path_mm=np.linalg.norm(offset, axis=-1),
            lost_contact=(touched_before > 0) * (1 - touching.mean(axis=1)),
            coverage=coverage,
            success=(self._share_done(ids) == 1) & (coverage >= MIN_TRACED_SHARE),
        )

    def _own_state(self, ids: Array) -> Array:
        """Return the share of the legs that was left behind untraced, in units of what success allows."""
        is_finished = np.arange(len(self._directions)) < self.touched[ids, None] - 1
        missed = (~self._traced[ids] & is_finished[..., None]).mean(axis=(1, 2))
        return np.tanh(missed / (1 - MIN_TRACED_SHARE))

    def _plan(self, start_mm: Array, pace: float, press_mm: float) -> Array:
        hover, landing = (np.array([_LEAD_IN_MM, 0, z_mm]) for z_mm in (HOVER_MM, -press_mm))
        corners = [hover, landing, *(self.waypoints_mm - [0, 0, press_mm])]
        return np.vstack([line(start_mm, hover, pace), *(line(*leg, pace / 2) for leg in pairwise(corners))])

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"traced": self._traced}
