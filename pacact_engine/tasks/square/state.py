"""The poses in Square's true state. They hold nothing of the demonstrator's plan, such as where it grasps."""

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.square.geometry import ARM
from pacact_engine.tasks.square.situation import Situation


def _cos_sin(angle: Array) -> Array:
    return np.column_stack([np.cos(angle), np.sin(angle)])


def pose_features(now: Situation, command: Array) -> Array:
    """Return (n, 32) features near unit scale, from the scene and the commanded pose and grip, (n, 7)."""
    heading = ARM.heading(now.qpos)
    cos, sin = _cos_sin(heading).T
    to_nut_mm = now.nut_mm - now.tip_mm
    ahead_mm = cos * to_nut_mm[:, 0] + sin * to_nut_mm[:, 1]
    aside_mm = cos * to_nut_mm[:, 1] - sin * to_nut_mm[:, 0]
    # A distance also comes squashed, which resolves its last millimetres. An angle also comes multiplied by
    # its symmetry: the gripper is the same after half a turn, and the nut's hole after a quarter.
    gripper = [
        _cos_sin(heading),
        10 * command[:, 3:5],
        (1e3 * command[:, :3] - now.tip_mm) / 10,
        now.opening_mm / 40 - 1,
        command[:, 6] > 0,
    ]
    nut_from_gripper = [
        to_nut_mm / 80,
        ahead_mm / 80,
        aside_mm / 80,
        np.tanh(aside_mm / 12),
        np.tanh(to_nut_mm[:, 2] / 12),
        _cos_sin(now.nut_yaw - heading),
        _cos_sin(2 * (now.nut_yaw - heading)),
    ]
    nut = [_cos_sin(now.nut_yaw), _cos_sin(4 * now.nut_yaw), 5 * now.nut_frame[:, :2, 2]]
    peg_from_nut = [now.to_peg_mm / 120, np.tanh(now.to_peg_mm / 12)]
    return np.column_stack([*gripper, *nut_from_gripper, *nut, *peg_from_nut])
