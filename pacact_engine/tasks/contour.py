"""Contour: slide along the 20 mm circle through the four regions, in contact."""

import numpy as np

from pacact_engine.features import Array
from pacact_engine.spec.settings import Condition, Demos, Recipe
from pacact_engine.spec.touch_geometry import ARC_RAD, PATH_RADIUS_MM, REGIONS_MM, TOLERANCE_MM
from pacact_engine.tasks.base import Demonstrator
from pacact_engine.tasks.metal_touch import MetalTouch, Verdict
from pacact_engine.tasks.paths import frechet, line, smooth_noise
from pacact_engine.tasks.touch_scene import MM

ARC_MM = ARC_RAD * PATH_RADIUS_MM
MIN_COVERAGE = 0.9
_BINS = round(ARC_MM)
"""Coverage is counted in pieces of about 1 mm."""
_REGIONS = np.array([(x, y, 0.0) for x, y in REGIONS_MM])
_LAST = len(_REGIONS) - 1
_HOVER_MM = 3.0
_LEAD_IN_MM = 3.0
"""The path lands this far before the first region and slides into it, so a late landing still touches it."""
_OVERRUN_MM = 3.0
_FUNNEL_MM = 10.0


def _on_circle(along_mm: Array, height_mm: float = 0.0) -> Array:
    angle = along_mm / PATH_RADIUS_MM
    x, y = PATH_RADIUS_MM * np.cos(angle), PATH_RADIUS_MM * np.sin(angle)
    return np.stack([x, y, np.full_like(x, height_mm)], axis=-1)


def _along_mm(tip_mm: Array) -> Array:
    """Arc length from the first region. The jump lies in the middle of the quarter that is not traced."""
    angle = np.arctan2(tip_mm[..., 1], tip_mm[..., 0])
    return ((angle + np.pi / 4) % (2 * np.pi) - np.pi / 4) * PATH_RADIUS_MM


class Contour(MetalTouch):
    def __init__(self, count: int, recipe: Recipe, condition: Condition, control_hz: int) -> None:
        super().__init__(count, recipe, condition, control_hz)
        self._traced = np.zeros((count, _BINS), bool)
        self._reached_mm = np.zeros(count)
        self._along_mm = np.zeros(count)

    def _restart(self, ids: Array, tip_mm: Array) -> None:
        self._traced[ids] = False
        self._reached_mm[ids] = self._position_mm(ids, tip_mm)

    def _position_mm(self, ids: Array, tip_mm: Array) -> Array:
        """Place along the reference: negative on the approach, and never past the next untouched region."""
        regions = self.regions[ids]
        limit = np.minimum(regions, _LAST) * ARC_MM / _LAST
        # Unwrapped, so that a tip which runs on round the circle meets no jump in its reward.
        lap = 2 * np.pi * PATH_RADIUS_MM
        along = _along_mm(tip_mm)
        along += lap * np.round((self._along_mm[ids] - along) / lap) * (regions > 0)
        self._along_mm[ids] = along * (regions > 0)
        # Free space counts half, as the demonstrator is twice as fast there. Progress then cancels the time
        # penalty all along its path, which leaves the critic little to learn and the advantages little noise.
        approach = -0.5 * np.linalg.norm(tip_mm - _on_circle(np.array(-_LEAD_IN_MM)), axis=-1) - _LEAD_IN_MM
        return np.where(regions == 0, approach, np.minimum(along, limit))

    def _judge(self, ids: Array, tip_mm: Array, touching: Array) -> Verdict:
        regions = self.regions[ids]
        target = _REGIONS[np.minimum(regions, _LAST), None, :2]
        near = np.linalg.norm(tip_mm[..., :2] - target, axis=-1) <= TOLERANCE_MM
        self.regions[ids] += (near & touching).any(axis=1) & (regions <= _LAST)

        along = _along_mm(tip_mm)
        aside = np.abs(np.linalg.norm(tip_mm[..., :2], axis=-1) - PATH_RADIUS_MM)
        rows, substeps = np.nonzero(touching & (aside <= TOLERANCE_MM) & (along >= 0) & (along < ARC_MM))
        self._traced[ids[rows], (along[rows, substeps] / ARC_MM * _BINS).astype(int)] = True
        coverage = self._traced[ids].mean(axis=1)

        end = tip_mm[:, -1]
        position = self._position_mm(ids, end)
        progress = position - self._reached_mm[ids]
        self._reached_mm[ids] = position
        offset = end - _on_circle(np.clip(along[:, -1], 0, ARC_MM))
        offset[:, 2] = np.maximum(offset[:, 2], 0)
        sliding = regions > 0
        return Verdict(
            progress_mm=progress,
            off_path_mm=sliding * np.linalg.norm(offset, axis=-1),
            lost_contact=sliding * (1 - touching.mean(axis=1)),
            coverage=coverage,
            success=(self.regions[ids] > _LAST) & (coverage >= MIN_COVERAGE),
        )

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        ids = np.arange(len(seeds))
        noise_mm = np.array([demos.noise_xy_mm, demos.noise_xy_mm, demos.noise_z_mm])
        scripts = []
        for seed, part, start in zip(seeds, self.part_m(ids), self.command_m[ids], strict=True):
            rng = np.random.default_rng([seed, 1])
            pace, press_mm = rng.uniform(0.8, 1.2), rng.uniform(0.3, 0.5)
            hover, landing = (_on_circle(np.array(-_LEAD_IN_MM), z_mm) for z_mm in (_HOVER_MM, -press_mm))
            plan = np.vstack(
                [
                    line((start - part) / MM, hover, pace),
                    line(hover, landing, pace / 2),
                    _on_circle(np.arange(pace / 2 - _LEAD_IN_MM, ARC_MM + _OVERRUN_MM, pace / 2), -press_mm),
                ]
            )
            high = np.clip(plan[:, 2:] / _FUNNEL_MM, 0, 1)
            offset = (noise_mm + high * demos.noise_approach_mm) * smooth_noise(rng, len(plan))
            scripts.append(part + MM * np.stack([plan, plan + offset], axis=1))
        lengths = np.array([len(script) for script in scripts])

        def act(active: Array, step: int) -> tuple[Array, Array, Array]:
            actions = np.array([scripts[index][step] for index in active])
            return actions[:, 0], actions[:, 1], lengths[active] == step + 1

        return act

    def path_error_mm(self, index: int, tip_m: Array, regions: Array) -> float | None:
        """In the plane, from the first touch on."""
        path = (tip_m[regions > 0] - self.part_m(np.array([index]))) / MM
        reference = _on_circle(np.linspace(0, ARC_MM, 2 * _BINS))
        return frechet(path[:, :2], reference[:, :2]) if len(path) else None

    def arrays(self) -> dict[str, Array]:
        return {
            **super().arrays(),
            "traced": self._traced,
            "reached": self._reached_mm,
            "along": self._along_mm,
        }
