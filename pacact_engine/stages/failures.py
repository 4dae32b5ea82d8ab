"""Collect failures: run a pretrained policy on episodes of its own, and store those that go wrong."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from pacact_engine.algorithms.episode_log import EpisodeLog, batch_size, open_writer
from pacact_engine.core.features import FAILING, Array
from pacact_engine.core.layout import POLICY
from pacact_engine.data.writer import Episode, Written
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.policy import Policy, choose_device
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Task, make_task
from pacact_engine.tasks.metal_touch.geometry import MAX_FORCE_N

_TAIL_STEPS = 60
"""Of the failing part, what is kept. A policy that is stuck shows nothing new after that."""
_SETTLED = 0.99


def failing_from(progress: Array, peak_n: Array, success: bool) -> int | None:
    """The first peak over the limit, or else the step after the last one that made progress. None: no failure."""
    hard = np.flatnonzero(peak_n > MAX_FORCE_N)[:1].tolist()
    reached = np.append(0, progress.cumsum())
    stalled = [] if success else [min(int(np.argmax(reached >= _SETTLED * reached.max())), len(progress) - 1)]
    return min(hard + stalled, default=None)


def _play(task: Task, policy: Policy, seeds: Array, horizon: int, context: Context) -> Iterator[Episode]:
    ids = np.arange(len(seeds))
    task.reset(ids, seeds)
    controller, actions = (
        Controller(policy, len(seeds)),
        np.zeros((len(seeds), horizon, len(task.action_names))),
    )
    progress, peak_n = np.zeros((2, len(seeds), horizon))
    success, lengths = np.zeros(len(seeds), bool), np.zeros(len(seeds), np.int64)
    for now in range(horizon):
        actions[ids, now] = controller.act(ids, task.observe)
        step = task.step(ids, actions[ids, now])
        progress[ids, now], peak_n[ids, now] = (
            step.reward_terms.get("progress", step.reward),
            step.peak_force_n,
        )
        success[ids], lengths[ids] = step.success, np.where(step.fault, 0, now + 1)
        context.tick()
        if not len(ids := ids[~step.success & ~step.fault]):
            break
    found = {i: failing_from(progress[i, :n], peak_n[i, :n], success[i]) for i, n in enumerate(lengths) if n}
    starts = {index: start for index, start in found.items() if start is not None}
    # Only now is it known which steps are worth drawing, so those are played again with the cameras on.
    ids, log = np.array(list(starts), np.int64), EpisodeLog()
    lengths[ids] = np.minimum(lengths[ids], np.array(list(starts.values())) + _TAIL_STEPS)
    task.reset(np.arange(len(seeds)), seeds)
    for now in range(lengths[ids].max(initial=0)):
        ids = ids[lengths[ids] > now]
        log.add(ids, task.observe(ids), actions[ids, now], task.step(ids, actions[ids, now]))
        context.tick()
    for index, start in starts.items():
        yield log.episode(index) | {FAILING: np.arange(lengths[index]) >= start}


def run(job: StageJob, context: Context) -> dict[str, Any]:
    settings, policy = job.recipe.failures, read_policy(context.input / POLICY, choose_device()).freeze()
    batch = batch_size(job, settings.attempts)
    task = make_task(job.task, batch, job.recipe, training=True, tip_history=policy.config.tip_history)
    saved = context.restore() or {"attempts": 0, "written": {}}
    attempts, written = saved["attempts"], Written(**saved["written"])
    writer = open_writer(job, context, task, written)

    def state() -> dict[str, Any]:
        return {"attempts": attempts, "written": asdict(written)}

    while written.episodes < settings.episodes and attempts < settings.attempts:
        seeds = settings.first_seed + np.arange(attempts, min(attempts + batch, settings.attempts))
        attempts += len(seeds)
        if failed := list(_play(task, policy, seeds, TASKS[job.task].horizon, context)):
            writer.append(failed[: settings.episodes - written.episodes])
        context.log(f"Kept {written.episodes} failures of {attempts} attempts")
        context.progress(attempts, settings.attempts, state)
    return {"episodes": written.episodes, "frames": written.frames, "attempts": attempts}
