"""Where the gripper, the nut and the peg stand to one another, in mm and radians."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from pacact_engine.core.features import Array
from pacact_engine.tasks.square import geometry

GRASP_MM = np.array([62.0, 0.0, -7.0])
"""Where the fingertips go, in the nut's frame: the middle of the handle's free length, just off the table."""
CARRY_ABOVE_MM = 30.0
"""Of the nut's centre, over the top of the peg."""
LEVER_MM = 60.0
"""A turn counts as the distance that it moves a point this far out."""
SEATED_MM = 50.0
_DOWN_MM = 4.0
"""A nut this near the table may be let go."""


def _wrapped(angle: Array, period: float) -> Array:
    return (angle + period / 2) % period - period / 2


@dataclass(frozen=True)
class Situation:
    """Every array has one row for each environment."""

    qpos: Array
    """Six arm joints, two fingers, then the nut's position and quaternion."""
    peg_top_mm: Array

    @cached_property
    def tip_mm(self) -> Array:
        return 1e3 * geometry.ARM.tip(self.qpos)

    @cached_property
    def nut_mm(self) -> Array:
        return 1e3 * self.qpos[:, 8:11]

    @cached_property
    def nut_frame(self) -> Array:
        return Rotation.from_quat(self.qpos[:, 11:], scalar_first=True).as_matrix()

    @cached_property
    def nut_yaw(self) -> Array:
        return np.arctan2(self.nut_frame[:, 1, 0], self.nut_frame[:, 0, 0])

    @cached_property
    def nut_clearance_mm(self) -> Array:
        """The height of the nut's underside above the table."""
        return self.nut_mm[:, 2] - geometry.NUT_THICKNESS_MM / 2

    @cached_property
    def nut_is_down(self) -> Array:
        return self.nut_clearance_mm < _DOWN_MM

    @cached_property
    def opening_mm(self) -> Array:
        return 1e3 * self.qpos[:, 6:8].sum(axis=1)

    @cached_property
    def to_handle_mm(self) -> Array:
        return self.nut_mm + GRASP_MM[0] * self.nut_frame[:, :, 0] + [0, 0, GRASP_MM[2]] - self.tip_mm

    @cached_property
    def turn_to_handle(self) -> Array:
        """The gripper is the same after half a turn."""
        return _wrapped(self.nut_yaw - geometry.ARM.heading(self.qpos), np.pi)

    @cached_property
    def to_peg_mm(self) -> Array:
        """From the nut's centre to the peg's top."""
        return self.peg_top_mm - self.nut_mm

    @cached_property
    def turn_to_peg(self) -> Array:
        return _wrapped(-self.nut_yaw, np.pi / 2)

    @cached_property
    def off_handle_mm(self) -> Array:
        return np.linalg.norm(self.to_handle_mm[:, :2], axis=-1) + LEVER_MM * np.abs(self.turn_to_handle)

    @cached_property
    def off_peg_mm(self) -> Array:
        return np.linalg.norm(self.to_peg_mm[:, :2], axis=-1)

    @cached_property
    def held(self) -> Array:
        closed_on_it = (self.opening_mm > 22) & (self.opening_mm < geometry.HANDLE_MM[1] + 3)
        return closed_on_it & (np.linalg.norm(self.to_handle_mm, axis=-1) < 25)

    @cached_property
    def threaded(self) -> Array:
        """The peg's top is inside the hole, or above it."""
        return (self.off_peg_mm < 15) & (self.to_peg_mm[:, 2] > 4 - geometry.NUT_THICKNESS_MM / 2)

    @cached_property
    def success(self) -> Array:
        """robosuite's rule."""
        around_peg = (np.abs(self.to_peg_mm[:, :2]) < 30).all(axis=1)
        away = np.linalg.norm(self.tip_mm - self.nut_mm, axis=-1) > 42
        return around_peg & (self.nut_mm[:, 2] < SEATED_MM) & away

    @cached_property
    def remaining_mm(self) -> Array:
        """The way still to go: the gripper to the handle, then the nut up, across and down the peg."""
        down = np.maximum(self.nut_mm[:, 2] - SEATED_MM, 0)
        short = np.maximum(self.to_peg_mm[:, 2] + geometry.NUT_THICKNESS_MM / 2, 0)
        across = np.hypot(self.off_peg_mm, short) + LEVER_MM * np.abs(self.turn_to_peg)
        carry = across + np.maximum(self.nut_mm[:, 2] + short - SEATED_MM, 0)
        reach = np.hypot(self.off_handle_mm, self.to_handle_mm[:, 2]) + CARRY_ABOVE_MM
        return np.where(self.threaded, down, carry + ~self.held * reach)
