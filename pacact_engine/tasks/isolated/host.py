"""What one child process holds: some of a task's episodes, and a further simulator that only draws."""

from collections.abc import Iterable
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.tasks.isolated.simulator import Report, Simulator

Columns = dict[str, Array]
"""One row for each episode that was asked for. The key `name` of a report's mapping `field` is `field/name`."""
Replay = tuple[int, int, Array, bool]
"""An episode's index, its seed, its actions so far, and whether the script chose them."""


def _flat(report: Report) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in vars(report).items():
        if isinstance(value, dict):
            row |= {f"{name}/{key}": entry for key, entry in value.items()}
        elif value is not None:
            row[name] = value
    return row


def _stacked(rows: list[dict[str, Any]]) -> Columns:
    if any(row.keys() != rows[0].keys() for row in rows):
        raise PacactError("Every report of a simulator must fill the same fields and keys.")
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


class Host:
    """Each method takes one row for each of the episodes `ids`."""

    def __init__(self, simulator: str) -> None:
        self._kind: type[Simulator] = resolve_name(simulator)
        self._simulators: dict[int, Simulator] = {}
        self._noise: dict[int, np.random.Generator] = {}

    @cached_property
    def _studio(self) -> Simulator:
        """Drawing needs a graphics context with all the meshes, which is too large to give to each episode."""
        return self._kind()

    def _reset(self, index: int, seed: int) -> Report:
        if index not in self._simulators:
            self._simulators[index] = self._kind()
        self._noise[index] = np.random.default_rng([seed, 1])
        return self._simulators[index].reset(seed)

    def _demonstrate(self, index: int) -> dict[str, Array]:
        simulator = self._simulators[index]
        action = np.array(simulator.demonstrate(), float)
        noise = simulator.demonstration_noise * self._noise[index].normal(size=action.shape)
        return {"recorded": action, "executed": action + noise}

    def _replay(self, replays: Iterable[Replay]) -> None:
        for index, seed, actions, is_scripted in replays:
            self._reset(index, seed)
            for action in actions:
                if is_scripted:
                    self._demonstrate(index)
                self._simulators[index].step(action.copy())

    def reset(self, ids: Array, seeds: Array) -> Columns:
        """Start new episodes."""
        return _stacked(
            [_flat(self._reset(int(index), int(seed))) for index, seed in zip(ids, seeds, strict=True)]
        )

    def step(self, ids: Array, actions: Array, replays: Iterable[Replay] = ()) -> Columns:
        """Take one control step. `replays` first bring episodes to where they stood in a process that is gone."""
        self._replay(replays)
        reports = [
            self._simulators[index].step(action.copy()) for index, action in zip(ids, actions, strict=True)
        ]
        return _stacked([_flat(report) for report in reports])

    def demonstrate(self, ids: Array, replays: Iterable[Replay] = ()) -> Columns:
        """Return the script's actions, to record and to execute."""
        self._replay(replays)
        return _stacked([self._demonstrate(index) for index in ids])

    def draw(self, ids: Array, poses: Array) -> Columns:
        """Return the cameras' images."""
        return _stacked([self._studio.draw(pose) for pose in poses])
