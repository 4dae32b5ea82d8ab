"""A correction of 0 for a policy server. There are no demonstrations, so the server's own play normalises it."""

from pacact_engine.algorithms.imitation.new_policy import network_shape, shrink_factors
from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.core.features import ACTION, BASE_ACTIONS, STATE, Observation, split_key
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.act.settings import Act
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.devices import choose_device
from pacact_engine.policies.limits import Limits, Range
from pacact_engine.policies.normalisation import Scale, fit_scale, make_scale, pixel_unit
from pacact_engine.policies.policy import Policy, action_origin, state_input
from pacact_engine.spec.descriptors import PolicySettings
from pacact_engine.spec.tasks import TASKS


def _config(job: StageJob, watched: Observation) -> PolicyConfig:
    """The encoder is that of the task's usual ACT."""
    task = TASKS[job.task]
    inputs = {key: values.shape[1:] for key, values in watched.items()}
    act = job.recipe.of(Act).model_copy(update={"backbone": "small", "dropout": 0.0})
    chunk_size = inputs[BASE_ACTIONS][0]
    arm = task.arm if STATE in inputs else None
    ranges = {
        key: Range.between(values.min(axis=0), values.max(axis=0))
        for key, values in watched.items()
        if values.ndim == 2 and not split_key(key)[1]
    }
    return PolicyConfig(
        network=network_shape(act, PolicySettings(chunk_size=chunk_size)),
        inputs=inputs,
        shrink=shrink_factors(inputs, job.recipe.scene.image_size_px),
        action_size=task.action_size,
        executed_steps=job.recipe.of(Posttrain).chunk_steps,
        arm=arm,
        relative_actions=task.commands_tip and arm is not None,
        increments=task.increments,
        paced=True,
        corrected=True,
        limits=Limits(training_inputs=ranges),
        trained_on={
            "task": job.task,
            "task_version": job.task_version,
            "control_hz": task.control_hz,
            "action": task.action,
            "state": task.state,
            "mujoco": job.made_with["mujoco"],
            "renderer": job.recipe.scene.renderer,
        },
    )


def _scales(config: PolicyConfig, watched: Observation) -> dict[str, Scale]:
    offsets = watched[BASE_ACTIONS] - action_origin(config, watched)
    # A relative action grows along its chunk, so each step has a scale of its own.
    offsets = (
        offsets.reshape(len(offsets), -1)
        if config.relative_actions
        else offsets.reshape(-1, config.action_size)
    )
    scales = {ACTION: make_scale(offsets.mean(axis=0), offsets.std(axis=0).clip(1e-6), 0)}
    for key, shape in config.present_inputs.items():
        values = watched[key]
        if key == BASE_ACTIONS:
            scales[key] = scales[ACTION]
        elif key in config.cameras:
            scales[key] = fit_scale(values.reshape(-1, shape[2]) / pixel_unit(shape), constant_below=1e-3)
        elif key == STATE and config.arm:
            scales[key] = fit_scale(state_input(config, values), constant_below=1e-3)
        else:
            scales[key] = fit_scale(values, constant_below=1e-6)
    return {key: scales[split_key(key)[0]] for key in (*config.inputs, ACTION)}


def new_correction(job: StageJob, watched: Observation) -> Policy:
    """Return an untrained correction. `watched` holds observations, and the server's chunks for them."""
    config = _config(job, watched)
    return Policy(config, _scales(config, watched), choose_device())
