"""Experience for PPO: noisy chunks, executed in a batch of environments that reset as they end."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from pacact_engine.algorithms.exploration import Decisions, decide
from pacact_engine.algorithms.optimisation import DivergenceError
from pacact_engine.core.errors import UnstableError
from pacact_engine.core.features import TRUE_STATE, Array, Observation
from pacact_engine.policies.actor_critic import Actor
from pacact_engine.tasks.base import Task

FIRST_TRAINING_SEED = 2**40
"""Far above any seed that a spec can give to demonstrations, validation or tests."""
_MAX_FAULTS = 20
"""Training fails once this many episodes, and half of all, have ended in a simulator fault."""


class Outcomes(NamedTuple):
    """What came of decisions. Each array has one entry for each."""

    rewards: Array
    executed: Array
    success: Array
    terminal: Array
    ended: Array


@dataclass(frozen=True)
class Rollout:
    observations: Observation
    """One for each decision, in order; then those that serve only to bootstrap."""
    decisions: Decisions
    """With decisions and environments flattened into the first axis."""
    outcomes: Outcomes
    """(decisions, environments)."""
    next_index: Array
    """Where in `observations` each decision led. Meaningless after a terminal end."""
    metrics: dict[str, float]


class Collector:
    def __init__(self, task: Task, count: int, horizon: int, patience: int, rng: np.random.Generator) -> None:
        self._task, self._horizon, self._patience, self._rng = task, horizon, patience, rng
        self._all = np.arange(count)
        self._steps, self._limit, self._regions, self._idle = np.zeros((4, count), np.int64)
        self._peak_n = np.zeros(count)
        self._episodes = np.zeros(2, np.int64)
        """Those that ended in a simulator fault, and all that ended."""
        self._reset(self._all)
        # First episodes are cut short at staggered times, or every rollout would show one phase of the task.
        self._limit[:] = 1 + self._all * horizon // (2 * count)

    def _reset(self, ids: Array) -> None:
        self._task.reset(ids, FIRST_TRAINING_SEED + self._rng.integers(2**60, size=len(ids)))
        self._steps[ids], self._peak_n[ids], self._limit[ids] = 0, 0, self._horizon
        self._regions[ids], self._idle[ids] = 0, 0

    def _observe(self, ids: Array) -> Observation:
        return self._task.observe(ids) | {TRUE_STATE: self._task.true_state(ids)}

    def observe(self) -> Observation:
        return self._observe(self._all)

    def run(self, chunks: Array, brief: Array) -> int:
        """Execute (environments, c, d) actions and return their control steps. `brief` ones end at a first region."""
        outcome = self._execute(chunks, defaultdict(float))
        if len(ended := np.flatnonzero(outcome.ended | (brief & (self._regions > 0)))):
            self._reset(ended)
        return int(outcome.executed.sum())

    def restore(self, saved: dict[str, Array]) -> None:
        for name, array in self.arrays().items():
            array[...] = saved[name]
        self._task.restored()

    def arrays(self) -> dict[str, Array]:
        """Live views of all the state, the simulator's included."""
        own = {"steps": self._steps, "peak": self._peak_n, "limit": self._limit, "idle": self._idle}
        return {**self._task.arrays(), **own, "regions_seen": self._regions, "episodes": self._episodes}

    def _execute(self, chunks: Array, terms: dict[str, float]) -> Outcomes:
        """Run (environments, c, d) actions. Whatever follows an episode's end is not executed."""
        count = len(self._all)
        rewards, executed = np.zeros(count), np.zeros(count, np.int64)
        success, fault = np.zeros(count, bool), np.zeros(count, bool)
        ids = self._all
        for actions in chunks.swapaxes(0, 1):
            step = self._task.step(ids, actions[ids])
            rewards[ids] += step.reward
            executed[ids] += 1
            success[ids], fault[ids] = step.success, step.fault
            self._steps[ids] += 1
            self._peak_n[ids] = np.maximum(self._peak_n[ids], step.peak_force_n)
            for name, values in step.reward_terms.items():
                terms[name] += float(values.sum())
            self._idle[ids] = np.where(step.regions > self._regions[ids], 0, self._idle[ids] + 1)
            self._regions[ids] = step.regions
            in_time = (self._steps[ids] < self._limit[ids]) & (self._idle[ids] < self._patience)
            ids = ids[~step.success & ~step.fault & in_time]
            if not len(ids):
                break
        self._episodes += [fault.sum(), count - len(ids)]
        if self._episodes[0] >= max(_MAX_FAULTS, self._episodes[1] / 2):
            raise UnstableError(*self._episodes)
        return Outcomes(rewards, executed, success, success | fault, ~np.isin(self._all, ids))

    def _metrics(self, terms: dict[str, float], chunks: int, episodes: list[Any]) -> dict[str, float]:
        metrics = {f"reward/{name}": total / chunks for name, total in terms.items()}
        if not episodes:
            return metrics
        success, steps, peak_n = np.array(episodes, float).T
        return metrics | {
            "training/success": 100 * success.mean(),
            "training/steps": np.where(success, steps, self._horizon).mean(),
            "training/peak_force_n": peak_n.max(),
        }

    @torch.no_grad()
    def collect(self, actor: Actor, length: int) -> Rollout:
        """`length` decisions in each environment."""
        count, policy = len(self._all), actor.policy
        seen, decisions, outcomes = [], [], []
        timed_out: list[Observation] = []
        next_index = np.arange(count, (length + 1) * count).reshape(length, count)
        spare = (length + 1) * count
        terms: dict[str, float] = defaultdict(float)
        episodes: list[Any] = []
        for index in range(length):
            seen.append(self.observe())
            decisions.append(decide(actor, policy.inputs(seen[-1])))
            if not decisions[-1].actions.isfinite().all():
                raise DivergenceError
            outcome = self._execute(policy.physical(decisions[-1].actions, seen[-1]), terms)
            outcomes.append(outcome)
            if len(late := np.flatnonzero(outcome.ended & ~outcome.terminal)):
                timed_out.append(self._observe(late))
                next_index[index, late] = spare + np.arange(len(late))
                spare += len(late)
            if len(ended := np.flatnonzero(outcome.ended)):
                whole = ended[self._limit[ended] == self._horizon]
                episodes += zip(outcome.success[whole], self._steps[whole], self._peak_n[whole], strict=True)
                self._reset(ended)
        seen += [self.observe(), *timed_out]
        return Rollout(
            observations={key: np.concatenate([one[key] for one in seen]) for key in seen[0]},
            decisions=Decisions(*map(torch.cat, zip(*decisions, strict=True))),
            outcomes=Outcomes(*map(np.stack, zip(*outcomes, strict=True))),
            next_index=next_index,
            metrics=self._metrics(terms, length * count, episodes),
        )
