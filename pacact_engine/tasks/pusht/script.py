"""A demonstrator for PushT: it looks two pushes ahead, walks round the T to the first, makes it, and looks again.

The T has no friction with the pusher, and stops as soon as it is let go. So a push along a face's normal n, at
the arm r from the centre of gravity, moves the centre along n and turns the T by (r × n) / GYRATION_PX2 for
each pixel. That is an arc, and where it ends is known in closed form.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.pusht.geometry import (
    CENTRE_PX,
    FIELD_PX,
    GYRATION_PX2,
    OUTLINE_PX,
    PUSHER_RADIUS_PX,
    distance_px,
    error_px,
    to_block,
    to_field,
    turned,
)

Look = Callable[[], tuple[Array, Array]]
"""Returns the pusher's position and the T's pose."""

_LEFT_CONTACTS = [
    ((-52, 0), (0, 1)),
    ((-25, 0), (0, 1)),
    ((-60, 15), (1, 0)),
    ((-50, 30), (0, -1)),
    ((-15, 58), (1, 0)),
    ((-15, 85), (1, 0)),
    ((-15, 110), (1, 0)),
]
_CONTACTS = np.array(
    [((0, 0), (0, 1)), ((0, 120), (0, -1)), *_LEFT_CONTACTS, *(np.array(_LEFT_CONTACTS) * (-1, 1))], float
)
"""The points of the outline at which the script pushes, each with its inward normal."""
_POINTS, _NORMALS = _CONTACTS[:, 0], _CONTACTS[:, 1]
_ARMS = _POINTS - CENTRE_PX
_CURVATURES = (_ARMS[:, 0] * _NORMALS[:, 1] - _ARMS[:, 1] * _NORMALS[:, 0]) / GYRATION_PX2
_EVERY_CONTACT = np.arange(len(_CONTACTS))

_TOUCHING = _POINTS - PUSHER_RADIUS_PX * _NORMALS
_WAITING = _TOUCHING - 9 * _NORMALS
"""Where the pusher's centre stands during a push, and before it."""
_CORNERS = np.array([(-82, -22), (82, -22), (82, 52), (37, 142), (-37, 142), (-82, 52)], float)
_WAYPOINTS = np.concatenate([_WAITING, _CORNERS])
_CLEARANCE_PX = PUSHER_RADIUS_PX + 4
_ALONG = np.linspace(0, 1, 24)[:, None]

_LENGTH_SHARES = np.array([0.08, 0.16, 0.28, 0.42, 0.6, 0.8, 1.0, 1.3])
"""The lengths of the pushes that are tried, as shares of the error."""
_LONGEST_PUSH_PX = 140.0
_WALK_LEAD_PX = 50.0
_PUSH_LEAD_PX = 22.0
"""How far the command runs ahead of the pusher, which then covers about 0.4 of this in a step."""
_STEPS_PER_WALKED_PX = 1 / 18
_STEPS_PER_PUSHED_PX = 1 / 9
_STEPS_PER_PUSH = 6.0
_STEPS_PER_LOG_ERROR = 35.0
_GOOD_ENOUGH_PX = 1.5
_WALL_PX = 8.0
_PATIENCE_STEPS = 40


def _pushed(poses: Array, contacts: Array | int, lengths_px: Array | float) -> Array:
    """Return the poses after pushes that move the centre so far along its arc. The arguments broadcast."""
    turn = _CURVATURES[contacts] * lengths_px
    chord_px = lengths_px * np.sinc(turn / (2 * np.pi))
    angle = poses[..., 2] + turn
    centre = to_field(CENTRE_PX, poses) + chord_px[..., None] * turned(_NORMALS[contacts], angle - turn / 2)
    return np.concatenate([centre - turned(CENTRE_PX, angle), angle[..., None]], axis=-1)


def _straight_px(start: Array) -> Array:
    """Return the distance from a point in the T's frame to each waypoint, or infinity where the T is in the way."""
    lines = _WAYPOINTS - start
    clearance_px = distance_px(start + _ALONG * lines[:, None]).min(axis=1)
    is_free = clearance_px >= min(_CLEARANCE_PX, float(distance_px(start)) - 0.5)
    return np.where(is_free, np.linalg.norm(lines, axis=1), np.inf)


def _between_waypoints() -> tuple[Array, Array]:
    """Return the shortest walks' lengths, and the waypoint that each goes to first (Floyd and Warshall)."""
    walks_px = np.array([_straight_px(waypoint) for waypoint in _WAYPOINTS])
    first = np.tile(np.arange(len(_WAYPOINTS)), (len(_WAYPOINTS), 1))
    for corner in range(len(_WAITING), len(_WAYPOINTS)):
        through_px = walks_px[:, corner, None] + walks_px[corner]
        first = np.where(through_px < walks_px, first[:, corner, None], first)
        walks_px = np.minimum(walks_px, through_px)
    return walks_px, first


_WALKS_PX, _FIRST_WAYPOINT = _between_waypoints()


def _in_field(points: Array, margin_px: float) -> Array:
    return np.all(np.abs(points - FIELD_PX / 2) <= FIELD_PX / 2 - margin_px, axis=-1)


def _tried_pushes(poses: Array) -> tuple[Array, Array, Array]:
    """Return the lengths, end poses and steps of every push from (..., 3) poses, on two more axes."""
    poses = poses[..., None, None, :]
    lengths_px = _LENGTH_SHARES * np.minimum(error_px(poses), _LONGEST_PUSH_PX)
    ends = _pushed(poses, _EVERY_CONTACT[:, None], lengths_px)
    steps = _STEPS_PER_PUSH + _STEPS_PER_PUSHED_PX * lengths_px * (
        1 + GYRATION_PX2 * _CURVATURES[:, None] ** 2
    )
    return np.broadcast_to(lengths_px, steps.shape), ends, steps


def _steps_left(poses: Array) -> Array:
    """Guess the steps to the goal: each few pushes take away a fixed share of the error."""
    return _STEPS_PER_LOG_ERROR * np.log(np.maximum(error_px(poses) / _GOOD_ENOUGH_PX, 1))


def _best_push(pusher: Array, pose: Array) -> tuple[int, Array]:
    """Return the contact and the end pose of the push that starts the quickest pair of them."""
    walks_px = (_straight_px(to_block(pusher, pose))[:, None] + _WALKS_PX[:, _EVERY_CONTACT]).min(axis=0)
    _, ends, first_steps = _tried_pushes(pose)
    _, later_ends, second_steps = _tried_pushes(ends)
    second_steps = (
        second_steps + _STEPS_PER_WALKED_PX * _WALKS_PX[: len(_CONTACTS), None, : len(_CONTACTS), None]
    )
    afterwards = np.minimum(_steps_left(ends), (second_steps + _steps_left(later_ends)).min(axis=(2, 3)))
    total = _STEPS_PER_WALKED_PX * np.minimum(walks_px, FIELD_PX)[:, None] + first_steps + afterwards
    can_start = _in_field(to_field(_TOUCHING, pose), 0)[:, None]
    clears_walls = _in_field(to_field(OUTLINE_PX, ends[..., None, :]), _WALL_PX).all(axis=-1)
    total += 1000 * ~can_start + 100 * ~clears_walls
    contact, length = np.unravel_index(np.argmin(total), total.shape)
    return int(contact), ends[contact, length]


def _walk(look: Look, contact: int) -> Iterator[Array]:
    """Lead the pusher round the T until it faces the contact."""
    for _ in range(_PATIENCE_STEPS):
        pusher, pose = look()
        here = to_block(pusher, pose)
        if np.linalg.norm(here - _WAITING[contact]) < 10:
            return
        # The slight preference for long first legs keeps the pusher from turning back to a corner it has cut.
        waypoint = np.argmin(0.99 * _straight_px(here) + _WALKS_PX[:, contact])
        lead_px = _WALK_LEAD_PX
        while (leg_px := math.dist(_WAYPOINTS[waypoint], here)) < lead_px and waypoint != contact:
            here = _WAYPOINTS[waypoint]
            lead_px = 0.5 * (lead_px - leg_px)
            waypoint = _FIRST_WAYPOINT[waypoint, contact]
        yield to_field(here + (_WAYPOINTS[waypoint] - here) * min(1, lead_px / max(leg_px, 1e-9)), pose)


def _push(look: Look, contact: int, end: Array) -> Iterator[Array]:
    """Push until the T has come as near to `end` as this contact can bring it."""
    curvature = _CURVATURES[contact]
    gearing = 1 + GYRATION_PX2 * curvature**2
    """The pusher moves this far for each pixel of the centre."""
    close_enough_px = 0.3 + 0.06 * error_px(end)
    for step in range(_PATIENCE_STEPS):
        _, pose = look()
        ahead_px = (to_block(to_field(CENTRE_PX, end), pose) - CENTRE_PX) @ _NORMALS[contact]
        left_px = (ahead_px + GYRATION_PX2 * curvature * (end[2] - pose[2])) / gearing
        if step and left_px * gearing < close_enough_px:
            return
        lead_px = np.clip(left_px + 0.2 / gearing, 0, _PUSH_LEAD_PX / gearing)
        yield to_field(_TOUCHING[contact], _pushed(pose, contact, lead_px))


def script(look: Look) -> Iterator[Array]:
    """Yield the position to command at each control step."""
    while True:
        contact, end = _best_push(*look())
        for action in _walk(look, contact):
            yield np.clip(action, 0, FIELD_PX)
        for action in _push(look, contact, end):
            yield np.clip(action, 0, FIELD_PX)
