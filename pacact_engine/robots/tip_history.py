"""The last few tip positions, a fixed distance apart along the path.

Spaced by distance and not by time, so the history looks the same at any pace, and jitter adds nothing to it.
"""

import numpy as np

from pacact_engine.core.features import Array

SPACING_M = 1.5e-3


class TipHistory:
    def __init__(self, count: int, length: int) -> None:
        self.marks = np.full((count, length, 3), np.nan)
        """Newest first. NaN until an episode's first position."""

    def reset(self, ids: Array) -> None:
        self.marks[ids] = np.nan

    def update(self, ids: Array, tip_m: Array) -> None:
        fresh = np.isnan(self.marks[ids, 0, 0])
        self.marks[ids[fresh]] = tip_m[fresh, None]
        offset = tip_m - self.marks[ids, 0]
        distance = np.linalg.norm(offset, axis=-1, keepdims=True)
        # A long move leaves several marks on its straight line; older ones shift back by as many.
        added, length = (distance // SPACING_M).astype(np.int64), self.marks.shape[1]
        age = np.arange(length) - added
        on_line = (
            self.marks[ids, :1]
            - age[..., None] * SPACING_M * (offset / np.maximum(distance, SPACING_M))[:, None]
        )
        self.marks[ids] = np.where(age[..., None] < 0, on_line, self.marks[ids[:, None], np.maximum(age, 0)])

    def seen_from(self, ids: Array, tip_m: Array) -> Array:
        """(n, 3 * length) offsets from the tip."""
        return (self.marks[ids] - tip_m[:, None]).reshape(len(ids), -1).astype(np.float32)


def history_of_episodes(tip_m: Array, lengths: Array, length: int) -> Array:
    """What a policy would have seen at each of the frames of episodes laid end to end."""
    history, starts = TipHistory(len(lengths), length), np.cumsum(lengths) - lengths
    seen = np.empty((len(tip_m), 3 * length), np.float32)
    for now in range(lengths.max()):
        ids = np.flatnonzero(lengths > now)
        history.update(ids, tip_m[starts[ids] + now])
        seen[starts[ids] + now] = history.seen_from(ids, tip_m[starts[ids] + now])
    return seen
