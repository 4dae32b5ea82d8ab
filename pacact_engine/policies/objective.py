"""What pretraining minimises: batches of demonstrations, and a policy's loss on them."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pacact_engine.core.features import Array
from pacact_engine.data.chunks import Chunks
from pacact_engine.policies.network import Inputs
from pacact_engine.policies.policy import Policy
from pacact_engine.spec.groups import BaseRecipe

ERROR = "imitation/l1"
"""The metric of the actions' absolute error, normalised. For a denoiser, at a random level of noise."""

Losses = tuple[Tensor, dict[str, Tensor]]
"""What to minimise, and the metrics by name. `ERROR` must be among them."""


class Batch(NamedTuple):
    """Samples of the demonstrations."""

    inputs: Inputs
    actions: Tensor
    """(n, K, d), normalised."""
    padding: Tensor
    """(n, K), true where an action gives no loss."""


class Failed(NamedTuple):
    """Episodes in which an earlier policy failed."""

    chunks: Chunks
    failing: Array
    """For each frame, whether it is in the failing part of its episode."""


def load_batch(policy: Policy, chunks: Chunks, indices: Array) -> Batch:
    """Load and normalise the samples that start at some frames."""
    observation = chunks.observations(indices)
    actions, padding = chunks.actions(indices)
    targets = policy.normalised(actions, observation)
    return Batch(policy.inputs(observation), targets, torch.as_tensor(padding, device=policy.device))


def masked_error(predicted: Tensor, target: Tensor, padding: Tensor, squared: bool = False) -> Tensor:
    """Return the mean absolute or squared error over the (batch, K, d) elements that are not padding, (batch, K)."""
    valid = ~padding[..., None]
    errors = (predicted - target).abs()
    if squared:
        errors = errors.square()
    elements = valid.sum() * target.shape[-1]
    return (errors * valid).sum() / elements.clamp(min=1)


class Objective(ABC):
    """A subclass gives `losses`. Only `draw` uses the generator, so another thread can `load` meanwhile."""

    def __init__(
        self, policy: Policy, demos: Chunks, recipe: BaseRecipe, failed: Failed | None = None
    ) -> None:
        self.policy = policy
        self.demos = demos
        self.recipe = recipe
        self.failed = failed

    def draw(self, rng: np.random.Generator) -> Any:
        """Choose the frames of the next batch."""
        return self.demos.sample(rng, self.recipe.pretrain.batch_size, self.recipe.pretrain.early_share)

    def load(self, drawn: Any) -> Any:
        """Return the batch that `losses` takes, by default a `Batch`."""
        return load_batch(self.policy, self.demos, drawn)

    @abstractmethod
    def losses(self, model: Any, batch: Any) -> Losses:
        """Compute the loss of `model`, which is the policy's network or a copy of it."""
