"""Collect failures: run a pretrained policy on episodes of its own, and store those that go wrong."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pacact_engine.algorithms.episode_log import EpisodeLog, Gathering, batch_size
from pacact_engine.core.features import FAILING, Array, Observation, split_key
from pacact_engine.core.layout import POLICY
from pacact_engine.data.writer import Episode
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.checkpoint import read_input_policy
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Task
from pacact_engine.tasks.building import make_task
from pacact_engine.tasks.rollout import Observe, Replay, Transition, rollout

_TAIL_STEPS = 60
"""Of the failing part, what is kept. A policy that is stuck shows nothing new after that."""
_SETTLED = 0.99


def failing_from(progress: Array, too_hard: Array, success: bool) -> int | None:
    """Return the first step that pressed too hard, or the one after the last that made progress. None: no failure."""
    starts = np.flatnonzero(too_hard)[:1].tolist()
    if not success:
        reached = np.append(0, progress.cumsum())
        starts.append(min(int(np.argmax(reached >= _SETTLED * reached.max())), len(progress) - 1))
    return min(starts, default=None)


class _WatchedReplay(Replay):
    """Plays given actions, and holds what was observed before the latest ones."""

    observation: Observation

    def act(self, ids: Array, observe: Observe) -> Array:
        self.observation = {key: values for key, values in observe(ids).items() if not split_key(key)[1]}
        return super().act(ids, observe)


def _play(task: Task, info: TaskInfo, policy: Policy, seeds: Array, context: Context) -> Iterator[Episode]:
    every = np.arange(len(seeds))
    actions = np.zeros((len(seeds), info.horizon, info.action_size))
    progress = np.zeros((len(seeds), info.horizon))
    too_hard = np.zeros((len(seeds), info.horizon), bool)
    success = np.zeros(len(seeds), bool)
    lengths = np.zeros(len(seeds), np.int64)
    task.reset(every, seeds)
    for now, ids, taken, step in rollout(task, Controller(policy, seeds), every, info.horizon):
        actions[ids, now] = taken
        progress[ids, now] = step.reward_terms.get("progress", step.reward)
        if info.has_force:
            too_hard[ids, now] = step.signal("peak_force_n") > info.force_limits.max_n
        success[ids] = step.success
        lengths[ids] = np.where(step.fault, 0, now + 1)
        context.tick()

    starts = {}
    for index in np.flatnonzero(lengths).tolist():
        start = failing_from(
            progress[index, : lengths[index]], too_hard[index, : lengths[index]], success[index]
        )
        if start is not None:
            starts[index] = start
            lengths[index] = min(lengths[index], start + _TAIL_STEPS)

    # Only now is it known which steps are worth drawing, so those are played again with the cameras on.
    def stops(transition: Transition) -> Array:
        return lengths[transition.ids] <= transition.now + 1

    replay, log = _WatchedReplay(actions), EpisodeLog()
    task.reset(every, seeds)
    for _, ids, taken, step in rollout(task, replay, np.array(list(starts), np.int64), info.horizon, stops):
        log.add(ids, replay.observation, taken, step)
        context.tick()
    for index, start in starts.items():
        yield log.episode(index) | {FAILING: np.arange(lengths[index]) >= start}


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Try episodes until enough have failed, or the attempts are spent."""
    settings = job.recipe.failures
    policy = read_input_policy(context.input / POLICY).freeze()
    batch = batch_size(job, settings.attempts)
    task = make_task(job.task, batch, job.recipe, training=True, memory=policy.config.memory)
    gathering = Gathering(job, context, task)
    written = gathering.written
    while written.episodes < settings.episodes and gathering.attempts < settings.attempts:
        seeds = gathering.next_seeds(settings.first_seed, min(batch, settings.attempts - gathering.attempts))
        if failed := list(_play(task, TASKS[job.task], policy, seeds, context)):
            gathering.writer.append(failed[: settings.episodes - written.episodes])
        context.log(f"Kept {written.episodes} failures of {gathering.attempts} attempts")
        context.progress(gathering.attempts, settings.attempts, gathering.state_dict)
    return gathering.result()
