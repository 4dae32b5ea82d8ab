"""Pretrain: ACT imitates the demonstrations."""

from typing import Any

import numpy as np
import torch

from pacact_engine.algorithms.imitation import imitation_losses, warm_cosine
from pacact_engine.algorithms.optimisation import (
    DivergenceError,
    Learner,
    generator_states,
    restore_generators,
)
from pacact_engine.context import Context, cache_budget_bytes
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import open_frames
from pacact_engine.errors import DivergedError
from pacact_engine.features import ACTION, STATE, TRUE_STATE
from pacact_engine.layout import DATASET, DEMONSTRATED
from pacact_engine.new_policy import new_policy
from pacact_engine.selection import Selector, validation_due
from pacact_engine.snapshot import write_snapshot
from pacact_engine.spec.plan import StageJob

_CURVE_POINTS = 200
_MAX_LOG_INTERVAL = 50
_STEPS_TOLERANCE = 0.05
"""Imitation does not aim at speed. A half-trained policy that is a few steps faster is the worse start."""
_DIVERGED_L1 = 1e3
"""In normalised units, where predicting the mean gives under 1."""


def run(job: StageJob, context: Context) -> dict[str, Any]:
    assert context.input and job.seed is not None
    settings = job.recipe.pretrain
    saved = context.restore()
    dataset = Dataset(context.input / DATASET)
    frames = open_frames(dataset, context.cache, cache_budget_bytes(), context.tick)

    torch.manual_seed(job.seed)
    rng = np.random.default_rng(job.seed)
    policy, chunks = new_policy(job, dataset, frames)
    learner = Learner(policy.model, settings.learning_rate, settings.max_grad_norm, settings.weight_decay)
    selector = Selector(job, context, policy, _STEPS_TOLERANCE)
    size = sum(parameter.numel() for parameter in policy.model.parameters())
    context.log(
        f"Training {size:,} parameters on {len(chunks):,} frames, on the {policy.device.type.upper()}"
    )
    done, window = 0, []
    if saved:
        done, window, selector.best, rng.bit_generator.state = (
            saved[k] for k in ("done", "window", "best", "rng")
        )
        learner.restore(saved["learner"])
        restore_generators(saved["torch"])

    def state() -> dict[str, Any]:
        generators = {"rng": rng.bit_generator.state, "torch": generator_states()}
        return {
            "done": done,
            "window": window,
            "best": selector.state(),
            "learner": learner.state(),
            **generators,
        }

    selector.save_provisional()
    log_interval = min(_MAX_LOG_INTERVAL, max(1, settings.updates // _CURVE_POINTS))
    while done < settings.updates:
        indices = chunks.sample(rng, settings.batch_size, settings.early_share)
        observation = chunks.observations(indices)
        actions, padding = chunks.actions(indices)
        targets = policy.normalised(actions, observation), torch.as_tensor(padding, device=policy.device)
        l1, kl = imitation_losses(policy.model.train(), policy.inputs(observation), *targets)
        try:
            if l1 > _DIVERGED_L1:
                raise DivergenceError
            share = warm_cosine(done, settings.updates) if settings.schedule == "cosine" else 1.0
            learner.step(l1 + settings.kl_weight * kl, share)
        except DivergenceError:
            context.metrics(done + 1, {"imitation/l1": np.nan})
            raise DivergedError(f"update {done + 1:,}", "pretrain.learning_rate") from None
        done += 1
        window.append([l1.item(), kl.item()])
        if done % log_interval == 0 or done == settings.updates:
            context.metrics(
                done, dict(zip(("imitation/l1", "imitation/kl"), np.mean(window, axis=0), strict=True))
            )
            window.clear()
        if validation_due(done - 1, done, settings.updates, settings.validations):
            policy.model.eval()
            selector.validate(done)
        context.progress(done, settings.updates, state)
    if TRUE_STATE in dataset.features:
        shown = {key: dataset.column(key) for key in (STATE, TRUE_STATE, ACTION)}
        write_snapshot(context.folder / DEMONSTRATED, {**shown, "lengths": dataset.lengths})
    return {"updates": done, **selector.finish()}
