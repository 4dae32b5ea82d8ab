"""Contour: slide along the 20 mm circle through the four regions, in contact."""

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.base import Setup
from pacact_engine.tasks.metal_touch.geometry import ARC_RAD, PATH_RADIUS_MM, REGIONS_MM, TOLERANCE_MM
from pacact_engine.tasks.metal_touch.paths import line
from pacact_engine.tasks.metal_touch.task import FREE_SPACE_WEIGHT, HOVER_MM, MetalTouch, Verdict

ARC_MM = ARC_RAD * PATH_RADIUS_MM
MIN_COVERAGE = 0.9
_BINS = round(ARC_MM)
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
    """Arc length from the first region. The jump lies in the middle of the quarter that is not traced."""
    angle = np.arctan2(tip_mm[..., 1], tip_mm[..., 0])
    return ((angle + np.pi / 4) % (2 * np.pi) - np.pi / 4) * PATH_RADIUS_MM


class Contour(MetalTouch):
    name = "contour"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._traced = np.zeros((setup.count, _BINS), bool)
        self._along_mm = np.zeros(setup.count)

    def _restart(self, ids: Array) -> None:
        self._traced[ids] = False

    def _position_mm(self, ids: Array, tip_mm: Array) -> Array:
        touched = self.touched[ids]
        limit = np.minimum(touched, _LAST) * ARC_MM / _LAST
        # Unwrapped, so that a tip which runs on round the circle meets no jump in its reward.
        lap = 2 * np.pi * PATH_RADIUS_MM
        along = _along_mm(tip_mm)
        along += lap * np.round((self._along_mm[ids] - along) / lap) * (touched > 0)
        self._along_mm[ids] = along * (touched > 0)
        to_landing = np.linalg.norm(tip_mm - _on_circle(np.array(-_LEAD_IN_MM)), axis=-1)
        return np.where(touched == 0, -FREE_SPACE_WEIGHT * to_landing - _LEAD_IN_MM, np.minimum(along, limit))

    def _judge(self, ids: Array, tip_mm: Array, touching: Array) -> Verdict:
        sliding = self.touched[ids] > 0
        self._touch(ids, tip_mm, touching)
        along = _along_mm(tip_mm)
        aside = np.abs(np.linalg.norm(tip_mm[..., :2], axis=-1) - PATH_RADIUS_MM)
        rows, substeps = np.nonzero(touching & (aside <= TOLERANCE_MM) & (along >= 0) & (along < ARC_MM))
        self._traced[ids[rows], (along[rows, substeps] / ARC_MM * _BINS).astype(int)] = True
        coverage = self._traced[ids].mean(axis=1)
        offset = tip_mm[:, -1] - _on_circle(np.clip(along[:, -1], 0, ARC_MM))
        offset[:, 2] = np.maximum(offset[:, 2], 0)
        return Verdict(
            off_path_mm=sliding * np.linalg.norm(offset, axis=-1),
            lost_contact=sliding * (1 - touching.mean(axis=1)),
            coverage=coverage,
            success=(self.touched[ids] > _LAST) & (coverage >= MIN_COVERAGE),
        )

    def _plan(self, start_mm: Array, pace: float, press_mm: float) -> Array:
        hover, landing = (_on_circle(np.array(-_LEAD_IN_MM), z_mm) for z_mm in (HOVER_MM, -press_mm))
        arc = _on_circle(np.arange(pace / 2 - _LEAD_IN_MM, ARC_MM + _OVERRUN_MM, pace / 2), -press_mm)
        return np.vstack([line(start_mm, hover, pace), line(hover, landing, pace / 2), arc])

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"traced": self._traced, "along": self._along_mm}
