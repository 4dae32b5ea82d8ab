"""The action that keeps a robot where it is. A dataset does not say which that is, so its numbers must."""

from typing import NamedTuple

import numpy as np

from pacact_engine.analysis.offline import Hold
from pacact_engine.core.features import Array
from pacact_engine.data.chunks import Chunks

_FOLLOWING_SHARE = 0.5
"""An action is a target for the state if it lies this much nearer to it than to its own mean."""
_LEAST_CORRELATION = 0.5
_MAX_FRAMES = 20_000
_MOTION_STEPS = 2


class Held(NamedTuple):
    """How each of an action's components holds still, and the (frames, d) actions that do."""

    kinds: list[Hold]
    actions: Array


def _largest_correlation(values: Array, others: Array) -> Array:
    """Return, for each column of `values`, its largest absolute correlation with any column of `others`."""
    standard = [(table - table.mean(axis=0)) / table.std(axis=0).clip(1e-9) for table in (values, others)]
    return np.abs(standard[0].T @ standard[1]).max(axis=1) / len(values)


def _kinds(chunks: Chunks, actions: Array, states: Array) -> list[Hold]:
    frames = chunks.training[:: 1 + len(chunks) // _MAX_FRAMES]
    commanded, state = actions[frames].astype(float), states[frames].astype(float)
    with_motion = _largest_correlation(commanded, states[chunks.later(frames, _MOTION_STEPS)] - state)
    is_increment = with_motion > np.maximum(_largest_correlation(commanded, state), _LEAST_CORRELATION)
    kinds: list[Hold] = ["zero" if flag else "previous action" for flag in is_increment]
    for joint in range(min(actions.shape[1], states.shape[1])):
        from_mean = np.abs(commanded[:, joint] - commanded[:, joint].mean()).mean()
        if np.abs(commanded[:, joint] - state[:, joint]).mean() < _FOLLOWING_SHARE * from_mean:
            kinds[joint] = "present position"
    return kinds


def holding_still(chunks: Chunks, actions: Array, states: Array | None, frames: Array) -> Held:
    """Return the actions that hold still at some frames. `actions` and `states` have a row for every frame.

    A target for a joint is that joint's present position, and an increment or a velocity is zero.
    Any other component repeats the action before.
    """
    kinds: list[Hold] = ["previous action"] * actions.shape[1]
    held = actions[chunks.earlier(frames, 1)]
    if states is not None:
        kinds = _kinds(chunks, actions, states)
        for joint, kind in enumerate(kinds):
            if kind != "previous action":
                held[:, joint] = 0 if kind == "zero" else states[frames, joint]
    return Held(kinds, held)
