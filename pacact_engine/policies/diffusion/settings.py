"""The settings of Diffusion Policy."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from pacact_engine.core.errors import Problem
from pacact_engine.policies.layers.denoising_settings import FULL_SIZE, Denoising
from pacact_engine.spec.fields import (
    AnyCase,
    Count,
    Listed,
    setting,
    whole,
)
from pacact_engine.spec.groups import Changes, Situation

NORM_GROUPS = 8
"""The U-Net normalises its channels in this many groups."""
Channels = Annotated[int, Field(ge=NORM_GROUPS, le=4096, multiple_of=NORM_GROUPS), BeforeValidator(whole)]


class Diffusion(Denoising):
    """Diffusion Policy. It takes ACT's encoder and pretraining settings."""

    group = "diffusion"
    title = "Diffusion Policy"
    presets: ClassVar[Changes] = {
        "smoke": {"channels": [8, 16], "sampling_steps": 2},
        "paper": {"channels": [512, 1024, 2048], "kernel": 5, "predicts": "noise", **FULL_SIZE},
    }

    channels: Annotated[tuple[Channels, ...], Listed] = setting(
        (32, 64),
        "Channels",
        "The number of channels at each level of the U-Net. Each must be a multiple of 8.",
        min_length=1,
        max_length=5,
    )
    kernel: Count = setting(
        3, "Kernel", "The length of the U-Net's convolutions. It must be odd.", "control steps", ge=1, le=15
    )
    predicts: Annotated[Literal["sample", "noise"], AnyCase] = setting(
        "sample",
        "Prediction",
        "Whether the network predicts the clean actions (sample) or the noise, which takes many more "
        "updates to learn.",
    )

    def problems(self, situation: Situation) -> Iterator[Problem]:
        yield from super().problems(situation)
        stride = 2 ** (len(self.channels) - 1)
        if self.chunk_size % stride:
            yield Problem(
                "diffusion.chunk_size", f"must be a multiple of {stride}: each level of the U-Net halves it"
            )
        elif self.chunk_size == stride and self.channels[-1] == NORM_GROUPS:
            message = "leave one value in each group of the last level's norm. Widen that level, or lengthen the chunk"
            yield Problem("diffusion.channels", message)
        if not self.kernel % 2:
            yield Problem("diffusion.kernel", "must be odd")
