"""Any Gymnasium environment as a task."""

from abc import abstractmethod
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import IMAGE_PREFIX, STATE, Array, Observation
from pacact_engine.spec.settings import Demos
from pacact_engine.tasks.base import Demonstrator, Setup, Step, Task

Env = gymnasium.Env[Any, Any]


def _is_image(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.shape[2:] == (3,)


def _parts(space: spaces.Space[Any], value: Any, name: str = "main") -> list[tuple[str, Array]]:
    """Images under their own names, and all else as pieces of the state."""
    if isinstance(space, spaces.Dict):
        return [part for key, one in space.items() for part in _parts(one, value[key], key)]
    if _is_image(space):
        return [(IMAGE_PREFIX + name.removeprefix(IMAGE_PREFIX), np.array(value))]
    return [(STATE, np.asarray(spaces.flatten(space, value), np.float32))]


class GymTask(Task):
    """A subclass gives `make`, and may give the four methods after it.

    An episode must follow from its seed and actions alone: a job resumes by playing them again.
    """

    demonstration_noise = 0.0
    """SD of noise that demonstrations execute but do not record, in the actions' units."""

    @abstractmethod
    def make(self) -> Env: ...

    def demonstrate(self, env: Env, observation: Any) -> Any:
        """The scripted action."""
        raise PacactError(
            "This task has no demonstrator. Import a dataset for it, and name that in the spec."
        )

    def succeeded(self, env: Env, info: dict[str, Any]) -> bool:
        return bool(info.get("is_success", info.get("success", False)))

    def position_m(self, env: Env) -> Any:
        """The (x, y, z) that the replay traces."""
        return np.zeros(3)

    def force_n(self, env: Env) -> float:
        return 0.0

    def __init__(self, setup: Setup) -> None:
        self._envs = [self.make() for _ in range(setup.count)]
        self._space = self._envs[0].action_space
        if not isinstance(self._space, spaces.Box | spaces.Discrete):
            raise PacactError(f"Actions must be a Box or Discrete, not {self._space}. Wrap the environment.")
        size = spaces.flatdim(self._space)
        self.action_names = tuple(f"action_{index}" for index in range(size))
        self._latest: list[Any] = [None] * setup.count
        self._seeds, self._age = np.zeros((2, setup.count), np.int64)
        self._over = np.zeros(setup.count, bool)
        self._played = np.zeros((setup.count, setup.horizon, size))

    def _native(self, action: Array) -> Any:
        """A discrete action is learnt as one score for each choice."""
        if isinstance(self._space, spaces.Discrete):
            return int(self._space.start + action.argmax())
        assert isinstance(self._space, spaces.Box)
        return (
            action.reshape(self._space.shape)
            .clip(self._space.low, self._space.high)
            .astype(self._space.dtype)
        )

    def reset(self, ids: Array, seeds: Array) -> None:
        self._seeds[ids], self._age[ids], self._over[ids] = seeds, 0, False
        for index, seed in zip(ids, seeds, strict=True):
            self._latest[index], _ = self._envs[index].reset(seed=int(seed))

    def _step_one(self, index: int, action: Array) -> tuple[float, bool]:
        """An environment that has ended stands still, for no reward, until the episode times out."""
        if self._over[index]:
            return 0.0, False
        env = self._envs[index]
        self._played[index, self._age[index]] = action
        self._age[index] += 1
        self._latest[index], reward, terminated, truncated, info = env.step(self._native(action))
        success = self.succeeded(env, info)
        self._over[index] = success or terminated or truncated or self._age[index] == self._played.shape[1]
        return float(reward), success

    def step(self, ids: Array, actions: Array) -> Step:
        rewards, success = map(np.array, zip(*map(self._step_one, ids, actions), strict=True))
        force_n = np.array([self.force_n(self._envs[index]) for index in ids])
        fault = ~np.isfinite(rewards + force_n)
        return Step(
            tip_m=np.array([self.position_m(self._envs[index]) for index in ids]),
            wrench=np.zeros((len(ids), 6)),
            force_n=force_n,
            peak_force_n=force_n,
            regions=success.astype(np.int64),
            coverage=success.astype(float),
            success=success,
            fault=fault,
            reward_terms={"environment": np.where(fault, 0, rewards)},
        )

    def observe(self, ids: Array) -> Observation:
        seen = [_parts(self._envs[index].observation_space, self._latest[index]) for index in ids]
        return {
            key: np.stack([np.concatenate([part for name, part in one if name == key]) for one in seen])
            for key in dict(seen[0])
        }

    def true_state(self, ids: Array) -> Array:
        """An environment tells nothing beyond its observations."""
        return np.zeros((len(ids), 0), np.float32)

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        generators = [np.random.default_rng([seed, 1]) for seed in seeds]

        def act(active: Array, _: int) -> tuple[Array, Array, Array]:
            scripted = [self.demonstrate(self._envs[index], self._latest[index]) for index in active]
            actions = np.array([spaces.flatten(self._space, one) for one in scripted], float)
            noise = np.array([generators[index].normal(size=actions.shape[1]) for index in active])
            return actions, actions + self.demonstration_noise * noise, self._over[active]

        return act

    def retreat(self, ids: Array) -> Array:
        return np.zeros((len(ids), len(self.action_names)))

    def part_m(self, ids: Array) -> Array:
        return np.zeros((len(ids), 3))

    def path_error_mm(self, index: int, tip_m: Array) -> float | None:
        return None

    def arrays(self) -> dict[str, Array]:
        return {"seeds": self._seeds, "age": self._age, "played": self._played}

    def restored(self) -> None:
        ages = self._age.copy()
        self.reset(np.arange(len(ages)), self._seeds.copy())
        for index, age in enumerate(ages):
            for action in self._played[index, :age]:
                self._step_one(index, action)
