"""Any Gymnasium environment as a task."""

from abc import abstractmethod
from typing import Any

import gymnasium
import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array, Observation
from pacact_engine.spec.settings import Demos
from pacact_engine.tasks.base import Demonstrator, Setup, Step, Task
from pacact_engine.tasks.gym_spaces import ActionCodec, ObservationCodec
from pacact_engine.tasks.wrappers.checks import check_shape

Env = gymnasium.Env[Any, Any]

_SUCCESS_KEYS = ("is_success", "success")
_TRIAL_EPISODES = 5


class GymTask(Task):
    """A subclass gives `make`, and may give the methods after it.

    An episode must follow from its seed and actions alone: a job resumes by playing them again.
    """

    demonstration_noise = 0.0
    """SD of noise that demonstrations execute but do not record, in the actions' units."""

    @abstractmethod
    def make(self) -> Env:
        """Return a new environment."""

    def demonstrate(self, env: Env, observation: Any) -> Any:
        """Return the scripted action."""
        raise PacactError(
            "This task has no demonstrator. Import a dataset for it, and name that in the spec."
        )

    def succeeded(self, env: Env, info: dict[str, Any]) -> bool:
        """Return whether the episode has succeeded, which ends it."""
        return bool(next((info[key] for key in _SUCCESS_KEYS if key in info), False))

    def action_limits(self, env: Env) -> tuple[Any, Any] | None:
        """Return the lowest and highest actions, if the environment's Box is wrong. They may be infinite."""
        return None

    def position_m(self, env: Env) -> Any:
        """Return the (x, y, z) that the replay traces."""
        return None

    def part_position_m(self, env: Env) -> Any:
        """Return the (x, y, z) of the part. It is asked at the start of each episode."""
        return None

    def force_n(self, env: Env) -> float | None:
        """Return the contact force, on a task that declares `has_force`."""
        return None

    def signals(self, env: Env, info: dict[str, Any]) -> dict[str, float]:
        """Return the signals that the task declares. By default they are taken from `info`."""
        return {name: info[name] for name in self._info.signals if name in info}

    def state_vector(self, env: Env) -> Any:
        """Return the simulator's state, near unit scale, on a task that declares `has_true_state`."""
        raise PacactError("The task declares has_true_state, and does not define state_vector.")

    def __init__(self, setup: Setup) -> None:
        self._info = setup.info
        self._envs = [self.make() for _ in range(setup.count)]
        first = self._envs[0]
        self._observations = ObservationCodec(first.observation_space)
        self._actions = ActionCodec(first.action_space, self.action_limits(first))
        self.action_names = tuple(f"action_{index}" for index in range(self._actions.size))
        self._latest: list[Any] = [None] * setup.count
        """Each environment's last observation and info."""
        self._parts: list[Any] = [None] * setup.count
        self._seeds = np.zeros(setup.count, np.int64)
        self._age = np.zeros(setup.count, np.int64)
        self._over = np.zeros(setup.count, bool)
        self._played = np.zeros((setup.count, setup.horizon, self._actions.size))
        self._knows_success = type(self).succeeded is not GymTask.succeeded

    def action_bounds(self) -> tuple[Array, Array]:
        return self._actions.bounds()

    def reset(self, ids: Array, seeds: Array) -> None:
        self._seeds[ids] = seeds
        self._age[ids] = 0
        self._over[ids] = False
        for index, seed in zip(ids, seeds, strict=True):
            self._latest[index] = self._envs[index].reset(seed=int(seed))
            self._parts[index] = np.array(self.part_position_m(self._envs[index]))

    def _step_one(self, index: int, action: Array) -> tuple[float, bool, bool, bool]:
        """Return the reward, and whether the episode succeeded, failed or ran out of time.

        An environment that has ended stands still, as it must after a success under the force protocol.
        """
        if self._over[index]:
            return 0.0, False, False, False
        env = self._envs[index]
        self._played[index, self._age[index]] = action
        self._age[index] += 1
        observation, reward, terminated, truncated, info = env.step(self._actions.native(action))
        self._latest[index] = observation, info
        success = self.succeeded(env, info)
        self._knows_success |= any(key in info for key in _SUCCESS_KEYS)
        truncated = truncated or self._age[index] == self._played.shape[1]
        self._over[index] = success or terminated or truncated
        if self._over[index] and not self._knows_success:
            self._check_success_is_reported(list(info))
        return float(reward), success, terminated and not success, truncated and not (success or terminated)

    def _check_success_is_reported(self, keys: list[str]) -> None:
        """Some environments name success only when they reach it, so the script may have a few tries."""
        if type(self).demonstrate is not GymTask.demonstrate:
            with self.make() as env:
                self._knows_success = any(
                    self._script_reports_success(env, seed) for seed in range(_TRIAL_EPISODES)
                )
        if not self._knows_success:
            raise PacactError(
                "The environment never says whether an episode has succeeded: its info has neither is_success nor "
                f"success, only {keys}. Add one of them, or define `succeeded` on the task."
            )

    def _script_reports_success(self, env: Env, seed: int) -> bool:
        observation, _ = env.reset(seed=seed)
        for _ in range(self._info.horizon):
            observation, _, terminated, truncated, info = env.step(self.demonstrate(env, observation))
            if any(key in info for key in _SUCCESS_KEYS):
                return True
            if terminated or truncated:
                break
        return False

    def step(self, ids: Array, actions: Array) -> Step:
        outcomes = [self._step_one(index, action) for index, action in zip(ids, actions, strict=True)]
        rewards, success, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
        envs = [self._envs[index] for index in ids]
        force_n = _stacked([self.force_n(env) for env in envs]) if self._info.has_force else None
        signals = [self.signals(self._envs[index], self._latest[index][1]) for index in ids]
        return Step(
            success=success,
            terminated=terminated,
            truncated=truncated,
            clipped=np.any(self._actions.outside(actions), axis=1),
            reward_terms={"environment": rewards},
            signals={name: np.array([values[name] for values in signals], float) for name in signals[0]},
            tip_m=_stacked([self.position_m(env) for env in envs]),
            force_n=force_n,
            regions=success * self._info.milestone_count if self._info.milestone_count else None,
        )

    def observe(self, ids: Array) -> Observation:
        rows = [self._observations.observation(self._latest[index][0]) for index in ids]
        return {key: np.stack([row[key] for row in rows]) for key in rows[0]}

    def true_state(self, ids: Array) -> Array:
        return np.array([np.ravel(self.state_vector(self._envs[index])) for index in ids], np.float32)

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        generators = [np.random.default_rng([seed, 1]) for seed in seeds]

        def act(ids: Array, now: int) -> tuple[Array, Array, Array]:
            scripted = [self.demonstrate(self._envs[index], self._latest[index][0]) for index in ids]
            actions = np.array([self._actions.flat(action) for action in scripted])
            check_shape("The demonstrator's action", actions, (len(ids), self._actions.size))
            self._actions.check_demonstrated(actions)
            noise = np.array([generators[index].normal(size=self._actions.size) for index in ids])
            return actions, actions + self.demonstration_noise * noise, self._over[ids]

        return act

    def part_m(self, ids: Array) -> Array | None:
        return np.array([self._parts[index] for index in ids], float) if self._parts[ids[0]].ndim else None

    def render(self, ids: Array) -> Observation:
        if self._envs[0].render_mode != "rgb_array":
            return {}
        return {"view": np.array([self._envs[index].render() for index in ids])}

    def arrays(self) -> dict[str, Array]:
        return {"seeds": self._seeds, "age": self._age, "played": self._played}

    def restored(self) -> None:
        ages = self._age.copy()
        self.reset(np.arange(len(ages)), self._seeds.copy())
        for index, age in enumerate(ages):
            for action in self._played[index, :age]:
                self._step_one(index, action)


def _stacked(values: list[Any]) -> Array | None:
    return None if values[0] is None else np.array(values, float)
