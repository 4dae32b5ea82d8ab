"""The disturbances that each environment's episode runs under."""

import mujoco
import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.sim.physics import Physics
from pacact_engine.spec.settings import Disturbances

_NOMINAL = Disturbances()
_NAMES = [name for name in Disturbances.model_fields if name != "position_range_mm"]


def _rotation(axis: Array, angle_rad: float) -> Array:
    quaternion, matrix = np.empty(4), np.empty(9)
    mujoco.mju_axisAngle2Quat(quaternion, axis, angle_rad)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


class World:
    """Every draw follows from the episode's seed, so episodes stay paired across policies and conditions."""

    def __init__(self, physics: Physics, limits: Disturbances, randomised: bool) -> None:
        self.limits, self._randomised, self._physics = limits, randomised, physics
        count, cameras = physics.batch.nsim, physics.model.ncam
        self._varied = [name for name in _NAMES if getattr(limits, name) != getattr(_NOMINAL, name)]
        self.strengths = {name: np.full(count, getattr(_NOMINAL, name)) for name in _NAMES}
        self.camera_shift_m = np.zeros((count, cameras, 3))
        self.camera_turn = np.tile(np.eye(3), (count, cameras, 1, 1))
        self._seeds = np.zeros(count, np.int64)
        fields = {"friction_scale": "geom_friction", "stiffness_scale": "geom_solref"}
        self._expanded = {
            field: physics.batch.expand(field) for name, field in fields.items() if name in self._varied
        }

    def _strength(self, name: str, rng: np.random.Generator) -> float:
        nominal, limit = getattr(_NOMINAL, name), getattr(self.limits, name)
        if not self._randomised:
            return limit
        if isinstance(limit, int):
            return int(rng.integers(limit + 1))
        return nominal + (limit - nominal) * rng.uniform(-1 if name == "part_height_mm" else 0, 1)

    def draw(self, ids: Array, seeds: Array) -> None:
        self._seeds[ids] = seeds
        for index, seed in zip(ids, seeds, strict=True) if self._varied else ():
            rng = np.random.default_rng([seed, 2])
            directions = rng.normal(size=(2, *self.camera_shift_m.shape[1:]))
            directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
            for name in self._varied:
                self.strengths[name][index] = self._strength(name, rng)
            self.camera_shift_m[index] = 1e-3 * self.strengths["camera_shift_mm"][index] * directions[0]
            angle_rad = np.radians(self.strengths["camera_turn_deg"][index])
            self.camera_turn[index] = [_rotation(axis, angle_rad) for axis in directions[1]]
        model = self._physics.model
        if (friction := self._expanded.get("geom_friction")) is not None:
            friction[ids] = model.geom_friction * self.strengths["friction_scale"][ids, None, None]
        if (solref := self._expanded.get("geom_solref")) is not None:
            # A contact's stiffness goes with one over the square of its time constant.
            solref[ids, :, 0] = model.geom_solref[:, 0] / np.sqrt(
                self.strengths["stiffness_scale"][ids, None]
            )

    def degrade(self, images: Array, ids: Array, steps: Array) -> None:
        """Apply lighting and noise, in place, to (cameras, n, size, size, 3) images."""
        if not {"lighting_scale", "image_noise"} & set(self._varied):
            return
        for row, (index, step) in enumerate(zip(ids, steps, strict=True)):
            noise = np.random.default_rng([self._seeds[index], 3, step]).standard_normal(
                images[:, row].shape, np.float32
            )
            lit = images[:, row] * self.strengths["lighting_scale"][index]
            images[:, row] = np.clip(lit + self.strengths["image_noise"][index] * noise, 0, 255).round()

    def arrays(self) -> dict[str, Array]:
        cameras = {"camera_shift": self.camera_shift_m, "camera_turn": self.camera_turn}
        return {**self.strengths, **cameras, **self._expanded, "seeds": self._seeds}
