"""The settings that Diffusion Policy and FACT share."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pacact_engine.core.errors import Problem
from pacact_engine.spec.descriptors import PolicySettings, Schedule
from pacact_engine.spec.fields import (
    AnyCase,
    Count,
    Number,
    setting,
)
from pacact_engine.spec.groups import Situation

FULL_SIZE = {"update_factor": 1, "rate_factor": 10, "sampling_steps": 10, "loss": "l2", "ema_decay": 0.9999}
"""What the `paper` preset changes for both."""


class Denoising(PolicySettings):
    """The settings of a policy that samples its actions by denoising."""

    update_factor: Number = setting(1.0, "Update factor", "On pretrain.updates.", gt=0, le=1000)
    rate_factor: Number = setting(1.0, "Rate factor", "On pretrain.learning_rate.", gt=0, le=1000)
    noise_levels: Count = setting(100, "Noise levels", "Of the cosine schedule.", ge=2, le=1000)
    sampling_steps: Count = setting(4, "Sampling steps", "DDIM steps for each chunk.", ge=1, le=1000)
    loss: Annotated[Literal["l1", "l2"], AnyCase] = setting(
        "l1", "Action loss", "Absolute or squared error. The original papers square it."
    )
    ema_decay: Number = setting(
        0.99,
        "EMA decay",
        "The checkpoint is a moving average of the weights. 0: the latest ones.",
        ge=0,
        le=0.99999,
    )

    def schedule(self) -> Schedule:
        return Schedule(self.update_factor, self.rate_factor, self.ema_decay)

    def problems(self, situation: Situation) -> Iterator[Problem]:
        yield from super().problems(situation)
        if self.sampling_steps > self.noise_levels:
            message = f"must not be above {self.group}.noise_levels ({self.noise_levels})"
            yield Problem(f"{self.group}.sampling_steps", message)
