"""Import a checkpoint: read all of it, and keep it. One that our networks run is kept in our own format."""

import shutil
from typing import Any

import torch
from safetensors import safe_open

from pacact_engine.core.files import named_from, reading, visible_files
from pacact_engine.core.layout import POLICY
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.checkpoint import read_policy, save_policy
from pacact_engine.policies.lerobot_config import WEIGHTS
from pacact_engine.policies.renaming import renamed_config, with_new_keys
from pacact_engine.runtime.context import Context


def _convert(job: StageJob, context: Context) -> None:
    with named_from(context.input):
        policy = read_policy(context.input, torch.device("cpu"))
    renaming = job.arguments.get("renaming", {})
    policy.config = renamed_config(policy.config, renaming)
    policy.scales = with_new_keys(policy.scales, renaming)
    save_policy(policy, context.folder / POLICY)


def _keep_for_lerobot(context: Context) -> None:
    """Its files stay as they are. Only NaN is refused, since a mask among the weights may hold infinity."""
    source = context.input
    with named_from(source), reading(source / WEIGHTS) as path, safe_open(path, "pt") as weights:
        for name in weights.keys():  # noqa: SIM118 (no dict)
            if weights.get_tensor(name).isnan().any():
                raise ValueError(f"{name} holds NaN")
            context.tick()
    for path in visible_files(source):
        copy = context.folder / POLICY / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        context.tick()


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Check the uploaded checkpoint, and store it."""
    if job.policy is None:
        _keep_for_lerobot(context)
    else:
        _convert(job, context)
    context.progress(1, 1, dict)
    return {"chosen_step": None, "device": "cpu"}
