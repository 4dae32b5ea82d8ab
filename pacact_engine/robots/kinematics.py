"""Closed-form kinematics of the six-joint arm. Needs no simulator, so a deployed policy can use it.

Joint axes, from the base: z (yaw), y (shoulder), y (elbow), x (forearm roll), y (wrist pitch), x (flange).
At zero the arm points along +x. Positions are in metres, in the scene's frame.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pacact_engine.core.features import Array


@dataclass(frozen=True)
class Arm:
    shoulder_x_m: float = -0.38
    shoulder_y_m: float = 0.0
    shoulder_z_m: float = 0.15
    upper_arm_m: float = 0.28
    forearm_m: float = 0.26
    tool_m: float = 0.16
    """From the wrist's centre to the lowest point of the tool."""

    pose_size: ClassVar[int] = 3

    def pose(self, joints: Array, xp: Any = np) -> Array:
        """Return what an absolute action commands. This arm keeps its tool vertical, so that is the tip."""
        return self.tip(joints, xp)

    def tip(self, joints: Array, xp: Any = np) -> Array:
        """(..., joints) angles in radians, the arm's six first, to the (..., 3) tip position. `xp` may be torch."""
        joints = np.asarray(joints, np.float64) if xp is np else joints
        yaw, shoulder, elbow, roll, pitch = (joints[..., index] for index in range(5))
        forearm = shoulder + elbow
        along = self.forearm_m + self.tool_m * xp.cos(pitch)
        below = self.tool_m * xp.sin(pitch) * xp.cos(roll)
        side = self.tool_m * xp.sin(pitch) * xp.sin(roll)
        reach = self.upper_arm_m * xp.cos(shoulder) + along * xp.cos(forearm) - below * xp.sin(forearm)
        drop = self.upper_arm_m * xp.sin(shoulder) + along * xp.sin(forearm) + below * xp.cos(forearm)
        x = self.shoulder_x_m + reach * xp.cos(yaw) - side * xp.sin(yaw)
        y = self.shoulder_y_m + reach * xp.sin(yaw) + side * xp.cos(yaw)
        return xp.stack([x, y, self.shoulder_z_m - drop], -1)

    def heading(self, joints: Array) -> Array:
        """The tool's turn about the vertical, (n,), from (n, joints) angles."""
        from scipy.spatial.transform import Rotation

        forearm = Rotation.from_euler("ZY", np.column_stack([joints[:, 0], joints[:, 1] + joints[:, 2]]))
        side = (forearm * Rotation.from_euler("XYX", joints[:, 3:6])).apply([0, 1, 0])
        return np.arctan2(-side[:, 0], side[:, 1])

    def _wrist_joints(self, x: Array, y: Array, drop: Array) -> tuple[Array, Array, Array]:
        """Yaw, shoulder and elbow, with the elbow up. A wrist beyond reach gets the arm stretched towards it."""
        x, y = x - self.shoulder_x_m, y - self.shoulder_y_m
        reach = np.hypot(x, y)
        upper, fore = self.upper_arm_m, self.forearm_m
        elbow = np.arccos(np.clip((reach**2 + drop**2 - upper**2 - fore**2) / (2 * upper * fore), -1, 1))
        shoulder = np.arctan2(drop, reach) - np.arctan2(fore * np.sin(elbow), upper + fore * np.cos(elbow))
        return np.arctan2(y, x), shoulder, elbow

    def joints(self, tip: Array) -> Array:
        """(..., 3) tip positions to (..., 6) angles, with the tool vertical and at heading 0."""
        drop = self.shoulder_z_m - tip[..., 2] - self.tool_m
        yaw, shoulder, elbow = self._wrist_joints(tip[..., 0], tip[..., 1], drop)
        return np.stack(
            [yaw, shoulder, elbow, np.zeros_like(yaw), np.pi / 2 - shoulder - elbow, yaw], axis=-1
        )

    def joints_for_pose(self, pose: Array, near: Array) -> Array:
        """(n, 6) angles for tip positions, tilts about x and y, and headings. The flange stays `near`'s turn."""
        from scipy.spatial.transform import Rotation

        tool = Rotation.from_euler("XYZ", pose[:, 3:]) * Rotation.from_euler("Y", np.pi / 2)
        x, y, z = (pose[:, :3] - tool.apply([self.tool_m, 0, 0])).T
        yaw, shoulder, elbow = self._wrist_joints(x, y, self.shoulder_z_m - z)
        forearm = Rotation.from_euler("ZY", np.column_stack([yaw, shoulder + elbow]))
        wrist = (forearm.inv() * tool).as_euler("XYX", suppress_warnings=True)
        wrist[:, 2] += 2 * np.pi * np.round((near[:, 5] - wrist[:, 2]) / (2 * np.pi))
        return np.column_stack([yaw, shoulder, elbow, wrist])
