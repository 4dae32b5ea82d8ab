"""How far each episode's actions are from those of the others, in two ways.

Both are in standard deviations of each component, and come as (episodes, components).
"""

import numpy as np

from pacact_engine.core.features import Array

_FRAMES_PER_EPISODE = 48
_LOOK_AHEAD_S = 0.1
_TRUSTED_SHARE = 0.7
_REFITS = 3
_RIDGE = 1e-4
_MAX_REFERENCES = 100
_NEIGHBOUR_SHARE = 0.2
"""An episode is usual if this share of the others is near it, so a few that are wrong alike still stand out."""


def _sampled(episodes: list[Array], ahead: int = 0) -> Array:
    """Return (episodes, samples, components), at even shares of each episode's length."""
    shares = np.linspace(0, 1, _FRAMES_PER_EPISODE)
    return np.stack(
        [
            values[np.minimum((shares * (len(values) - 1)).astype(int) + ahead, len(values) - 1)]
            for values in episodes
        ]
    ).astype(float)


def _standardised(values: Array) -> Array:
    spread = values.std(axis=(0, 1))
    return (values - values.mean(axis=(0, 1))) / np.where(spread > 1e-9, spread, 1)


def from_motion(actions: list[Array], states: list[Array], fps: float) -> Array:
    """Return how badly the robot's position and its next motion explain each episode's actions.

    One linear map explains targets, increments and velocities alike. It is fitted to the episodes that it
    explains best, so that wrong ones cannot bend it.
    """
    targets = _standardised(_sampled(actions))
    state = _sampled(states)
    motion = _sampled(states, ahead=max(1, round(_LOOK_AHEAD_S * fps))) - state
    ones = np.ones((*state.shape[:2], 1))
    causes = np.concatenate([_standardised(state), _standardised(motion), ones], axis=2)
    # The fit starts from the most usual episodes, since a few far-off ones would otherwise draw it to themselves.
    offsets = np.abs(targets.mean(axis=1) - np.median(targets.mean(axis=1), axis=0))
    errors = offsets
    for _ in range(_REFITS):
        worst = errors.max(axis=1)
        trusted = worst <= np.quantile(worst, _TRUSTED_SHARE)
        inputs, outputs = (values[trusted].reshape(-1, values.shape[2]) for values in (causes, targets))
        gram = inputs.T @ inputs + _RIDGE * len(inputs) * np.eye(inputs.shape[1])
        errors = np.abs(causes @ np.linalg.solve(gram, inputs.T @ outputs) - targets).mean(axis=1)
    return errors


def from_others(actions: list[Array]) -> Array:
    """Return how far each episode's course of actions is from that of a near neighbour."""
    courses = _standardised(_sampled(actions)).astype(np.float32)
    references = courses[:: 1 + len(courses) // _MAX_REFERENCES]
    rank = max(1, round(_NEIGHBOUR_SHARE * len(references)))
    distances = []
    for course in courses:
        apart = np.abs(references - course).mean(axis=1)
        distances.append(apart[np.argsort(apart.sum(axis=1))[rank]])
    return np.array(distances, float)
