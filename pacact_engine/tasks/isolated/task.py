"""A batch of episodes of a `Simulator`, in child processes."""

from typing import Any

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array, Observation, image_dtype
from pacact_engine.spec.settings import Demos
from pacact_engine.tasks.base import Demonstrator, Setup, Step, Task
from pacact_engine.tasks.isolated.host import Columns
from pacact_engine.tasks.isolated.pool import Answer, History, Pool

_POSE = "pose"
_STEP_FIELDS = ("tip_m", "loose_part", "force_n", "peak_force_n", "regions", "coverage")


def _unanswered(count: int, answers: list[Answer]) -> Array:
    is_missing = np.ones(count, bool)
    for rows, _ in answers:
        is_missing[rows] = False
    return is_missing


def _gathered(answers: list[Answer], key: str, blank: Array) -> Array:
    """Fill the rows of `blank` that were answered."""
    for rows, columns in answers:
        if key not in columns or columns[key].shape[1:] != blank.shape[1:]:
            given = {name: values.shape[1:] for name, values in columns.items()}
            raise PacactError(
                f"The simulator must give {key} with the shape {blank.shape[1:]}. It gave {given}."
            )
        blank[rows] = columns[key]
    return blank


class IsolatedTask(Task):
    """Keeps each episode's latest report, so that only steps and images need a child.

    An episode that brings its child down, in whatever call, has a fault at its next step.
    """

    def __init__(self, setup: Setup) -> None:
        info = setup.info
        assert info.isolation
        self.joint_names = info.isolation.joint_names
        self.action_names = info.isolation.action_names
        self._info = info
        shown = info.observed(setup.recipe.scene)
        self._cameras = {key: shape for key, shape in shown.items() if len(shape) == 3}
        self._hidden = info.inputs.keys() - shown.keys()
        self._history = History(setup.count, setup.horizon, info.action_size)
        self._pool = Pool(info.isolation, self._history)
        self._latest: Columns = {}
        self._is_broken = np.zeros(setup.count, bool)
        self._has_succeeded = np.zeros(setup.count, bool)
        self._parts_m = np.zeros((setup.count, 3))

    def _keep(self, ids: Array, answers: list[Answer]) -> None:
        self._is_broken[ids] = _unanswered(len(ids), answers)
        for rows, columns in answers:
            if not self._latest:
                self._make_room(columns)
            if differing := self._latest.keys() ^ columns.keys():
                raise PacactError(
                    f"Some of the simulator's reports have {min(differing)}, and others do not."
                )
            for key, values in columns.items():
                self._latest[key][ids[rows]] = values

    def _make_room(self, columns: Columns) -> None:
        for key, values in columns.items():
            # A quantity that happens to be a whole number after a reset need not stay one.
            dtype = values.dtype if values.dtype == bool or key == "regions" else float
            self._latest[key] = np.zeros((len(self._is_broken), *values.shape[1:]), dtype)

    def _mapping(self, field: str, ids: Array) -> Columns:
        prefix = f"{field}/"
        return {
            key.removeprefix(prefix): values[ids]
            for key, values in self._latest.items()
            if key.startswith(prefix)
        }

    def reset(self, ids: Array, seeds: Array) -> None:
        self._history.restart(ids, seeds)
        self._has_succeeded[ids] = False
        self._keep(ids, self._pool.ask("reset", ids, seeds=seeds))
        if not self._latest:
            raise PacactError(f"The simulator could not start any episode. {self._pool.last_loss}")
        if "loose_part" in self._latest:
            self._parts_m[ids] = self._latest["loose_part"][ids, :3] / 1e3

    def step(self, ids: Array, actions: Array) -> Step:
        limits = self._info.action_limits
        executed = np.clip(actions, *limits) if limits else actions.astype(float)
        plays = ~self._is_broken[ids] & (self._history.age[ids] < self._info.horizon)
        self._keep(ids[plays], self._pool.ask("step", ids[plays], actions=executed[plays]))
        self._is_broken[ids] |= self._latest["fault"][ids]
        played = plays & ~self._is_broken[ids]
        self._history.add(ids[played], executed[played])

        # Under the force protocol an episode goes on after its success, which counts once.
        success = played & self._latest["success"][ids] & ~self._has_succeeded[ids]
        self._has_succeeded[ids] |= success
        terminated = played & self._latest["terminated"][ids] & ~success
        fields: dict[str, Any] = {
            name: self._latest[name][ids] for name in _STEP_FIELDS if name in self._latest
        }
        for field in ("reward_terms", "signals"):
            fields[field] = {
                name: np.where(played, values, 0) for name, values in self._mapping(field, ids).items()
            }
        return Step(
            success=success,
            terminated=terminated,
            truncated=(self._history.age[ids] >= self._info.horizon) & ~success & ~terminated,
            fault=self._is_broken[ids],
            clipped=np.any(executed != actions, axis=1),
            **fields,
        )

    def observe(self, ids: Array) -> Observation:
        return self.present(ids, self.sense(ids))

    def sense(self, ids: Array) -> Observation:
        vectors = self._mapping("observation", ids)
        sensed = {
            key: values.astype(np.float32) for key, values in vectors.items() if key not in self._hidden
        }
        return sensed | {_POSE: self.poses(ids)}

    def present(self, ids: Array, sensed: Observation) -> Observation:
        observation = {key: values for key, values in sensed.items() if key != _POSE}
        if not self._cameras:
            return observation
        answers = self._pool.ask("draw", ids, poses=sensed[_POSE].astype(float))
        self._is_broken[ids] |= _unanswered(len(ids), answers)
        for camera, shape in self._cameras.items():
            observation[camera] = _gathered(answers, camera, np.zeros((len(ids), *shape), image_dtype(shape)))
        return observation

    def poses(self, ids: Array) -> Array:
        return self._latest[_POSE][ids]

    def sensed_in(self, poses: Array) -> Observation:
        return {_POSE: poses}

    def true_state(self, ids: Array) -> Array:
        if "true_state" not in self._latest:
            raise PacactError("The task declares has_true_state, and its simulator reports no true_state.")
        return self._latest["true_state"][ids].astype(np.float32)

    def part_m(self, ids: Array) -> Array | None:
        return self._parts_m[ids] if "loose_part" in self._latest else None

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        self._history.is_scripted[: len(seeds)] = True

        def act(ids: Array, now: int) -> tuple[Array, Array, Array]:
            plays = ~self._is_broken[ids]
            answers = self._pool.ask("demonstrate", ids[plays])
            self._is_broken[ids[plays]] = _unanswered(plays.sum(), answers)
            recorded, executed = np.zeros((2, len(ids), self._info.action_size))
            recorded[plays] = _gathered(answers, "recorded", recorded[plays])
            executed[plays] = _gathered(answers, "executed", executed[plays])
            return recorded, executed, np.zeros(len(ids), bool)

        return act

    def arrays(self) -> dict[str, Array]:
        own = {"is_broken": self._is_broken, "has_succeeded": self._has_succeeded, "parts_m": self._parts_m}
        return vars(self._history) | own | {f"latest/{key}": values for key, values in self._latest.items()}

    def restored(self) -> None:
        self._pool.forget()
