"""Pretrain: a policy imitates the demonstrations. FACT's second round also learns from failed episodes."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pacact_engine.algorithms.device_data import move_images
from pacact_engine.algorithms.fact_objective import FactObjective, Failed
from pacact_engine.algorithms.imitation import ERROR, DiffusionObjective, Objective, held_out_error
from pacact_engine.algorithms.new_policy import held_out_episodes, new_policy, samples
from pacact_engine.algorithms.optimisation import DivergenceError
from pacact_engine.algorithms.pretraining import Pretraining
from pacact_engine.core.errors import DivergedError, PacactError
from pacact_engine.core.features import ACTION, FAILING, STATE, TRUE_STATE
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import DATASET, DEMONSTRATED, JOB, METRICS, POLICY, RESULT
from pacact_engine.core.snapshot import write_snapshot
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import Frames, open_frames
from pacact_engine.evaluation.selection import Keeper, Selector, validation_due
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context, cache_budget_bytes
from pacact_engine.spec.task_info import OFFLINE

_OBJECTIVES = {"act": Objective, "diffusion": DiffusionObjective, "fact": FactObjective}
_CURVE_POINTS = 200
_MAX_LOG_INTERVAL = 50
_STEPS_TOLERANCE = 0.05
"""Imitation does not aim at speed. A half-trained policy that is a few steps faster is the worse start."""


def _open(folder: Path, context: Context) -> tuple[Dataset, dict[str, Frames]]:
    dataset = Dataset(folder / DATASET)
    return dataset, open_frames(dataset, context.cache, cache_budget_bytes(), context.tick)


def _objective(job: StageJob, context: Context, policy: Policy, chunks: Chunks) -> Objective:
    if policy.device.type == "cuda" and move_images(chunks, policy.device, torch.cuda.mem_get_info()[0]):
        context.log("The images are on the GPU")
    if "failure_loss" not in job.settings:
        return _OBJECTIVES[job.family](policy, chunks, job.recipe)
    dataset, frames = _open(context.input, context)
    failed = samples(policy.config, dataset, {camera: frames[camera] for camera in policy.config.cameras})
    return FactObjective(policy, chunks, job.recipe, Failed(failed, dataset.column(FAILING)[:, 0] > 0))


def _first_round(context: Context) -> dict[str, Any]:
    """With no failures to add, the second round would repeat the first to the last bit."""
    context.log("No episode failed, so the first round's policy stands")
    shutil.copytree(context.inputs[-2] / POLICY, context.folder / POLICY, dirs_exist_ok=True)
    for line in (context.inputs[-2] / METRICS).read_text().splitlines():
        context.metrics(**json.loads(line))
    context.progress(1, 1, dict)
    return read_json(context.inputs[-2] / RESULT)


def _validate(step: int, context: Context, policy: Policy, chunks: Chunks, keeper: Keeper) -> None:
    policy.model.eval()
    if len(chunks.held_out):
        row = held_out_error(policy, chunks)
        context.metrics(step, {"validation/l1": row["l1"]})
        context.log(f"Validation at {step:,}: L1 {row['l1']:.3f} on the held-out episodes")
    if isinstance(keeper, Selector):
        keeper.validate(step)
    elif row["l1"] <= keeper.best.get("validation", row)["l1"]:
        keeper.keep(step, row)


def run(job: StageJob, context: Context) -> dict[str, Any]:
    assert job.seed is not None
    settings, updates, source = job.recipe.pretrain, job.updates, context.inputs[0]
    saved = context.restore() or {"window": [], "best": {}, "training": None}
    if "failure_loss" in job.settings and not (context.input / DATASET).exists():
        return _first_round(context)
    dataset, frames = _open(source, context)
    imported = read_json(source / JOB)["stage"] == "dataset"
    held_out = held_out_episodes(len(dataset.lengths), settings.held_out) & imported
    if job.task == OFFLINE and not held_out.any():
        raise PacactError("The dataset has one episode. Validation without a task needs a second.")

    torch.manual_seed(job.seed)
    policy, chunks = new_policy(job, dataset, frames, held_out)
    objective = _objective(job, context, policy, chunks)
    keeper = (
        Keeper(context, policy) if job.task == OFFLINE else Selector(job, context, policy, _STEPS_TOLERANCE)
    )
    training = Pretraining(policy, objective, settings, updates, job.seed, saved["training"])
    window, keeper.best = saved["window"], saved["best"]
    size = sum(parameter.numel() for parameter in policy.model.parameters())
    context.log(
        f"Training {size:,} parameters on {len(chunks):,} frames, on the {policy.device.type.upper()}"
    )

    def state() -> dict[str, Any]:
        return {"window": window, "best": keeper.state(), "training": training.state()}

    keeper.save_provisional()
    log_interval = min(_MAX_LOG_INTERVAL, max(1, updates // _CURVE_POINTS))
    while (done := training.done + 1) <= updates:
        try:
            window.append(training.update())
        except DivergenceError:
            context.metrics(done, {ERROR: np.nan})
            raise DivergedError(f"update {done:,}", "pretrain.learning_rate") from None
        if done % log_interval == 0 or done == updates:
            context.metrics(done, {name: float(np.mean([one[name] for one in window])) for name in window[0]})
            window.clear()
        if validation_due(done - 1, done, updates, settings.validations):
            _validate(done, context, policy, chunks, keeper)
        context.progress(done, updates, state)
    if dataset.is_ours and TRUE_STATE in dataset.features and job.family == "act":
        shown = {key: dataset.column(key) for key in (STATE, TRUE_STATE, ACTION)}
        write_snapshot(context.folder / DEMONSTRATED, {**shown, "lengths": dataset.lengths})
    return {"updates": updates, "held_out_episodes": np.flatnonzero(held_out).tolist(), **keeper.finish()}
