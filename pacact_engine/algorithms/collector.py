"""Experience for post-training: chunks of actions, executed in a batch of environments that reset as they end."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pacact_engine.algorithms.augmentation import augment
from pacact_engine.algorithms.optimiser import DivergenceError
from pacact_engine.core.errors import UnstableError
from pacact_engine.core.features import TRUE_STATE, Array, Observation
from pacact_engine.spec.settings import Augment
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.tasks.base import Task
from pacact_engine.tasks.rollout import Replay, Transition, rollout

FIRST_TRAINING_SEED = 2**40
"""Far above any seed that a spec can give to demonstrations, validation or tests."""

_MAX_FAULTS = 20
"""Training fails once this many episodes, and half of all, have ended in a simulator fault."""


class Outcomes(NamedTuple):
    """What came of decisions. A decision is one chunk in one environment, and each array has an entry for each."""

    rewards: Array
    executed: Array
    """The control steps that ran. Whatever follows an episode's end is not executed."""
    success: Array
    terminal: Array
    """The episode ended with nothing more to earn, unlike after a time-out."""
    ended: Array


@dataclass(frozen=True)
class Experience:
    """Some decisions in each environment."""

    observations: Observation
    """One for each decision, in the order of `outcomes.rewards.ravel()`; then those that serve only to bootstrap."""
    outcomes: Outcomes
    """(decisions, environments)."""
    next_index: Array
    """Where in `observations` each decision led. Meaningless after a terminal end, or without bootstrapping."""
    metrics: dict[str, float]
    """The reward's terms for each chunk, and the success, steps and force of the episodes that ended."""

    @property
    def steps(self) -> int:
        """The control steps that it took."""
        return int(self.outcomes.executed.sum())

    def observations_at(self, rows: Array) -> Observation:
        """Return some of the observations as a batch."""
        return {key: values[rows] for key, values in self.observations.items()}


class Collector:
    """Plays training episodes. One times out at `horizon`, or after `patience` steps without a new milestone."""

    def __init__(
        self, task: Task, info: TaskInfo, count: int, horizon: int, patience: int, rng: np.random.Generator
    ) -> None:
        self._task = task
        self._info = info
        self._horizon = horizon
        self._patience = patience
        self._rng = rng
        self._all = np.arange(count)
        self._age = np.zeros(count, np.int64)
        self._time_limit = np.zeros(count, np.int64)
        self._milestones = np.zeros(count, np.int64)
        self._idle = np.zeros(count, np.int64)
        self._peak_n = np.zeros(count)
        self._episodes = np.zeros(2, np.int64)
        """Those that ended in a simulator fault, and all that ended."""
        self.restarts_early = np.zeros(count, bool)
        """The environments that start again once they reach the first milestone."""
        self.augmentation: Augment | None = None
        """If set, the images are augmented before the policy sees them, and are kept so."""

        self._reset(self._all)
        # First episodes are cut short at staggered times, or every rollout would show one phase of the task.
        self._time_limit[:] = 1 + self._all * horizon // (2 * count)

    def _reset(self, ids: Array) -> None:
        self._task.reset(ids, FIRST_TRAINING_SEED + self._rng.integers(2**60, size=len(ids)))
        self._time_limit[ids] = self._horizon
        for values in (self._age, self._peak_n, self._milestones, self._idle):
            values[ids] = 0

    def _observe(self, ids: Array) -> Observation:
        observation = self._task.observe(ids)
        if self.augmentation:
            observation = augment(observation, self.augmentation, int(self._rng.integers(2**63)))
        if self._info.has_true_state:
            return observation | {TRUE_STATE: self._task.true_state(ids)}
        return observation

    @property
    def state_size(self) -> int:
        """The length of the task's true state."""
        return self._task.true_state(self._all[:1]).shape[1]

    @property
    def starting(self) -> Array:
        """For each environment, whether its episode has yet to take a step."""
        return self._age == 0

    def action_bounds(self) -> tuple[Array, Array] | None:
        """Return the lowest and the highest action, if the task gives them."""
        return self._task.action_bounds()

    def _stops(self, transition: Transition) -> Array:
        ids = transition.ids
        return (
            transition.step.ended
            | (self._age[ids] >= self._time_limit[ids])
            | (self._idle[ids] >= self._patience)
        )

    def _execute(self, chunks: Array, terms: dict[str, float]) -> Outcomes:
        """Run (environments, c, d) actions, and add each term of the reward to `terms`."""
        count = len(self._all)
        outcomes = Outcomes(np.zeros(count), np.zeros(count, np.int64), *np.zeros((3, count), bool))
        for transition in rollout(self._task, Replay(chunks), self._all, chunks.shape[1], self._stops):
            ids, step = transition.ids, transition.step
            self._age[ids] += 1
            self._idle[ids] += 1
            if step.regions is not None:
                self._idle[ids[step.regions > self._milestones[ids]]] = 0
                self._milestones[ids] = step.regions
            if step.peak_force_n is not None:
                self._peak_n[ids] = np.maximum(self._peak_n[ids], step.peak_force_n)
            for name, values in step.reward_terms.items():
                terms[name] += float(values.sum())
            outcomes.rewards[ids] += step.reward
            outcomes.executed[ids] += 1
            outcomes.success[ids] = step.success
            outcomes.terminal[ids] = step.terminal
            outcomes.ended[ids] = self._stops(transition)
            self._episodes[0] += step.fault.sum()
        self._episodes[1] += outcomes.ended.sum()
        if self._episodes[0] >= max(_MAX_FAULTS, self._episodes[1] / 2):
            raise UnstableError(*self._episodes)
        return outcomes

    def _metrics(self, terms: dict[str, float], chunks: int, episodes: list[Any]) -> dict[str, float]:
        metrics = {f"reward/{name}": total / chunks for name, total in terms.items()}
        if episodes:
            success, steps, peak_n = np.array(episodes, float).T
            metrics["training/success"] = 100 * success.mean()
            metrics["training/steps"] = np.where(success, steps, self._horizon).mean()
            if self._info.has_force:
                metrics["training/peak_force_n"] = peak_n.max()
        return metrics

    def collect(
        self, choose: Callable[[Observation], Array], decisions: int, bootstrap: bool = True
    ) -> Experience:
        """Make `decisions` decisions in each environment.

        `choose` gives (environments, c, d) physical actions for their observations, which hold the true state if
        the task has one. With `bootstrap`, the observations after the last decision and after time-outs are kept too.
        """
        count = len(self._all)
        observations, timed_out, outcomes = [], [], []
        next_index = np.arange(count, (decisions + 1) * count).reshape(decisions, count)
        spare = (decisions + 1) * count
        terms: dict[str, float] = defaultdict(float)
        episodes: list[Any] = []
        for index in range(decisions):
            observations.append(self._observe(self._all))
            chunks = choose(observations[-1])
            if not np.isfinite(chunks).all():
                raise DivergenceError
            outcome = self._execute(chunks, terms)
            outcomes.append(outcome)

            whole = outcome.ended & (self._time_limit == self._horizon) & ~self.restarts_early
            episodes += zip(outcome.success[whole], self._age[whole], self._peak_n[whole], strict=True)
            outcome.ended[self.restarts_early & (self._milestones > 0)] = True
            late = np.flatnonzero(outcome.ended & ~outcome.terminal)
            if bootstrap and len(late):
                timed_out.append(self._observe(late))
                next_index[index, late] = spare + np.arange(len(late))
                spare += len(late)
            if outcome.ended.any():
                self._reset(np.flatnonzero(outcome.ended))
        if bootstrap:
            observations += [self._observe(self._all), *timed_out]
        return Experience(
            observations={
                key: np.concatenate([batch[key] for batch in observations]) for key in observations[0]
            },
            outcomes=Outcomes(*map(np.stack, zip(*outcomes, strict=True))),
            next_index=next_index,
            metrics=self._metrics(terms, decisions * count, episodes),
        )

    def _arrays(self) -> dict[str, Array]:
        return {
            "age": self._age,
            "time_limit": self._time_limit,
            "milestones": self._milestones,
            "idle": self._idle,
            "peak": self._peak_n,
            "episodes": self._episodes,
        }

    def state_dict(self) -> dict[str, Any]:
        """Return all the state, the simulator's included."""
        return {"task": self._task.state_dict(), **self._arrays()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a saved state."""
        self._task.load_state_dict(saved["task"])
        for name, array in self._arrays().items():
            array[...] = saved[name]
