"""Contour: slide along the 20 mm circle through the four regions, in contact, forwards and on the first lap."""

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.base import Setup
from pacact_engine.tasks.metal_touch.geometry import (
    ARC_RAD,
    MIN_TRACED_SHARE,
    PATH_RADIUS_MM,
    REGIONS_MM,
    TOLERANCE_MM,
)
from pacact_engine.tasks.metal_touch.paths import line
from pacact_engine.tasks.metal_touch.task import FREE_SPACE_WEIGHT, HOVER_MM, MetalTouch, Verdict

ARC_MM = ARC_RAD * PATH_RADIUS_MM
_LAP_MM = 2 * np.pi * PATH_RADIUS_MM
_FIRST_LAP_END_MM = (ARC_MM + _LAP_MM) / 2
"""The middle of the quarter that is not traced."""
_PIECES = round(ARC_MM)
"""Coverage is counted in pieces of about 1 mm."""
_LAST = len(REGIONS_MM) - 1
_LEAD_IN_MM = 3.0
"""The path lands this far before the first region and slides into it, so a late landing still touches it."""
_OVERRUN_MM = 3.0


def _on_circle(along_mm: Array, height_mm: float = 0.0) -> Array:
    angle = along_mm / PATH_RADIUS_MM
    x, y = PATH_RADIUS_MM * np.cos(angle), PATH_RADIUS_MM * np.sin(angle)
    return np.stack([x, y, np.full_like(x, height_mm)], axis=-1)


def _along_mm(tip_mm: Array) -> Array:
    """Return the arc length from the first region. It jumps in the middle of the quarter that is not traced."""
    angle = np.arctan2(tip_mm[..., 1], tip_mm[..., 0])
    return ((angle + np.pi / 4) % (2 * np.pi) - np.pi / 4) * PATH_RADIUS_MM


class Contour(MetalTouch):
    """A piece of the arc counts when the tip slides onto it in contact, further on than it has traced before.

    It must lie before the next region to touch. The first lap starts when the tip first touches the disc along
    the first half of the circle. Nothing counts on a later lap, not even a region.
    """

    name = "contour"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._traced = np.zeros((setup.count, _PIECES), bool)
        self._lap_started = np.zeros(setup.count, bool)
        self._along_mm = np.zeros(setup.count)
        """The tip's arc length from the first region. Once the lap has started, it runs on over whole laps."""
        self._furthest_mm = np.zeros(setup.count)
        """The arc length of the furthest point that has been traced."""

    def _restart(self, ids: Array) -> None:
        for values in (self._traced, self._lap_started, self._along_mm, self._furthest_mm):
            values[ids] = 0

    def _next_region_mm(self, ids: Array) -> Array:
        return np.minimum(self.touched[ids], _LAST) * ARC_MM / _LAST

    def _position_mm(self, ids: Array, tip_mm: Array) -> Array:
        to_landing = np.linalg.norm(tip_mm - _on_circle(np.array(-_LEAD_IN_MM)), axis=-1)
        approaching = -FREE_SPACE_WEIGHT * to_landing - _LEAD_IN_MM
        sliding = np.minimum(self._along_mm[ids], self._next_region_mm(ids))
        return np.where(self.touched[ids] == 0, approaching, sliding)

    def _follow_lap(self, ids: Array, tip_mm: Array, near_circle: Array) -> Array:
        """Return the (n, substeps) arc lengths, which count whole laps once a contact `near_circle` starts one."""
        along = _along_mm(tip_mm)
        laps = np.round((self._along_mm[ids, None] - along) / _LAP_MM)
        along += _LAP_MM * laps * self._lap_started[ids, None]
        self._lap_started[ids] |= (near_circle & (along < _LAP_MM / 2)).any(axis=1)
        self._along_mm[ids] = along[:, -1]
        return along

    def _trace(self, ids: Array, along: Array, on_path: Array) -> None:
        """Mark the pieces that count, from the (n, substeps) arc lengths and where they are in contact."""
        end_mm = np.minimum(self._next_region_mm(ids) + TOLERANCE_MM, ARC_MM)
        counts = on_path & (self.touched[ids, None] > 0) & (along >= 0) & (along < end_mm[:, None])
        furthest = np.maximum.accumulate(np.where(counts, along, 0), axis=1)
        furthest = np.maximum(furthest, self._furthest_mm[ids, None])
        rows, substeps = np.nonzero(counts & (along >= furthest))
        self._traced[ids[rows], (along[rows, substeps] / ARC_MM * _PIECES).astype(int)] = True
        self._furthest_mm[ids] = furthest[:, -1]

    def _judge(self, ids: Array, tip_mm: Array, touching: Array) -> Verdict:
        sliding = self.touched[ids] > 0
        aside = np.abs(np.linalg.norm(tip_mm[..., :2], axis=-1) - PATH_RADIUS_MM)
        along = self._follow_lap(ids, tip_mm, touching & (aside < PATH_RADIUS_MM / 2))
        self._touch(ids, tip_mm, touching & (along < _FIRST_LAP_END_MM))
        self._trace(ids, along, touching & (aside <= TOLERANCE_MM))
        coverage = self._traced[ids].mean(axis=1)
        offset = tip_mm[:, -1] - _on_circle(np.clip(_along_mm(tip_mm[:, -1]), 0, ARC_MM))
        offset[:, 2] = np.maximum(offset[:, 2], 0)
        return Verdict(
            off_path_mm=sliding * np.linalg.norm(offset, axis=-1),
            lost_contact=sliding * (1 - touching.mean(axis=1)),
            coverage=coverage,
            success=(self.touched[ids] > _LAST) & (coverage >= MIN_TRACED_SHARE),
        )

    def _own_state(self, ids: Array) -> Array:
        """Return the share of the arc that was passed without being traced, in units of what success allows."""
        passed = np.ceil(self._furthest_mm[ids] / ARC_MM * _PIECES) / _PIECES
        return np.tanh((passed - self._traced[ids].mean(axis=1)) / (1 - MIN_TRACED_SHARE))

    def _plan(self, start_mm: Array, pace: float, press_mm: float) -> Array:
        hover, landing = (_on_circle(np.array(-_LEAD_IN_MM), z_mm) for z_mm in (HOVER_MM, -press_mm))
        arc = _on_circle(np.arange(pace / 2 - _LEAD_IN_MM, ARC_MM + _OVERRUN_MM, pace / 2), -press_mm)
        return np.vstack([line(start_mm, hover, pace), line(hover, landing, pace / 2), arc])

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {
            "traced": self._traced,
            "lap_started": self._lap_started,
            "along": self._along_mm,
            "furthest": self._furthest_mm,
        }
