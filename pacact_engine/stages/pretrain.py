"""Pretrain: a policy imitates the demonstrations. A second round also learns from the first one's failures."""

import json
import shutil
from copy import copy
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from pacact_engine.algorithms.imitation.device_data import move_images
from pacact_engine.algorithms.imitation.new_policy import held_out_episodes, new_policy, samples
from pacact_engine.algorithms.imitation.trainer import Imitation
from pacact_engine.algorithms.training import Training, train
from pacact_engine.analysis.offline import REPORT
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, FAILING, STATE, TRUE_STATE
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import DATASET, DEMONSTRATED, JOB, METRICS, POLICY, RESULT
from pacact_engine.core.snapshot import write_snapshot
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import Frames, open_frames
from pacact_engine.evaluation.offline_report import offline_report
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.objective import Failed
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context, cache_budget_bytes
from pacact_engine.spec.stages import IMITATION_WITH_FAILURES
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.tasks.building import check_declared, make_task


def _open(folder: Path, context: Context) -> tuple[Dataset, dict[str, Frames]]:
    dataset = Dataset(folder / DATASET)
    return dataset, open_frames(dataset, context.cache, cache_budget_bytes(), context.tick)


def _failed(context: Context, policy: Policy) -> Failed:
    dataset, frames = _open(context.input, context)
    return Failed(samples(policy.config, dataset, frames), dataset.column(FAILING)[:, 0] > 0)


def _keep_first_round(context: Context) -> dict[str, Any]:
    """With no failures to add, the second round would repeat the first to the last bit."""
    context.log("No episode failed, so the first round's policy stands")
    first_round = context.inputs[-2]
    shutil.copytree(first_round / POLICY, context.folder / POLICY, dirs_exist_ok=True)
    for line in (first_round / METRICS).read_text().splitlines():
        context.metrics(**json.loads(line))
    context.progress(1, 1, dict)
    return read_json(first_round / RESULT)


def _keep_true_states(dataset: Dataset, folder: Path) -> None:
    """A teacher is fitted to these later, when the dataset itself may be gone."""
    keys = [key for key in (STATE, TRUE_STATE, ACTION) if key in dataset.features]
    write_snapshot(
        folder / DEMONSTRATED, {**{key: dataset.column(key) for key in keys}, "lengths": dataset.lengths}
    )


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Make a new policy for the dataset at the start of the job's chain, and train it."""
    assert job.seed is not None
    saved = context.restore()
    with_failures = job.algorithm == IMITATION_WITH_FAILURES
    if with_failures and not (context.input / DATASET).exists():
        return _keep_first_round(context)

    source = context.inputs[0]
    dataset, frames = _open(source, context)
    held_out = np.zeros(len(dataset.lengths), bool)
    if read_json(source / JOB)["stage"] == "dataset":
        held_out = held_out_episodes(len(dataset.lengths), job.recipe.pretrain.held_out)
        if job.task != OFFLINE:
            check_declared(make_task(job.task, 1, job.recipe), job.task, job.recipe)
    if job.task == OFFLINE and not held_out.any():
        raise PacactError("The dataset has one episode. Validation without a task needs a second.")

    torch.manual_seed(job.seed)
    policy, demos = new_policy(job, dataset, frames, held_out)
    if policy.device.type == "cuda" and move_images(demos, policy.device, torch.cuda.mem_get_info()[0]):
        context.log("The images are on the GPU")
    if unused := [key for key in dataset.observations if key not in policy.config.inputs]:
        context.log(f"The dataset also has {', '.join(unused)}, which the policy is not given")
    plain_demos = copy(demos)  # Training augments `demos`.
    failed = _failed(context, policy) if with_failures else None
    objective = resolve_name(policy.info.objective)(policy, demos, job.recipe, failed)
    size = sum(parameter.numel() for parameter in policy.model.parameters())
    context.log(f"Training {size:,} parameters on {len(demos):,} frames, on the {policy.device.type.upper()}")

    result = train(
        Imitation(Training(job, context, policy, np.random.default_rng(job.seed)), objective), saved
    )
    if job.task == OFFLINE:
        result |= {REPORT: offline_report(policy, plain_demos, dataset, context).model_dump()}
    if TRUE_STATE in dataset.features:
        _keep_true_states(dataset, context.folder)
    return result | {"held_out_episodes": np.flatnonzero(held_out).tolist()}
