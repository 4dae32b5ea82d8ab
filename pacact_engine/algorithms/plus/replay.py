"""The latest rows of experience."""

from typing import Any

import numpy as np

from pacact_engine.core.features import Array


class Replay:
    """A ring of named arrays, with one row for each decision. New rows take the place of the oldest."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: dict[str, Array] = {}
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, rows: dict[str, Array]) -> None:
        """Add a batch of rows, of at most the capacity."""
        count = len(next(iter(rows.values())))
        places = (self._added + np.arange(count)) % self._capacity
        for name, values in rows.items():
            if name not in self._columns:
                self._columns[name] = np.zeros((self._capacity, *values.shape[1:]), values.dtype)
            self._columns[name][places] = values
        self._added += count

    def latest(self, count: int | None = None) -> dict[str, Array]:
        """Return the last `count` rows, or all, oldest first."""
        count = len(self) if count is None else min(count, len(self))
        places = (self._added - count + np.arange(count)) % self._capacity
        return {name: values[places] for name, values in self._columns.items()}

    def sample(self, rng: np.random.Generator, count: int) -> dict[str, Array]:
        """Return rows that are drawn evenly, with replacement."""
        places = rng.integers(len(self), size=count)
        return {name: values[places] for name, values in self._columns.items()}

    def state_dict(self) -> dict[str, Any]:
        """Return the rows that are filled."""
        columns = {name: values[: len(self)] for name, values in self._columns.items()}
        return {"added": self._added, "columns": columns}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a saved state."""
        self._added = 0
        if saved["columns"]:
            self.add(saved["columns"])
        self._added = saved["added"]
