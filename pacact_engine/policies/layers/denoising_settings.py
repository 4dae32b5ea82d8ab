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

    update_factor: Number = setting(
        1.0, "Update factor", "Multiplies pretrain.updates for this policy.", gt=0, le=1000
    )
    rate_factor: Number = setting(
        1.0, "Rate factor", "Multiplies pretrain.learning_rate for this policy.", gt=0, le=1000
    )
    noise_levels: Count = setting(
        100,
        "Noise levels",
        "The number of diffusion timesteps in training, on a cosine schedule.",
        ge=2,
        le=1000,
    )
    sampling_steps: Count = setting(
        4, "Sampling steps", "The number of DDIM steps that produce each chunk.", ge=1, le=1000
    )
    loss: Annotated[Literal["l1", "l2"], AnyCase] = setting(
        "l1", "Action loss", "Absolute (l1) or squared (l2) error. The original papers use the squared one."
    )
    ema_decay: Number = setting(
        0.99,
        "EMA decay",
        "The checkpoint is a moving average of the weights, with this decay. With 0 it has the latest weights.",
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
