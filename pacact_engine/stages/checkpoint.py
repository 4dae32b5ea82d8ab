"""Import a checkpoint: load all of it, and keep it in our own format."""

from typing import Any

import torch

from pacact_engine.core.files import named_from
from pacact_engine.core.layout import POLICY
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.checkpoint import read_policy, save_policy
from pacact_engine.runtime.context import Context


def run(job: StageJob, context: Context) -> dict[str, Any]:
    with named_from(context.input):
        policy = read_policy(context.input, torch.device("cpu"))
    save_policy(policy, context.folder / POLICY)
    context.progress(1, 1, dict)
    return {"chosen_step": None, "device": "cpu"}
