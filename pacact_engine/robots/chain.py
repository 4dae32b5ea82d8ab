"""Kinematics of any arm of revolute joints. Needs no simulator, so a deployed policy can use it.

A pose is five numbers: the tip's position in metres, and the x and y of the unit vector from the tip up the tool.
The tool is round, so its turn about its own axis is not commanded.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pacact_engine.core.features import Array

Vector = tuple[float, float, float]

_LEVER_M = 0.2
"""In inverse kinematics, an error of one radian counts as much as one of this distance."""
_LEAST_DAMPING = 1e-7
_MAX_STEP_RAD = 0.4
_PULL = 0.1
"""The share of the way. Much more makes the elbow swing to and fro near a singularity."""
_LEAST_AXIS_Z = 0.2
_NEXT, _PREVIOUS = [1, 2, 0], [2, 0, 1]


def _cross(first: Array, second: Array) -> Array:
    """On small arrays this is several times faster than `np.cross`."""
    return first[..., _NEXT] * second[..., _PREVIOUS] - first[..., _PREVIOUS] * second[..., _NEXT]


def tool_frames(tilts: Array) -> Array:
    """Return the (..., 3, 3) smallest rotations that turn the vertical into the axes with these (..., 2) x and y."""
    height = np.sqrt(np.maximum(1 - np.square(tilts).sum(axis=-1, keepdims=True), _LEAST_AXIS_Z**2))
    axes = np.concatenate([tilts, height], axis=-1)
    axes /= np.linalg.norm(axes, axis=-1, keepdims=True)
    halfway = axes + np.array([0, 0, 1])
    frames = np.eye(3) - halfway[..., :, None] * halfway[..., None, :] / halfway[..., 2:, None]
    frames[..., 2] = axes
    return frames


class _Matrices(NamedTuple):
    twists: Array
    """(joints, 4, 4). A joint at the angle q moves all beyond it by I + sin q twist + (1 - cos q) twist²."""
    squared_twists: Array
    lines: Array
    """(joints, 4, 2): each joint's axis and anchor, in homogeneous coordinates."""
    tool: Array
    """(4, 4): the tool's frame, at the tip."""


@dataclass(frozen=True)
class Chain:
    """An arm with every joint at zero, in the frame of its base. Lengths are in metres."""

    axes: tuple[Vector, ...]
    anchors_m: tuple[Vector, ...]
    """A point on each joint's axis."""
    ranges_rad: tuple[tuple[float, float], ...]
    tip_m: Vector
    tool_axis: Vector
    """From the tip towards the flange."""
    tool_side: Vector
    """Square to the tool. It points along the base's x whenever the tool is commanded to be vertical."""

    pose_size: ClassVar[int] = 5

    def __post_init__(self) -> None:
        if not len(self.axes) == len(self.anchors_m) == len(self.ranges_rad):
            raise ValueError("needs an anchor and a range for each axis")

    def _motions(self, joints: Array, xp: Any) -> Array:
        """Return each joint's own motion, (..., joints, 4, 4)."""
        matrices = _matrices(self)
        identity, twists, squared = (
            _constant(values, joints, xp) for values in (np.eye(4), matrices.twists, matrices.squared_twists)
        )
        angles = joints[..., None, None]
        return identity + xp.sin(angles) * twists + (1 - xp.cos(angles)) * squared

    def pose(self, joints: Array, xp: Any = np) -> Array:
        """Turn (..., joints) angles in radians into (..., 5) poses. `xp` may be torch."""
        joints = np.asarray(joints, np.float64) if xp is np else joints
        motions = self._motions(joints, xp)
        axis_and_tip = _constant(_matrices(self).tool[:, 2:], joints, xp)
        for index in reversed(range(len(self.axes))):
            axis_and_tip = motions[..., index, :, :] @ axis_and_tip
        return xp.concatenate([axis_and_tip[..., :3, 1], axis_and_tip[..., :2, 0]], -1)

    def tip(self, joints: Array, xp: Any = np) -> Array:
        """Turn (..., joints) angles in radians into (..., 3) positions of the tip. `xp` may be torch."""
        return self.pose(joints, xp)[..., :3]

    def link_motions(self, joints: Array) -> Array:
        """Return how far the link after each joint has moved from its place at zero, (n, joints, 4, 4)."""
        motions = self._motions(joints, np)
        for index in range(1, len(self.axes)):
            motions[:, index] = motions[:, index - 1] @ motions[:, index]
        return motions

    def frame_and_jacobian(self, joints: Array) -> tuple[Array, Array]:
        """Return the tool's (n, 4, 4) frames, and (n, 6, joints) speeds of its tip and then of its turning."""
        matrices, motions = _matrices(self), self.link_motions(joints)
        frames = motions[:, -1] @ matrices.tool
        lines = (motions @ matrices.lines)[..., :3, :]
        axes, anchors = lines[..., 0], lines[..., 1]
        jacobian = np.concatenate([_cross(axes, frames[:, None, :3, 3] - anchors), axes], axis=-1)
        return frames, jacobian.swapaxes(1, 2)

    def solve(self, tips_m: Array, frames: Array, joints: Array, rest: Array, iterations: int = 3) -> Array:
        """Return the (n, joints) angles that reach tips and (n, 3, 3) frames, by damped least squares from `joints`.

        With a seventh joint, the arm also moves a little towards `rest`. A pose out of reach is only approached.
        """
        low, high = np.transpose(self.ranges_rad)
        pull = np.zeros((*joints.shape, 1))
        if len(self.axes) > 6:
            pull = _PULL * (rest - joints)[..., None]
        for _ in range(iterations):
            now, jacobian = self.frame_and_jacobian(joints)
            jacobian[:, 3:] *= _LEVER_M
            turn = _cross(now[:, :3, :3].swapaxes(1, 2), frames.swapaxes(1, 2)).sum(axis=1) / 2
            error = np.hstack([tips_m - now[:, :3, 3], _LEVER_M * turn])[..., None]
            damping = _LEAST_DAMPING + 0.1 * np.square(error).sum(axis=1, keepdims=True)
            transposed = jacobian.swapaxes(1, 2)
            weights = np.linalg.solve(jacobian @ transposed + damping * np.eye(6), error - jacobian @ pull)
            step = (pull + transposed @ weights)[..., 0]
            step *= _MAX_STEP_RAD / np.maximum(np.abs(step).max(axis=1, keepdims=True), _MAX_STEP_RAD)
            joints = np.clip(joints + step, low, high)
            pull[:] = 0
        return joints


def _constant(values: Array, like: Array, xp: Any) -> Array:
    return values if xp is np else xp.asarray(values.tolist(), dtype=like.dtype)


@lru_cache(maxsize=64)
def _matrices(chain: Chain) -> _Matrices:
    axes, anchors = np.array(chain.axes), np.array(chain.anchors_m)
    twists = np.zeros((len(axes), 4, 4))
    twists[:, :3, :3] = np.cross(np.eye(3), axes[:, None])
    twists[:, :3, 3] = np.cross(anchors, axes)
    lines = np.zeros((len(axes), 4, 2))
    lines[:, :3, 0], lines[:, :3, 1], lines[:, 3, 1] = axes, anchors, 1
    tool = np.eye(4)
    across = np.cross(chain.tool_axis, chain.tool_side)
    tool[:3] = np.column_stack([chain.tool_side, across, chain.tool_axis, chain.tip_m])
    return _Matrices(twists, twists @ twists, lines, tool)
