"""An untrained policy for a dataset: its inputs, its shape, its normalisation and its training samples."""

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import (
    ACTION,
    FORCE,
    STATE,
    TIP_HISTORY,
    Array,
    Shapes,
    is_depth,
    past_key,
    split_key,
)
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import Frames
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.act.settings import Act
from pacact_engine.policies.config import Network, PolicyConfig
from pacact_engine.policies.devices import choose_device
from pacact_engine.policies.layers.imagenet import IMAGENET_SCALE, load_imagenet
from pacact_engine.policies.limit_fitting import demonstrated_limits
from pacact_engine.policies.normalisation import Scale, fit_scale, make_scale, pixel_unit
from pacact_engine.policies.policy import Policy, action_origin, state_input
from pacact_engine.robots.tip_history import history_of_episodes
from pacact_engine.spec.catalog import POLICIES
from pacact_engine.spec.descriptors import PolicySettings
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.spec.tasks import TASKS

_SCALE_SAMPLES = 20_000
_SCALE_IMAGES = 50


def _inputs(job: StageJob, dataset: Dataset) -> Shapes:
    act = job.recipe.of(Act)
    vectors = {key: shape for key, shape in dataset.inputs.items() if len(shape) == 1}
    if job.recipe.scene.force:
        if FORCE not in dataset.signals:
            raise PacactError(f"scene.force is on, and the dataset has no {FORCE}.")
        vectors[FORCE] = (dataset.size(FORCE),)
    if act.tip_history:
        if STATE not in vectors:
            raise PacactError(f"act.tip_history needs joint angles, and the dataset has no {STATE}.")
        vectors[TIP_HISTORY] = (3 * act.tip_history,)
    present = vectors | dataset.inputs
    oldest_first = reversed(range(act.observation_steps))
    return {past_key(key, age): shape for age in oldest_first for key, shape in present.items()}


def network_shape(act: Act, own: PolicySettings) -> Network:
    """Return the shape of a policy's network: ACT's encoder, and what its own settings change."""
    shape = {
        "chunk_size": own.chunk_size,
        "vision_backbone": act.backbone,
        "camera_tokens": act.camera_tokens,
        "dim_model": act.width,
        "n_heads": act.heads,
        "dim_feedforward": act.feedforward,
        "n_encoder_layers": act.encoder_layers,
        "n_decoder_layers": act.decoder_layers,
        "use_vae": False,
        "n_vae_encoder_layers": 0,
        "latent_dim": act.latent_size,
        "pre_norm": act.pre_norm,
        "dropout": act.dropout,
    }
    return Network.model_validate(shape | own.encoder_changes())


def shrink_factors(inputs: Shapes, size_px: int) -> dict[str, int]:
    """Return by how much to shrink each camera whose images are at least twice as large as `size_px`."""
    factors = {key: min(shape[:2]) // size_px for key, shape in inputs.items() if len(shape) == 3}
    return {key: factor for key, factor in factors.items() if factor > 1}


def _meaning(job: StageJob, dataset: Dataset, key: str, words: str) -> str:
    """Without a task, only the dataset says what a vector's components are, so the checkpoint keeps their order."""
    if job.task == OFFLINE and key in dataset.signals and dataset.has_names(key):
        return f"{', '.join(dataset.names(key))}, {words}"
    return words


def _config(job: StageJob, dataset: Dataset) -> PolicyConfig:
    assert job.policy
    recipe, task, info = job.recipe, TASKS[job.task], POLICIES[job.policy]
    act, own, inputs = recipe.of(Act), recipe.of(info.settings), _inputs(job, dataset)
    arm = task.arm if STATE in inputs else None
    relative = task.commands_tip and act.actions == "relative"
    if relative and not arm:
        raise PacactError(
            f"Relative actions need joint angles, and the dataset has no {STATE}. Set act.actions: absolute."
        )
    settings = own.model_dump(mode="json")
    config = PolicyConfig(
        type=PolicyConfig.type_of(job.policy),
        network=network_shape(act, own),
        settings=settings,
        inputs=inputs,
        shrink=shrink_factors(inputs, recipe.scene.image_size_px),
        action_size=dataset.size(ACTION),
        executed_steps=own.replan_steps,
        arm=arm,
        relative_actions=relative,
        increments=task.increments,
        trained_on={
            "task": job.task,
            "task_version": job.task_version,
            "control_hz": dataset.fps,
            "action": _meaning(job, dataset, ACTION, task.action),
            "state": _meaning(job, dataset, STATE, task.state),
            "mujoco": job.made_with["mujoco"],
            "renderer": recipe.scene.renderer,
        },
    )
    return config.with_run_settings({key: settings[key] for key in info.run_settings})


def samples(
    config: PolicyConfig, dataset: Dataset, frames: dict[str, Frames], held_out: Array | None = None
) -> Chunks:
    """Return a dataset as the training samples of a policy."""
    present: dict[str, Frames] = {}
    for key in config.present_inputs:
        if key != TIP_HISTORY:
            present[key] = frames[key] if key in frames else dataset.column(key)
    if config.arm and config.tip_history:
        tips_m = config.arm.tip(dataset.column(STATE))
        present[TIP_HISTORY] = history_of_episodes(tips_m, dataset.lengths, config.tip_history)
    actions = dataset.column(ACTION)
    return Chunks(
        present, actions, dataset.lengths, config.network.chunk_size, held_out, config.observation_steps
    )


def _image_scale(config: PolicyConfig, dataset: Dataset, chunks: Chunks, camera: str) -> Scale:
    shape = config.inputs[camera]
    if config.network.vision_backbone != "small" and not is_depth(shape):
        return IMAGENET_SCALE
    if dataset.is_ours:
        stats = dataset.stats()[camera]
        return make_scale(stats["mean"], stats["std"], constant_below=1e-3)
    images = chunks.inputs[camera][chunks.training[:: 1 + len(chunks) // _SCALE_IMAGES]]
    return fit_scale(images[:, ::4, ::4].reshape(-1, shape[2]) / pixel_unit(shape), constant_below=1e-3)


def _scales(config: PolicyConfig, dataset: Dataset, chunks: Chunks) -> dict[str, Scale]:
    indices = chunks.training[:: 1 + len(chunks) // _SCALE_SAMPLES]
    vectors = {key: chunks.inputs[key] for key in config.present_inputs if key not in config.cameras}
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
    for camera in config.present_inputs.keys() & config.cameras:
        scales[camera] = _image_scale(config, dataset, chunks, camera)
    return {key: scales[split_key(key)[0]] for key in (*config.inputs, ACTION)}


def held_out_episodes(count: int, share: float) -> Array:
    """Return which episodes to hold out: the same for every seed and method, so that errors can be compared."""
    return np.random.default_rng(0).permutation(count) < min(max(1, round(share * count)), count - 1)


def new_policy(
    job: StageJob, dataset: Dataset, frames: dict[str, Frames], held_out: Array | None = None
) -> tuple[Policy, Chunks]:
    """Return an untrained policy for a dataset, and its training samples."""
    config = _config(job, dataset)
    chunks = samples(config, dataset, frames, held_out)
    config = config.model_copy(update={"limits": demonstrated_limits(config, chunks, dataset.column(ACTION))})
    policy = Policy(config, _scales(config, dataset, chunks), choose_device())
    if config.network.vision_backbone == "resnet18" and config.cameras:
        load_imagenet(policy.model.backbone)
    return policy, chunks
