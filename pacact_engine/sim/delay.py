"""Values that arrive some control steps late, by a different number in each environment."""

import numpy as np

from pacact_engine.core.features import Array


class Delay:
    def __init__(self, longest: int, example: Array) -> None:
        """`example` is one value for each environment."""
        self.past = np.zeros((len(example), longest + 1, *example.shape[1:]), example.dtype)

    def fill(self, ids: Array, values: Array) -> None:
        """At an episode's start, all of the past is the present."""
        self.past[ids] = values[:, None]

    def push(self, ids: Array, values: Array) -> None:
        self.past[ids] = np.concatenate([values[:, None], self.past[ids, :-1]], axis=1)

    def aged(self, ids: Array, steps: Array) -> Array:
        return self.past[ids, steps]
