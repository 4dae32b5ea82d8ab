"""An untrained ACT for a dataset: its inputs, its shape, its normalisation and its training samples."""

import numpy as np

from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import Frames
from pacact_engine.features import ACTION, ENVIRONMENT_STATE, FORCE, STATE, TIP_HISTORY, Array
from pacact_engine.history import history_of_episodes
from pacact_engine.policies.config import Network, PolicyConfig
from pacact_engine.policies.imagenet import IMAGENET_SCALE, load_imagenet
from pacact_engine.policies.normalisation import Scale, fit_scale, make_scale
from pacact_engine.policies.policy import Policy, action_origin, choose_device, state_input
from pacact_engine.spec.catalog import TASKS
from pacact_engine.spec.plan import StageJob

_SCALE_SAMPLES = 20_000


def _config(job: StageJob, dataset: Dataset, vectors: dict[str, Array]) -> PolicyConfig:
    act, task = job.recipe.act, TASKS[job.task]
    return PolicyConfig(
        network=Network(
            chunk_size=act.chunk_size,
            vision_backbone=act.backbone,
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
        inputs={key: values.shape[1:] for key, values in vectors.items()}
        | {key: dataset.features[key]["shape"] for key in dataset.cameras},
        action_size=dataset.features[ACTION]["shape"][0],
        executed_steps=act.replan_steps,
        ensemble_decay=act.ensemble_decay,
        arm=task.arm,
        relative_actions=act.actions == "relative" and not task.increments,
        increments=task.increments,
        trained_on={
            "task": job.task,
            "task_version": job.task_version,
            "control_hz": task.control_hz,
            "action": task.action,
            "mujoco": job.made_with["mujoco"],
            "renderer": job.recipe.scene.renderer,
        },
    )


def _scales(
    config: PolicyConfig, dataset: Dataset, chunks: Chunks, vectors: dict[str, Array]
) -> dict[str, Scale]:
    indices = np.arange(0, len(chunks), 1 + len(chunks) // _SCALE_SAMPLES)
    actions, padding = chunks.actions(indices)
    offsets = actions - action_origin(config, {STATE: vectors[STATE][indices]})
    stats = dataset.stats()
    # A relative action grows along its chunk. With one scale for all K, the executed ones would count least.
    offsets = offsets.reshape(len(offsets), -1) if config.relative_actions else offsets[~padding]
    return {
        **{key: fit_scale(values, constant_below=1e-6) for key, values in vectors.items()},
        # The forearm roll is never commanded. It moves by microradians, under load, and must not be magnified.
        STATE: fit_scale(state_input(config, vectors[STATE]), constant_below=1e-3),
        # An action that the demonstrations never vary keeps a tiny scale, so the policy cannot vary it either.
        ACTION: make_scale(offsets.mean(axis=0, dtype=float), offsets.std(axis=0, dtype=float).clip(1e-6), 0),
        **{
            key: IMAGENET_SCALE
            if config.network.vision_backbone == "resnet18"
            else make_scale(stats[key]["mean"], stats[key]["std"], constant_below=1e-3)
            for key in config.cameras
        },
    }


def new_policy(job: StageJob, dataset: Dataset, frames: dict[str, Frames]) -> tuple[Policy, Chunks]:
    vectors = {
        key: dataset.column(key) for key in (STATE, FORCE, ENVIRONMENT_STATE) if key in dataset.features
    }
    if length := job.recipe.act.tip_history:
        vectors[TIP_HISTORY] = history_of_episodes(
            TASKS[job.task].arm.tip(vectors[STATE]), dataset.lengths, length
        )
    config = _config(job, dataset, vectors)
    chunks = Chunks({**vectors, **frames}, dataset.column(ACTION), dataset.lengths, config.network.chunk_size)
    policy = Policy(config, _scales(config, dataset, chunks, vectors), choose_device())
    if config.network.vision_backbone == "resnet18":
        load_imagenet(policy.model.backbone)
    return policy, chunks
