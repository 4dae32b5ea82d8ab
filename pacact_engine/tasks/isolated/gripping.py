"""What the benchmarks on MuJoCo share: a gripper's contact force, and an object's place in the drawings."""

from typing import Any

import mujoco
import numpy as np

from pacact_engine.core.features import Array


class GripperForces:
    """The net contact force on each gripper, as a wrist sensor would feel it. A grip's squeeze cancels out."""

    def __init__(self, model: Any, roots: list[str]) -> None:
        """Each of `roots` names a gripper's first body."""
        self._model = model
        self._members = np.zeros((len(roots), model.nbody))
        for row, root in enumerate(roots):
            self._members[row, model.body(root).id] = 1
            # A body always comes after its parent.
            for body in range(model.body(root).id + 1, model.nbody):
                self._members[row, body] = self._members[row, model.body_parentid[body]]
        self._forces_n: list[Array] = []

    def sample(self, data: Any) -> None:
        """Take a reading. Call it after `mj_step2`, while the contacts are still those that were solved."""
        mujoco.mj_rnePostConstraint(self._model, data)
        self._forces_n.append(self._members @ data.cfrc_ext)

    def take(self) -> tuple[float, float]:
        """Return the last and the largest reading since the call before, of whichever gripper feels more."""
        if not self._forces_n:
            return 0.0, 0.0
        sizes_n = np.linalg.norm(np.array(self._forces_n)[..., 3:], axis=-1).max(axis=1)
        self._forces_n = []
        return float(sizes_n[-1]), float(sizes_n.max())


def from_above(body: Any, origin_m: Array) -> Array:
    """Return a body's position in mm from `origin_m`, and its yaw."""
    return np.append(1e3 * (body.xpos - origin_m), np.arctan2(body.xmat[3], body.xmat[0]))


def distance_mm(first_m: Array, second_m: Array) -> float:
    """Return the distance between two points."""
    return 1e3 * float(np.linalg.norm(first_m - second_m))
