"""Training samples: an observation, and the next K actions of the same episode."""

from collections.abc import Callable

import numpy as np

from pacact_engine.core.features import Array, Observation, past_key
from pacact_engine.data.frames import Frames


class Chunks:
    """Every frame of some episodes, as the start of a sample."""

    def __init__(
        self,
        inputs: dict[str, Frames],
        actions: Array,
        lengths: Array,
        size: int,
        held_out: Array | None = None,
        observation_steps: int = 1,
    ) -> None:
        """`inputs` and `actions` hold one row for each frame. Episodes that are `held_out` are never sampled."""
        self.inputs = inputs
        self.lengths = lengths
        self._actions = actions
        self._size = size
        self._observation_steps = observation_steps
        self._episode_start = np.repeat(np.cumsum(lengths) - lengths, lengths)
        self._episode_end = np.repeat(np.cumsum(lengths), lengths)
        kept = np.repeat(np.ones(len(lengths), bool) if held_out is None else ~held_out, lengths)
        left = self._episode_end - np.arange(len(actions))
        self._early = np.flatnonzero(kept & (left > 0.75 * np.repeat(lengths, lengths)))
        self.training, self.held_out = np.flatnonzero(kept), np.flatnonzero(~kept)
        """Frame indices."""
        self.augment: Callable[[Observation], Observation] = dict
        """What is done to the observations that are returned. Pretraining sets it for each batch."""

    def __len__(self) -> int:
        return len(self.training)

    def sample(self, rng: np.random.Generator, count: int, early_share: float) -> Array:
        """Frame indices: `early_share` of them from the first quarter of an episode, the rest from anywhere."""
        early = round(count * early_share)
        return np.concatenate([rng.choice(self._early, early), rng.choice(self.training, count - early)])

    def episode_of(self, indices: Array) -> Array:
        """Return the episode that each frame is in."""
        return np.searchsorted(np.cumsum(self.lengths), indices, "right")

    def earlier(self, indices: Array, steps: int) -> Array:
        """Return the frames `steps` before, or else the episode's first."""
        return np.maximum(indices - steps, self._episode_start[indices])

    def later(self, indices: Array, steps: Array | int) -> Array:
        """The frames `steps` on, or else the episode's last."""
        return np.minimum(indices + steps, self._episode_end[indices] - 1)

    def actions(self, indices: Array) -> tuple[Array, Array]:
        """(n, K, d) actions, and (n, K) true where they are padding past the episode's end."""
        first, steps = indices[:, None], np.arange(self._size)
        rows = self.later(first, steps)
        return self._actions[rows], rows < first + steps

    def observations(self, indices: Array) -> Observation:
        """Return the observations at some frames. Before an episode's start, the past is its first frame."""
        observations: Observation = {}
        for age in range(self._observation_steps):
            frames = self.earlier(indices, age)
            observations |= {past_key(key, age): values[frames] for key, values in self.inputs.items()}
        return self.augment(observations)
