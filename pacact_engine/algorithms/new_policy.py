"""An untrained policy for a dataset: its inputs, its shape, its normalisation and its training samples."""

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, FORCE, STATE, TIP_HISTORY, Array, Shapes
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import Frames
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.config import Network, PolicyConfig
from pacact_engine.policies.layers.imagenet import IMAGENET_SCALE, load_imagenet
from pacact_engine.policies.normalisation import Scale, fit_scale, make_scale
from pacact_engine.policies.policy import Policy, action_origin, choose_device, state_input
from pacact_engine.robots.tip_history import history_of_episodes
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.spec.tasks import TASKS

_SCALE_SAMPLES = 20_000
_SCALE_IMAGES = 50


def _inputs(job: StageJob, dataset: Dataset) -> Shapes:
    vectors = {key: shape for key, shape in dataset.inputs.items() if len(shape) == 1}
    if job.recipe.scene.force:
        if FORCE not in dataset.signals:
            raise PacactError(f"scene.force is on, and the dataset has no {FORCE}.")
        vectors[FORCE] = (dataset.size(FORCE),)
    if length := job.recipe.act.tip_history:
        vectors[TIP_HISTORY] = (3 * length,)
    return vectors | dataset.inputs


def _config(job: StageJob, dataset: Dataset) -> PolicyConfig:
    recipe, act, task, is_act = job.recipe, job.recipe.act, TASKS[job.task], job.family == "act"
    own, inputs = getattr(recipe, job.family), _inputs(job, dataset)
    arm = task.arm if STATE in inputs else None
    if TIP_HISTORY in inputs and not arm:
        raise PacactError(f"act.tip_history needs joint angles, and the dataset has no {STATE}.")
    shrink = {key: min(inputs[key][:2]) // recipe.scene.image_size_px for key in dataset.cameras}
    network = Network(
        chunk_size=own.chunk_size,
        vision_backbone=act.backbone,
        dim_model=act.width,
        n_heads=act.heads,
        dim_feedforward=act.feedforward,
        n_encoder_layers=own.layers if job.family == "fact" else act.encoder_layers,
        n_decoder_layers=act.decoder_layers,
        use_vae=is_act and act.cvae_layers > 0,
        n_vae_encoder_layers=act.cvae_layers,
        latent_dim=act.latent_size,
        pre_norm=act.pre_norm,
        dropout=act.dropout,
    )
    return PolicyConfig.model_validate(
        {
            "type": f"pacact-{job.family}",
            "network": network,
            **({"ensemble_decay": act.ensemble_decay} if is_act else {job.family: own}),
            "inputs": inputs,
            "shrink": {key: factor for key, factor in shrink.items() if factor > 1},
            "action_size": dataset.size(ACTION),
            "executed_steps": own.replan_steps,
            "arm": arm,
            # Only our own recordings are known to hold tip positions.
            "relative_actions": bool(
                arm and dataset.is_ours and act.actions == "relative" and not task.increments
            ),
            "increments": task.increments if arm else (),
            "trained_on": {
                "task": job.task,
                "task_version": job.task_version,
                "control_hz": dataset.fps,
                "action": ", ".join(dataset.names(ACTION)) + f", {task.action}"
                if job.task == OFFLINE
                else task.action,
                "state": task.state,
                "mujoco": job.made_with["mujoco"],
                "renderer": recipe.scene.renderer,
            },
        }
    )


def samples(
    config: PolicyConfig, dataset: Dataset, frames: dict[str, Frames], held_out: Array | None = None
) -> Chunks:
    vectors = {key: dataset.column(key) for key in config.inputs if key not in (*frames, TIP_HISTORY)}
    if config.arm and config.tip_history:
        vectors[TIP_HISTORY] = history_of_episodes(
            config.arm.tip(vectors[STATE]), dataset.lengths, config.tip_history
        )
    return Chunks(
        {**vectors, **frames}, dataset.column(ACTION), dataset.lengths, config.network.chunk_size, held_out
    )


def _image_scale(config: PolicyConfig, dataset: Dataset, chunks: Chunks, camera: str) -> Scale:
    if config.network.vision_backbone != "small":
        return IMAGENET_SCALE
    if dataset.is_ours:
        stats = dataset.stats()[camera]
        return make_scale(stats["mean"], stats["std"], constant_below=1e-3)
    images = chunks.inputs[camera][chunks.training[:: 1 + len(chunks) // _SCALE_IMAGES]]
    return fit_scale(images[:, ::4, ::4].reshape(-1, 3) / 255, constant_below=1e-3)


def _scales(config: PolicyConfig, dataset: Dataset, chunks: Chunks) -> dict[str, Scale]:
    indices = chunks.training[:: 1 + len(chunks) // _SCALE_SAMPLES]
    vectors = {key: chunks.inputs[key] for key in config.inputs if key not in config.cameras}
    actions, padding = chunks.actions(indices)
    offsets = actions - action_origin(config, {key: values[indices] for key, values in vectors.items()})
    # A relative action grows along its chunk. With one scale for all K, the executed ones would count least.
    offsets = offsets.reshape(len(offsets), -1) if config.relative_actions else offsets[~padding]
    scales = {key: fit_scale(values[chunks.training], constant_below=1e-6) for key, values in vectors.items()}
    if config.arm:
        # The forearm roll is never commanded. It moves by microradians, under load, and must not be magnified.
        scales[STATE] = fit_scale(state_input(config, vectors[STATE][chunks.training]), constant_below=1e-3)
    # An action that the demonstrations never vary keeps a tiny scale, so the policy cannot vary it either.
    scales[ACTION] = make_scale(
        offsets.mean(axis=0, dtype=float), offsets.std(axis=0, dtype=float).clip(1e-6), 0
    )
    return scales | {camera: _image_scale(config, dataset, chunks, camera) for camera in config.cameras}


def held_out_episodes(count: int, share: float) -> Array:
    """The same for every seed and method, so that their errors can be compared."""
    return np.random.default_rng(0).permutation(count) < min(max(1, round(share * count)), count - 1)


def new_policy(
    job: StageJob, dataset: Dataset, frames: dict[str, Frames], held_out: Array | None = None
) -> tuple[Policy, Chunks]:
    config = _config(job, dataset)
    chunks = samples(config, dataset, frames, held_out)
    policy = Policy(config, _scales(config, dataset, chunks), choose_device())
    if config.network.vision_backbone == "resnet18" and config.cameras:
        load_imagenet(policy.model.backbone)
    return policy, chunks
