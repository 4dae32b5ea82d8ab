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
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import open_frames
from pacact_engine.errors import DivergedError
from pacact_engine.features import ACTION, STATE
from pacact_engine.kinematics import Arm
from pacact_engine.layout import DATASET
from pacact_engine.policies.config import Network, PolicyConfig
from pacact_engine.policies.normalisation import Scale, fit_scale, make_scale
from pacact_engine.policies.policy import Policy, action_origin, choose_device, state_input
from pacact_engine.selection import Selector, validation_due
from pacact_engine.spec.catalog import TASKS
from pacact_engine.spec.plan import StageJob

_CURVE_POINTS = 200
_MAX_LOG_INTERVAL = 50
_DIVERGED_L1 = 1e3
"""In normalised units, where predicting the mean gives under 1."""
_SCALE_SAMPLES = 20_000


def _config(job: StageJob, dataset: Dataset) -> PolicyConfig:
    act = job.recipe.act
    return PolicyConfig(
        network=Network(
            chunk_size=act.chunk_size,
            vision_backbone="small",
            dim_model=act.width,
            n_heads=act.heads,
            dim_feedforward=act.feedforward,
            n_encoder_layers=act.encoder_layers,
            n_decoder_layers=act.decoder_layers,
            use_vae=act.cvae_layers > 0,
            n_vae_encoder_layers=act.cvae_layers,
            latent_dim=act.latent_size,
            pre_norm=act.pre_norm,
            dropout=act.dropout,
        ),
        inputs={key: dataset.features[key]["shape"] for key in (STATE, *dataset.cameras)},
        action_size=dataset.features[ACTION]["shape"][0],
        executed_steps=act.replan_steps,
        ensemble_decay=act.ensemble_decay,
        arm=Arm() if act.actions == "relative" else None,
        trained_on={
            "task": job.task,
            "task_version": job.task_version,
            "control_hz": TASKS[job.task].control_hz,
            "action": "tip position (x, y, z) in metres",
            "mujoco": job.made_with["mujoco"],
            "renderer": job.made_with["renderer"],
        },
    )


def _scales(config: PolicyConfig, dataset: Dataset, chunks: Chunks) -> dict[str, Scale]:
    indices = np.arange(0, len(chunks), 1 + len(chunks) // _SCALE_SAMPLES)
    actions, padding = chunks.actions(indices)
    offsets = actions - action_origin(config, {STATE: chunks.states[indices]})
    stats = dataset.stats()
    # A relative action grows along its chunk. With one scale for all K, the executed ones would count least.
    offsets = offsets.reshape(len(offsets), -1) if config.arm else offsets[~padding]
    return {
        # The forearm roll is never commanded. It moves by microradians, under load, and must not be magnified.
        STATE: fit_scale(state_input(config, chunks.states), constant_below=1e-3),
        ACTION: fit_scale(offsets, constant_below=1e-6),
        **{
            key: make_scale(stats[key]["mean"], stats[key]["std"], constant_below=1e-3)
            for key in config.cameras
        },
    }


def run(job: StageJob, context: Context) -> dict[str, Any]:
    assert context.input and job.seed is not None
    settings = job.recipe.pretrain
    saved = context.restore()
    dataset = Dataset(context.input / DATASET)
    config = _config(job, dataset)
    frames = open_frames(dataset, context.cache, cache_budget_bytes(), context.tick)
    chunks = Chunks(
        dataset.column(STATE), dataset.column(ACTION), dataset.lengths, frames, config.network.chunk_size
    )

    torch.manual_seed(job.seed)
    rng = np.random.default_rng(job.seed)
    policy = Policy(config, _scales(config, dataset, chunks), choose_device())
    learner = Learner(policy.model, settings.learning_rate, settings.max_grad_norm, settings.weight_decay)
    selector = Selector(job, context, policy)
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
    if not selector.best:
        raise DivergedError("its last update", "pretrain.learning_rate")
    return {"updates": done, **selector.finish()}
