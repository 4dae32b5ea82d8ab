"""Square's demonstrator. Each action follows from the present alone, so it recovers from any push or slip."""

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.square.situation import CARRY_ABOVE_MM, LEVER_MM, Situation

_GAIN = 0.3
"""The share of an error that one control step takes away."""
_STRIDE_MM = 8.0
_CAREFUL_MM = 3.0
"""The stride while the nut comes down on the peg."""
_TURN_RAD = 0.08
_LOWERING_MM = 6.0
"""The stride while the nut slides down the peg."""


def _towards(error: Array, limit: Array) -> Array:
    """For (n, size) errors and (n, 1) limits on the step's length."""
    length = np.linalg.norm(error, axis=-1, keepdims=True)
    return error * np.minimum(_GAIN, limit / np.maximum(length, 1e-9))


def _fetching(now: Situation, closing: Array) -> tuple[Array, Array, Array]:
    """Down a funnel onto the handle. Returns the way to go, the turn, and whether to close."""
    off, height = now.off_handle_mm, -now.to_handle_mm[:, 2]
    way = now.to_handle_mm.copy()
    way[:, 2] += np.clip(3 * (off - 4), 0, 70)
    missed = now.opening_mm < 22
    return way, now.turn_to_handle, (np.maximum(off, height) < np.where(closing, 12, 5)) & ~missed


def _carrying(now: Situation) -> tuple[Array, Array, Array]:
    """Up, over the peg, and down a funnel onto it. The gripper opens once the nut is down on the table."""
    off, below_top = now.off_peg_mm + LEVER_MM / 2 * np.abs(now.turn_to_peg), now.to_peg_mm[:, 2]
    way = now.to_peg_mm.copy()
    way[:, 2] += np.interp(off, [2, 5, 10], [-40, 15, CARRY_ABOVE_MM])
    way[now.threaded, 2] = -now.nut_clearance_mm[now.threaded]
    would_strike = ~now.threaded & (below_top > -8) & (now.off_peg_mm < 110) & (now.off_peg_mm > 15)
    way[would_strike, :2] = 0
    return way, now.turn_to_peg, ~(now.threaded & now.nut_is_down)


def script(now: Situation, command: Array, pace: Array) -> Array:
    """(n, 7) actions, from the commanded pose and grip, (n, 7), and each episode's share of the usual speed."""
    carrying, pace = now.held | now.threaded, pace[:, None]
    way, turn, close = (
        np.where(carrying, one.T, other.T).T
        for one, other in zip(_carrying(now), _fetching(now, command[:, 6] > 0), strict=True)
    )
    careful = now.held & ~now.threaded & (way[:, 2] < 0)
    vertical_stride_mm = np.select([careful, now.threaded], [_CAREFUL_MM, _LOWERING_MM], _STRIDE_MM)
    return np.column_stack(
        [
            1e-3 * _towards(way[:, :2], pace * _STRIDE_MM),
            1e-3 * _towards(way[:, 2:], pace * vertical_stride_mm[:, None]),
            -_GAIN * command[:, 3:5],
            _towards(turn[:, None], pace * _TURN_RAD),
            np.where(close, 1.0, -1.0),
        ]
    )
