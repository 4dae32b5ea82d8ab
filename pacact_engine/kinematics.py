"""Closed-form kinematics of the six-joint arm. Needs no simulator, so a deployed policy can use it.

Joint axes, from the base: z (yaw), y (shoulder), y (elbow), x (forearm roll), y (wrist pitch), x (flange).
At zero the arm points along +x. Positions are in metres from the centre of the platform's top.
"""

from dataclasses import dataclass

import numpy as np

from pacact_engine.features import Array


@dataclass(frozen=True)
class Arm:
    shoulder_x_m: float = -0.38
    shoulder_z_m: float = 0.15
    upper_arm_m: float = 0.28
    forearm_m: float = 0.26
    tool_m: float = 0.16
    """From the wrist's centre to the lowest point of the probe."""

    def tip(self, joints: Array) -> Array:
        """(..., 6) joint angles in radians to the (..., 3) tip position."""
        yaw, shoulder, elbow, roll, pitch, _ = np.moveaxis(np.asarray(joints, np.float64), -1, 0)
        forearm = shoulder + elbow
        along = self.forearm_m + self.tool_m * np.cos(pitch)
        below = self.tool_m * np.sin(pitch) * np.cos(roll)
        side = self.tool_m * np.sin(pitch) * np.sin(roll)
        reach = self.upper_arm_m * np.cos(shoulder) + along * np.cos(forearm) - below * np.sin(forearm)
        drop = self.upper_arm_m * np.sin(shoulder) + along * np.sin(forearm) + below * np.cos(forearm)
        x = self.shoulder_x_m + reach * np.cos(yaw) - side * np.sin(yaw)
        y = reach * np.sin(yaw) + side * np.cos(yaw)
        return np.stack([x, y, self.shoulder_z_m - drop], axis=-1)

    def joints(self, tip: Array) -> Array:
        """(..., 3) tip positions to (..., 6) angles: elbow up, probe vertical, flange at a fixed heading."""
        x, y = tip[..., 0] - self.shoulder_x_m, tip[..., 1]
        reach, drop = np.hypot(x, y), self.shoulder_z_m - tip[..., 2] - self.tool_m
        upper, fore = self.upper_arm_m, self.forearm_m
        yaw = np.arctan2(y, x)
        elbow = np.arccos((reach**2 + drop**2 - upper**2 - fore**2) / (2 * upper * fore))
        shoulder = np.arctan2(drop, reach) - np.arctan2(fore * np.sin(elbow), upper + fore * np.cos(elbow))
        return np.stack(
            [yaw, shoulder, elbow, np.zeros_like(yaw), np.pi / 2 - shoulder - elbow, yaw], axis=-1
        )
