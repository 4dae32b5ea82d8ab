"""Further pretraining of a checkpoint, on the demonstrations that it was pretrained on."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import torch

from pacact_engine.algorithms.imitation.device_data import move_images
from pacact_engine.algorithms.imitation.new_policy import samples
from pacact_engine.algorithms.imitation.trainer import Imitation
from pacact_engine.algorithms.longer.settings import Longer
from pacact_engine.algorithms.training import Training
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import DATASET, RESULT
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import open_frames
from pacact_engine.evaluation.selection import Selector, SimulatorSelector
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import cache_budget_bytes


def _demonstrations(training: Training) -> Chunks:
    """Return the samples of the dataset at the start of the job's chain, with the same episodes held out."""
    context, policy = training.context, training.start
    collected, pretrained, *_ = context.inputs
    dataset = Dataset(collected / DATASET)
    frames = open_frames(dataset, context.cache, cache_budget_bytes(), context.tick)
    held_out = np.isin(np.arange(len(dataset.lengths)), read_json(pretrained / RESULT)["held_out_episodes"])
    demos = samples(policy.config, dataset, frames, held_out)
    if policy.device.type == "cuda":
        move_images(demos, policy.device, torch.cuda.mem_get_info()[0])
    return demos


def _as_pretraining(job: StageJob) -> StageJob:
    """Return the job as pretraining would read it: with its own budget, and a seed that draws new batches."""
    assert job.seed is not None
    pretrain = job.settings["pretrain"] | {"updates": job.recipe.of(Longer).updates}
    seed = int(np.random.default_rng([job.seed, 2]).integers(2**32))
    changes = {"settings": job.settings | {"pretrain": pretrain}, "seed": seed}
    return StageJob.model_validate(job.model_dump() | changes)


class FurtherImitation(Imitation):
    """Pretraining's updates, from a pretrained policy and with a new schedule of the learning rate."""

    def __init__(self, training: Training) -> None:
        policy = training.start
        objective = resolve_name(policy.info.objective)(policy, _demonstrations(training), training.recipe)
        super().__init__(replace(training, job=_as_pretraining(training.job)), objective)

    def begin(self, selector: Selector) -> None:
        """The start is a candidate, as it is in post-training."""
        assert isinstance(selector, SimulatorSelector)
        selector.validate_start(self.policy)
