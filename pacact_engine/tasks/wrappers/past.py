"""Wrappers that keep the last few control steps: delays, past frames and the tip's history."""

import numpy as np

from pacact_engine.core.features import STATE, TIP_HISTORY, Array, Observation, past_key, split_key
from pacact_engine.robots.chain import Chain
from pacact_engine.robots.kinematics import Arm
from pacact_engine.robots.tip_history import TipHistory
from pacact_engine.spec.settings import Demos
from pacact_engine.tasks.base import Demonstrator, Setup, Step, Task
from pacact_engine.tasks.randomisation import strengths
from pacact_engine.tasks.wrappers.base import Wrapper


class _Remembering(Wrapper):
    """Keeps what was sensed at each of the last steps. At an episode's start, all of the past is the present."""

    def __init__(self, inner: Task, count: int, steps: int) -> None:
        super().__init__(inner)
        self._shape = count, steps
        self._past: Observation = {}
        """Each value is (environments, steps, ...), newest first."""

    def reset(self, ids: Array, seeds: Array) -> None:
        self.inner.reset(ids, seeds)
        for key, values in self.inner.sense(ids).items():
            if key not in self._past:
                self._past[key] = np.zeros((*self._shape, *values.shape[1:]), values.dtype)
            self._past[key][ids] = values[:, None]

    def step(self, ids: Array, actions: Array) -> Step:
        step = self.inner.step(ids, actions)
        for key, values in self.inner.sense(ids).items():
            self._past[key][ids] = np.concatenate([values[:, None], self._past[key][ids, :-1]], axis=1)
        return step

    def arrays(self) -> dict[str, Array]:
        return dict(self._past)


class ObservationDelay(_Remembering):
    """Shows the policy what was sensed some control steps ago."""

    def __init__(self, inner: Task, setup: Setup) -> None:
        super().__init__(inner, setup.count, setup.disturbances.observation_delay_steps + 1)
        self._setup = setup
        self.observation_delays = np.zeros(setup.count, np.int64)

    def reset(self, ids: Array, seeds: Array) -> None:
        super().reset(ids, seeds)
        setup = self._setup
        self.observation_delays[ids] = strengths(
            setup.disturbances, setup.randomised, "observation_delay_steps", seeds
        )

    def sense(self, ids: Array) -> Observation:
        return {key: values[ids, self.observation_delays[ids]] for key, values in self._past.items()}

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"delays": self.observation_delays}


class PastFrames(_Remembering):
    """Adds the observations of the steps before the present one, each under `past_key`."""

    def sense(self, ids: Array) -> Observation:
        ages = range(self._shape[1])
        return {past_key(key, age): values[ids, age] for key, values in self._past.items() for age in ages}

    def present(self, ids: Array, sensed: Observation) -> Observation:
        frames: list[Observation] = [{} for _ in range(self._shape[1])]
        for key, values in sensed.items():
            name, age = split_key(key)
            frames[age][name] = values
        return {
            past_key(key, age): values
            for age, frame in enumerate(frames)
            for key, values in self.inner.present(ids, frame).items()
        }


class ActionDelay(Wrapper):
    """Executes each action some control steps after it was given."""

    def __init__(self, inner: Task, setup: Setup) -> None:
        super().__init__(inner)
        self._setup = setup
        self.action_delays = np.zeros(setup.count, np.int64)
        self._past = np.zeros(
            (setup.count, setup.disturbances.action_delay_steps + 1, setup.info.action_size)
        )
        """Newest first. NaN stands for a past that the episode's first action is to fill."""

    def reset(self, ids: Array, seeds: Array) -> None:
        self.inner.reset(ids, seeds)
        setup = self._setup
        self.action_delays[ids] = strengths(setup.disturbances, setup.randomised, "action_delay_steps", seeds)
        still = self.inner.hold(ids)
        self._past[ids] = np.nan if still is None else still[:, None]

    def step(self, ids: Array, actions: Array) -> Step:
        earlier = self._past[ids, :-1]
        earlier = np.where(np.isnan(earlier), actions[:, None], earlier)
        self._past[ids] = np.concatenate([actions[:, None], earlier], axis=1)
        return self.inner.step(ids, self._past[ids, self.action_delays[ids]])

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        """A script's episode goes on until its last action has arrived."""
        script = self.inner.demonstrator(seeds, demos)
        last_given_at = np.full(len(seeds), np.inf)

        def act(ids: Array, now: int) -> tuple[Array, Array, Array]:
            recorded, executed, is_last = script(ids, now)
            last_given_at[ids[is_last]] = np.minimum(last_given_at[ids[is_last]], now)
            return recorded, executed, last_given_at[ids] + self.action_delays[ids] <= now

        return act

    def arrays(self) -> dict[str, Array]:
        return {"past": self._past, "delays": self.action_delays}


class WithTipHistory(Wrapper):
    """Adds the last positions of the arm's tip, a fixed distance apart along its path."""

    def __init__(self, inner: Task, count: int, arm: Arm | Chain, length: int) -> None:
        super().__init__(inner)
        self._arm = arm
        self._history = TipHistory(count, length)

    def _follow(self, ids: Array) -> None:
        self._history.update(ids, self._arm.tip(self.inner.sense(ids)[STATE]))

    def reset(self, ids: Array, seeds: Array) -> None:
        self.inner.reset(ids, seeds)
        self._history.reset(ids)
        self._follow(ids)

    def step(self, ids: Array, actions: Array) -> Step:
        step = self.inner.step(ids, actions)
        self._follow(ids)
        return step

    def sense(self, ids: Array) -> Observation:
        sensed = self.inner.sense(ids)
        return sensed | {TIP_HISTORY: self._history.seen_from(ids, self._arm.tip(sensed[STATE]))}

    def present(self, ids: Array, sensed: Observation) -> Observation:
        own = {key: values for key, values in sensed.items() if key != TIP_HISTORY}
        return self.inner.present(ids, own) | {TIP_HISTORY: sensed[TIP_HISTORY]}

    def arrays(self) -> dict[str, Array]:
        return {"marks": self._history.marks}
