"""A demonstrator for robosuite's Square: grasp the handle, turn the nut square with the peg, lower it, let go."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from pacact_engine.core.features import Array

TABLE_M = np.array([0.0, 0.0, 0.82])
PEG_M = np.array([0.23, 0.1, 0.82])
"""The middle of the table's top, and the foot of the square peg."""
OVER_PEG_M = PEG_M + np.array([0.0, 0.0, 0.165])
GRIP_SITE, HANDLE_SITE, NUT_BODY = "gripper0_right_grip_site", "SquareNut_handle_site", "SquareNut_main"

_UNIT_M, _UNIT_RAD = 0.05, 0.5
"""What an action of 1 asks the controller for."""
_LARGEST_TURN = 0.6
_OPEN, _SHUT = -1.0, 1.0
_UP = np.array([0.0, 0.0, 1.0])


def _yaw(frame: Any) -> float:
    return float(np.arctan2(frame.xmat[3], frame.xmat[0]))


def _nearest(angle: float, to: float, period: float) -> float:
    """Return the angle nearest `to` that differs from `angle` by whole periods."""
    return to + (angle - to + period / 2) % period - period / 2


class Script:
    """Each phase steers the gripper to a goal until it is there."""

    def __init__(self, data: Any) -> None:
        self._grip = data.site(GRIP_SITE)
        self._handle = data.site(HANDLE_SITE)
        self._nut = data.body(NUT_BODY)

    def _towards(self, shift_m: Array, yaw: float, grip: float) -> Array:
        """Return the action that moves the gripper by `shift_m`, and turns it to point down at this yaw."""
        wanted = Rotation.from_euler("ZX", [yaw, np.pi])
        turn = (wanted * Rotation.from_matrix(self._grip.xmat.reshape(3, 3)).inv()).as_rotvec() / _UNIT_RAD
        move = shift_m / _UNIT_M
        move /= max(1.0, float(np.linalg.norm(move)))
        turn /= max(1.0, float(np.linalg.norm(turn)) / _LARGEST_TURN)
        return np.concatenate([move, turn, [grip]])

    def _to_handle_m(self) -> Array:
        """The grasp is a little above the handle's middle, so that the fingertips clear the table."""
        return self._handle.xpos + 0.004 * _UP - self._grip.xpos

    def _grasp(self, yaw: float) -> Iterator[Array]:
        while True:
            shift_m = self._to_handle_m()
            off_m = np.linalg.norm(shift_m[:2]) + 0.06 * abs(_nearest(_yaw(self._grip), yaw, 2 * np.pi) - yaw)
            if np.linalg.norm(shift_m) < 0.006:
                break
            # The gripper comes down a funnel, so that it is lined up before its fingers pass the handle.
            yield self._towards(shift_m + _UP * np.clip(2 * (off_m - 0.006), 0, 0.07), yaw, _OPEN)
        for _ in range(8):
            yield self._towards(self._to_handle_m(), yaw, _SHUT)

    def _yaw_for(self, nut_yaw: float) -> float:
        """Return the gripper's yaw at which the nut, as it is held, has this one."""
        return _yaw(self._grip) + nut_yaw - _yaw(self._nut)

    def _carry(self, nut_yaw: float) -> Iterator[Array]:
        while True:
            shift_m = OVER_PEG_M - self._nut.xpos
            twist = abs(_nearest(_yaw(self._nut), nut_yaw, 2 * np.pi) - nut_yaw)
            if np.linalg.norm(shift_m[:2]) < 0.003 and twist < 0.04:
                return
            # The nut rises before it travels, or it would strike the peg's side.
            shift_m[:2] *= np.clip((0.12 - shift_m[2]) / 0.08, 0, 1)
            yield self._towards(shift_m, self._yaw_for(nut_yaw), _SHUT)

    def _lower(self, nut_yaw: float) -> Iterator[Array]:
        while self._nut.xpos[2] > PEG_M[2] + 0.06:
            shift_m = (PEG_M - self._nut.xpos) * (2, 2, 0) - 0.025 * _UP
            yield self._towards(shift_m, self._yaw_for(nut_yaw), _SHUT)

    def actions(self) -> Iterator[Array]:
        """Yield the action of each control step."""
        start_yaw = _yaw(self._grip)
        # The fingers close along the gripper's x axis, across the handle.
        grasp_yaw = _nearest(_yaw(self._nut) + np.pi / 2, start_yaw, np.pi)
        yield from self._grasp(grasp_yaw)
        # Of the ways in which the nut fits, the nearest whose handle does not point away from the robot.
        nut_yaw = _nearest(
            0, np.clip(_nearest(_yaw(self._nut), np.pi, 2 * np.pi), np.pi / 2, 1.5 * np.pi), np.pi / 2
        )
        yield from self._carry(nut_yaw)
        yield from self._lower(nut_yaw)
        while True:
            yield self._towards(0.01 * _UP, _yaw(self._grip), _OPEN)
