"""Demonstrators for ALOHA: timed moves, each aimed by where the objects are when it starts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.aloha.arms import LEFT, RIGHT, Arms, Goal, facing, grasp_point_m

_OPEN, _SHUT = 1.0, 0.0
_PITCH_DEG = 60.0
_X = np.array([1.0, 0.0, 0.0])
_HANDOVER_M = np.array([0.0, 0.5, 0.22])
_INSERTION_M = np.array([0.0, 0.5, 0.14])
_GRASP_HEIGHT_M = 0.022


def _over(data: Any, side: int, body: str, height_m: float, opening: float) -> Goal:
    """Return the goal of a gripper that leans over an object on the table."""
    x_m, y_m, _ = data.body(body).xpos
    return Goal(np.array([x_m, y_m, height_m]), facing(side, _PITCH_DEG), opening)


def transfer(arms: Arms, data: Any) -> Iterator[Array]:
    """The right arm picks up the cube by its sides, and the left takes it by its top and bottom."""
    left = Goal(_HANDOVER_M - 0.12 * _X, facing(LEFT, 0, 90), _OPEN)
    yield from arms.move(50, left, _over(data, RIGHT, "box", 0.1, _OPEN))
    right = _over(data, RIGHT, "box", _GRASP_HEIGHT_M, _OPEN)
    yield from arms.move(30, left, right)
    right = right._replace(opening=_SHUT)
    yield from arms.move(25, left, right)
    right = right._replace(position_m=_HANDOVER_M)
    yield from arms.move(45, left, right)
    left = left._replace(position_m=data.body("box").xpos - 0.005 * _X)
    yield from arms.move(35, left, right)
    yield from arms.move(20, left._replace(opening=_SHUT), right)
    yield from arms.hold()


def insertion(arms: Arms, data: Any) -> Iterator[Array]:
    """The left arm lifts the socket and the right the peg. They line them up, and bring them together."""
    yield from arms.move(50, _over(data, LEFT, "socket", 0.1, _OPEN), _over(data, RIGHT, "peg", 0.1, _OPEN))
    left = _over(data, LEFT, "socket", _GRASP_HEIGHT_M, _OPEN)
    right = _over(data, RIGHT, "peg", _GRASP_HEIGHT_M, _OPEN)
    yield from arms.move(30, left, right)
    left, right = left._replace(opening=_SHUT), right._replace(opening=_SHUT)
    yield from arms.move(30, left, right)
    left = left._replace(position_m=_INSERTION_M - 0.085 * _X)
    right = right._replace(position_m=_INSERTION_M + 0.085 * _X)
    yield from arms.move(55, left, right)
    # The peg's tip goes to points on the socket's axis: before its mouth, and then past the face of its pin.
    for steps, from_centre_m in ((30, 0.075), (35, 0.03), (25, 0.025)):
        socket, peg = data.body("socket"), data.body("peg")
        tip_m = peg.xpos - 0.06 * peg.xmat[::3]
        shift_m = socket.xpos + from_centre_m * socket.xmat[::3] - tip_m
        left = left._replace(position_m=grasp_point_m(data, LEFT) - shift_m / 2)
        right = right._replace(position_m=grasp_point_m(data, RIGHT) + shift_m / 2)
        yield from arms.move(steps, left, right)
    yield from arms.hold()
