"""Training samples: an observation, and the next K actions of the same episode."""

import numpy as np

from pacact_engine.data.frames import Frames
from pacact_engine.features import Array, Observation


class Chunks:
    def __init__(self, inputs: dict[str, Frames], actions: Array, lengths: Array, size: int) -> None:
        """`inputs` and `actions` hold one row for each frame."""
        self._inputs, self._actions, self._size = inputs, actions, size
        self._episode_end = np.repeat(np.cumsum(lengths), lengths)
        left = self._episode_end - np.arange(len(actions))
        self._early = np.flatnonzero(left > 0.75 * np.repeat(lengths, lengths))

    def __len__(self) -> int:
        return len(self._actions)

    def sample(self, rng: np.random.Generator, count: int, early_share: float) -> Array:
        """Frame indices: `early_share` of them from the first quarter of an episode, the rest from anywhere."""
        early = round(count * early_share)
        return np.concatenate([rng.choice(self._early, early), rng.integers(len(self), size=count - early)])

    def actions(self, indices: Array) -> tuple[Array, Array]:
        """(n, K, d) actions, and (n, K) true where they are padding past the episode's end."""
        wanted = indices[:, None] + np.arange(self._size)
        end = self._episode_end[indices, None]
        return self._actions[np.minimum(wanted, end - 1)], wanted >= end

    def observations(self, indices: Array) -> Observation:
        return {key: values[indices] for key, values in self._inputs.items()}
