"""The episodes of a dataset that stand out from the others, and so deserve a look before training."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from pacact_engine.core.features import ACTION, STATE, Array
from pacact_engine.data import unusual_actions
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.survey import shown_signals

LEAST_EPISODES = 8
"""Fewer do not show what is usual. Only a camera that never changes is flagged among them."""

_OUTLIER_SDS = 4.0
_MAD_TO_SD = 1.4826
_LENGTH_FACTOR = 1.5
_IDLE_S = 1.5
_MOVED_SHARE = 0.05
_JITTERS_IN_A_MOVE = 30
_FROZEN_S = 0.7
_FROZEN_SHARE = 0.2
"""Of a camera's usual change while the robot moves."""
_ACTION_FACTOR = 3.0
_ACTION_SDS = 0.25


Kind = Literal["length", "idle start", "frozen camera", "unusual actions"]


class Flag(NamedTuple):
    """One way in which an episode stands out."""

    episode: int
    kind: Kind
    reason: str


def _upper_fence(values: Array) -> Array:
    """Return the value above which one is an outlier, judged by statistics that outliers do not move."""
    median = np.median(values, axis=0)
    return median + _OUTLIER_SDS * _MAD_TO_SD * np.median(np.abs(values - median), axis=0)


def _of_length(dataset: Dataset) -> Iterator[Flag]:
    logs = np.log(dataset.lengths)
    margin = max(_upper_fence(logs) - np.median(logs), np.log(_LENGTH_FACTOR))
    usual_s = np.median(dataset.lengths) / dataset.fps
    for episode in np.flatnonzero(np.abs(logs - np.median(logs)) > margin).tolist():
        length_s = dataset.lengths[episode] / dataset.fps
        yield Flag(episode, "length", f"It takes {length_s:.1f} s, and a usual episode {usual_s:.1f} s.")


def _scaled(positions: list[Array]) -> list[Array]:
    """Weigh all joints alike, but for those that hardly move: their noise must not pass for motion."""
    spread = np.median([values.std(axis=0) for values in positions], axis=0)
    jitter = np.median(
        [np.abs(np.diff(values, 2, axis=0)).sum(axis=0) / len(values) for values in positions], axis=0
    )
    scale = np.maximum(spread, _JITTERS_IN_A_MOVE * jitter).clip(max(_MOVED_SHARE * spread.max(), 1e-9))
    return [values / scale for values in positions]


def _of_idle_start(positions: list[Array], fps: float) -> Iterator[Flag]:
    distances = [np.abs(values - values[0]).max(axis=1) for values in positions]
    threshold = _MOVED_SHARE * np.median([distance.max() for distance in distances])
    if not threshold:
        return
    has_moved = [distance > threshold for distance in distances]
    idle_s = np.array([moved.argmax() if moved.any() else len(moved) for moved in has_moved]) / fps
    usual_s = np.median(idle_s)
    longest_s = max(_upper_fence(idle_s), usual_s + _IDLE_S)
    for episode, moved in enumerate(has_moved):
        if not moved.any():
            yield Flag(episode, "idle start", "The robot never moves.")
        elif idle_s[episode] > longest_s:
            reason = f"The robot starts after {idle_s[episode]:.1f} s, and usually after {usual_s:.1f} s."
            yield Flag(episode, "idle start", reason)


def _outlying(errors: Array, names: list[str]) -> dict[int, str]:
    """Return, by episode, the components in which its (episodes, components) errors stand out."""
    usual = np.median(errors, axis=0)
    limit = np.maximum.reduce([_upper_fence(errors), _ACTION_FACTOR * usual, usual + _ACTION_SDS])
    listed = {}
    for episode in np.flatnonzero((errors > limit).any(axis=1)).tolist():
        joints = np.flatnonzero(errors[episode] > limit)
        listed[episode] = (
            "every joint" if len(joints) == len(names) else ", ".join(names[joint] for joint in joints)
        )
    return listed


def _of_actions(dataset: Dataset, actions: list[Array], states: list[Array] | None) -> Iterator[Flag]:
    names = [f"joint {name}" if name.isdecimal() else name for name in dataset.names(ACTION)]
    unexplained = (
        _outlying(unusual_actions.from_motion(actions, states, dataset.fps), names) if states else {}
    )
    for episode, joints in unexplained.items():
        yield Flag(episode, "unusual actions", f"Its actions do not go with the robot's motion, in {joints}.")
    distances = unusual_actions.from_others(actions).mean(axis=1, keepdims=True)
    for episode in _outlying(distances, ["all"]).keys() - unexplained.keys():
        factor = distances[episode, 0] / max(float(np.median(distances)), 0.01)
        yield Flag(
            episode,
            "unusual actions",
            f"Its actions are {factor:.0f} times as far from the others' as is usual.",
        )


def _positions(dataset: Dataset) -> list[Array]:
    return _scaled(dataset.by_episode(STATE if STATE in shown_signals(dataset) else ACTION))


def signal_flags(dataset: Dataset) -> list[Flag]:
    """Flag the episodes whose length, start or actions stand out. No image is read."""
    if len(dataset.lengths) < LEAST_EPISODES:
        return []
    states = dataset.by_episode(STATE) if STATE in shown_signals(dataset) else None
    actions = dataset.by_episode(ACTION)
    flags = [
        *_of_length(dataset),
        *_of_idle_start(_scaled(states or actions), dataset.fps),
        *_of_actions(dataset, actions, states),
    ]
    return sorted(flags)


class _Freeze(NamedTuple):
    moving_frames: int
    first_frame: int
    end: int


def _longest_freeze(is_still: Array, is_moving: Array) -> _Freeze:
    """Return the run of unchanged frames in which the robot moves for longest."""
    edges = np.flatnonzero(np.diff(is_still, prepend=False, append=False))
    moved = np.append(0, np.cumsum(is_moving))
    counts = moved[edges[1::2]] - moved[edges[::2]]
    if not len(counts):
        return _Freeze(0, 0, 0)
    run = int(counts.argmax())
    return _Freeze(int(counts[run]), int(edges[2 * run]), int(edges[2 * run + 1]))


def _of_camera(dataset: Dataset, camera: str, changes: Array, is_moving: Array) -> Iterator[Flag]:
    ends = np.cumsum(dataset.lengths)[:-1]
    # The upper quartile, since a camera that is slower than the dataset repeats frames.
    usual_change = np.quantile(changes[is_moving], 0.75) if is_moving.any() else 0
    still = np.split(changes <= _FROZEN_SHARE * usual_change, ends)
    freezes = [_longest_freeze(*pair) for pair in zip(still, np.split(is_moving, ends), strict=True)]
    moving_s = np.array([freeze.moving_frames for freeze in freezes]) / dataset.fps
    # A camera may well see nothing move for a part of every episode.
    longest_s = max(_upper_fence(moving_s), 2 * np.median(moving_s), _FROZEN_S)
    for episode, (freeze, own) in enumerate(zip(freezes, np.split(changes, ends), strict=True)):
        if len(own) > 1 and not own.any():
            yield Flag(episode, "frozen camera", f"{camera} never changes.")
        elif moving_s[episode] > longest_s and len(freezes) >= LEAST_EPISODES:
            span = f"from {freeze.first_frame / dataset.fps:.1f} to {freeze.end / dataset.fps:.1f} s"
            yield Flag(episode, "frozen camera", f"{camera} stands still {span}, while the robot moves.")


def camera_flags(dataset: Dataset, changes: dict[str, Array]) -> list[Flag]:
    """Flag the episodes in which a camera stands still. `changes` is as `camera_changes` gives it."""
    speeds = np.concatenate(
        [np.abs(np.diff(values, axis=0, prepend=values[:1])).max(axis=1) for values in _positions(dataset)]
    )
    is_moving = speeds > 0.3 * np.quantile(speeds, 0.75)
    return sorted(
        flag for camera in changes for flag in _of_camera(dataset, camera, changes[camera], is_moving)
    )
