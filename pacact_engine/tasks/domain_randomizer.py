"""The disturbances that change a MuJoCo scene: the part's height, contacts, and the cameras' poses."""

import mujoco
import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.sim.physics import Physics
from pacact_engine.spec.settings import Disturbances
from pacact_engine.tasks.randomisation import is_disturbed, strengths

_MODEL_FIELDS = {"friction_scale": "geom_friction", "stiffness_scale": "geom_solref"}


def _rotation(axis: Array, angle_rad: float) -> Array:
    quaternion, matrix = np.empty(4), np.empty(9)
    mujoco.mju_axisAngle2Quat(quaternion, axis, angle_rad)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


class DomainRandomizer:
    """Sets each environment's scene for its episode. Every draw follows from the episode's seed."""

    def __init__(self, physics: Physics, limits: Disturbances, randomised: bool) -> None:
        self.limits = limits
        self._randomised = randomised
        self._model = physics.model
        count, cameras = physics.batch.nsim, physics.model.ncam
        self.camera_shift_m = np.zeros((count, cameras, 3))
        self.camera_turn = np.tile(np.eye(3), (count, cameras, 1, 1))
        self._expanded = {
            field: physics.batch.expand(field)
            for name, field in _MODEL_FIELDS.items()
            if is_disturbed(limits, name)
        }

    def strengths(self, name: str, seeds: Array) -> Array:
        """Return a disturbance's strength in each of these episodes."""
        return strengths(self.limits, self._randomised, name, seeds)

    def draw(self, ids: Array, seeds: Array) -> None:
        """Set the contacts and the cameras for new episodes."""
        if is_disturbed(self.limits, "camera_shift_mm", "camera_turn_deg"):
            self._move_cameras(ids, seeds)
        if (friction := self._expanded.get("geom_friction")) is not None:
            friction[ids] = self._model.geom_friction * self.strengths("friction_scale", seeds)[:, None, None]
        if (solref := self._expanded.get("geom_solref")) is not None:
            # A contact's stiffness goes with one over the square of its time constant.
            stiffness = self.strengths("stiffness_scale", seeds)[:, None]
            solref[ids, :, 0] = self._model.geom_solref[:, 0] / np.sqrt(stiffness)

    def _move_cameras(self, ids: Array, seeds: Array) -> None:
        shifts_m = 1e-3 * self.strengths("camera_shift_mm", seeds)
        angles_rad = np.radians(self.strengths("camera_turn_deg", seeds))
        for index, seed, shift_m, angle_rad in zip(ids, seeds, shifts_m, angles_rad, strict=True):
            directions = np.random.default_rng([seed, 2]).normal(size=(2, self._model.ncam, 3))
            directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
            self.camera_shift_m[index] = shift_m * directions[0]
            self.camera_turn[index] = [_rotation(axis, angle_rad) for axis in directions[1]]

    def arrays(self) -> dict[str, Array]:
        """Return live views of the state."""
        return {"camera_shift": self.camera_shift_m, "camera_turn": self.camera_turn, **self._expanded}
