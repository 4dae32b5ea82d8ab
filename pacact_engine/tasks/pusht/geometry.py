"""PushT's dimensions, in the package's own units: pixels of a field of 512, whose y axis points down."""

import numpy as np

from pacact_engine.core.features import Array

FIELD_PX = 512.0
PUSHER_RADIUS_PX = 15.0
GOAL = np.array([256.0, 256.0, np.pi / 4])
"""A pose of the T: the position of its frame's origin, which is the middle of its top edge, and its angle."""
OUTLINE_PX = np.array(
    [(-60, 0), (60, 0), (60, 30), (15, 30), (15, 120), (-15, 120), (-15, 30), (-60, 30)], float
)
CENTRE_PX = np.array([0.0, 45.0])
"""The centre of gravity, in the T's frame."""
GYRATION_PX2 = 3000.0
"""The T's moment of inertia over its mass."""

_BOX_CENTRES_PX = np.array([(0.0, 15.0), (0.0, 75.0)])
_BOX_HALF_SIZES_PX = np.array([(60.0, 15.0), (15.0, 45.0)])


def turned(vectors: Array, angle: Array | float) -> Array:
    """Rotate (..., 2) vectors."""
    cos, sin = np.cos(angle), np.sin(angle)
    x, y = vectors[..., 0], vectors[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)


def to_field(points: Array, pose: Array) -> Array:
    """Bring (..., 2) points from the frame of a T in (..., 3) poses to the field's."""
    return pose[..., :2] + turned(points, pose[..., 2])


def to_block(points: Array, pose: Array) -> Array:
    """Bring (..., 2) points from the field's frame to that of a T in (..., 3) poses."""
    return turned(points - pose[..., :2], -pose[..., 2])


def distance_px(points: Array) -> Array:
    """Return how far (..., 2) points in the T's frame lie outside it."""
    outside = np.maximum(np.abs(points[..., None, :] - _BOX_CENTRES_PX) - _BOX_HALF_SIZES_PX, 0)
    return np.sqrt(np.square(outside).sum(axis=-1).min(axis=-1))


def error_px(poses: Array) -> Array:
    """Return how far (..., 3) poses are from the goal: the centre's distance, and the angle as an arc."""
    offset = to_field(CENTRE_PX, poses) - to_field(CENTRE_PX, GOAL)
    angle = (poses[..., 2] - GOAL[2] + np.pi) % (2 * np.pi) - np.pi
    return np.sqrt(np.square(offset).sum(axis=-1) + GYRATION_PX2 * angle**2)
