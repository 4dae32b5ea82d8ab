"""Post-train: PAC-ACT improves the pretrained policy by trial in the simulator."""

from typing import Any

import numpy as np
import torch

from pacact_engine.algorithms.optimisation import DivergenceError, generator_states, restore_generators
from pacact_engine.algorithms.pac_act import PAPER, PacAct
from pacact_engine.algorithms.rollout import Collector
from pacact_engine.core.errors import DivergedError
from pacact_engine.core.layout import POLICY
from pacact_engine.evaluation.selection import Selector, validation_due
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.policy import choose_device
from pacact_engine.runtime.context import Context
from pacact_engine.spec.settings import Posttrain
from pacact_engine.tasks.base import make_task


def _actor_rate_share(settings: Posttrain, iteration: int, steps: int) -> float:
    if iteration < settings.critic_warmup:
        return 0.0
    return 1 - steps / settings.steps if settings.schedule == "linear" else 1.0


def run(job: StageJob, context: Context) -> dict[str, Any]:
    assert job.seed is not None
    settings, is_plus = job.recipe.posttrain, "plus" in job.settings
    if is_plus:
        settings = job.recipe.plus.shortened(settings)
    saved = context.restore()
    torch.manual_seed(job.seed)
    rng = np.random.default_rng(job.seed)
    start = read_policy(context.input / POLICY, choose_device())
    task = make_task(
        job.task, settings.environments, job.recipe, training=True, tip_history=start.config.tip_history
    )
    collector = Collector(task, settings.environments, settings.horizon, settings.patience, rng)
    method = PacAct(
        start, settings, job.recipe.plus if is_plus else PAPER, task.true_state(np.arange(1)).shape[1]
    )
    selector = Selector(job, context, method.actor.policy)
    context.log(
        f"Training in {settings.environments} environments, on the {method.actor.policy.device.type.upper()}"
    )
    iteration = steps = 0
    if saved:
        iteration, steps, selector.best, rng.bit_generator.state = (
            saved[k] for k in ("iteration", "steps", "best", "rng")
        )
        for name, learner in method.learners.items():
            learner.restore(saved[name])
        collector.restore(saved["environments"])
        restore_generators(saved["torch"])
    elif is_plus and not start.config.paced:
        selector.choose_speed(job.recipe.pace.speeds, with_margin=True)
    else:
        # Post-training can make a policy worse, so the one that it starts from is a candidate too.
        selector.validate(0)

    def state() -> dict[str, Any]:
        return {
            "iteration": iteration,
            "steps": steps,
            "best": selector.state(),
            "environments": collector.arrays(),
            "rng": rng.bit_generator.state,
            "torch": generator_states(),
            **{name: learner.state() for name, learner in method.learners.items()},
        }

    while steps < settings.steps:
        before = steps
        try:
            rollout = collector.collect(method.actor, settings.rollout_chunks)
            steps += int(rollout.outcomes.executed.sum())
            context.metrics(steps, rollout.metrics)
            share = _actor_rate_share(settings, iteration, before)
            context.metrics(steps, method.update(rollout, rng, share, context.tick))
        except DivergenceError:
            context.metrics(steps, {"ppo/kl": np.nan})
            rates = "posttrain.actor_learning_rate or posttrain.critic_learning_rate"
            raise DivergedError(f"step {steps:,}", rates) from None
        iteration += 1
        if validation_due(before, steps, settings.steps, settings.validations):
            selector.validate(steps)
        context.progress(steps, settings.steps, state)
    return {"environment_steps": steps, **selector.finish()}
