"""The two ViperX arms: where their grippers are, and smooth moves to where they should be."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from pacact_engine.core.features import Array

LEFT, RIGHT = 0, 1
GRIPPERS = ["vx300s_left/gripper_link", "vx300s_right/gripper_link"]
_JOINTS = (slice(0, 6), slice(8, 14))
"""Each arm's six joints in MuJoCo's state."""
_COMMANDS = (slice(0, 6), slice(7, 13))
_GRIPS = (6, 13)
"""Their places in an action, and those of the grips."""
_GRASP_POINT_M = np.array([0.14, 0.0, 0.0])
"""Between the fingertips. A gripper points along its x axis, and opens along its y axis."""
_IK_ITERATIONS = 20
_IK_DAMPING = 1e-3
_IK_LARGEST_STEP_RAD = 0.4


class Goal(NamedTuple):
    """Where one gripper is to be."""

    position_m: Array
    rotation: Array
    opening: float


def facing(side: int, pitch_deg: float, roll_deg: float = 0.0) -> Array:
    """Return the rotation of a gripper that points towards the other arm, and down by `pitch_deg`."""
    return Rotation.from_euler("ZYX", [180 * side, pitch_deg, roll_deg], degrees=True).as_matrix()


def grasp_point_m(data: Any, side: int) -> Array:
    """Return the point between a gripper's fingertips."""
    gripper = data.body(GRIPPERS[side])
    return gripper.xpos + gripper.xmat.reshape(3, 3) @ _GRASP_POINT_M


class Arms:
    """Turns goals into joint commands."""

    def __init__(self, model: Any, scratch: Any, command: Array) -> None:
        """`scratch` is an `MjData` to work in, and `command` the action that holds the arms where they are."""
        self._model = model
        self._scratch = scratch
        self._command = command

    def _joints_for(self, side: int, goal: Goal) -> Array:
        """Solve the inverse kinematics by damped least squares, from the present command."""
        model, data, joints = self._model, self._scratch, _JOINTS[side]
        gripper = data.body(GRIPPERS[side])
        data.qpos[joints] = self._command[_COMMANDS[side]]
        jacobian = np.zeros((6, model.nv))
        for _ in range(_IK_ITERATIONS):
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            point_m = grasp_point_m(data, side)
            turn = Rotation.from_matrix(goal.rotation @ gripper.xmat.reshape(3, 3).T).as_rotvec()
            error = np.concatenate([goal.position_m - point_m, turn])
            mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], point_m, gripper.id)
            own = jacobian[:, joints]
            change = own.T @ np.linalg.solve(own @ own.T + _IK_DAMPING * np.eye(6), error)
            change /= max(1, np.abs(change).max() / _IK_LARGEST_STEP_RAD)
            data.qpos[joints] = np.clip(data.qpos[joints] + change, *model.jnt_range[joints].T)
        return data.qpos[joints].copy()

    def move(self, steps: int, left: Goal, right: Goal) -> Iterator[Array]:
        """Yield the actions of a move that starts and ends at rest."""
        start, end = self._command, self._command.copy()
        for side, goal in ((LEFT, left), (RIGHT, right)):
            end[_COMMANDS[side]] = self._joints_for(side, goal)
            end[_GRIPS[side]] = goal.opening
        for share in np.arange(1, steps + 1) / steps:
            self._command = start + (end - start) * share**2 * (3 - 2 * share)
            yield self._command

    def hold(self) -> Iterator[Array]:
        """Yield the last command for ever."""
        while True:
            yield self._command
