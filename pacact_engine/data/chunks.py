"""Training samples: an observation, and the next K actions of the same episode."""

import numpy as np

from pacact_engine.data.frames import Frames
from pacact_engine.features import STATE, Array, Observation


class Chunks:
    def __init__(
        self, states: Array, actions: Array, lengths: Array, frames: dict[str, Frames], size: int
    ) -> None:
        self.states, self._actions, self._frames, self._size = states, actions, frames, size
        self._episode_end = np.repeat(np.cumsum(lengths), lengths)
        left = self._episode_end - np.arange(len(states))
        self._early = np.flatnonzero(left > 0.75 * np.repeat(lengths, lengths))

    def __len__(self) -> int:
        return len(self.states)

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
        return {STATE: self.states[indices], **{key: frames[indices] for key, frames in self._frames.items()}}
