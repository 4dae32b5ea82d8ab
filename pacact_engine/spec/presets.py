"""Presets: the scale of an experiment, as changes to the defaults in `settings`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Preset:
    summary: str
    settings: dict[str, dict[str, Any]]


PRESETS = {
    "quick": Preset("Minutes on two cores. Learns the task.", {}),
    "smoke": Preset(
        "Seconds. Runs every stage, too briefly to learn.",
        {
            "scene": {"image_size_px": 32},
            "demos": {"episodes": 4},
            "act": {"chunk_size": 16, "width": 32, "feedforward": 64, "encoder_layers": 1},
            "pretrain": {"updates": 60, "batch_size": 16, "validations": 2},
            "posttrain": {
                "steps": 768,
                "environments": 4,
                "horizon": 96,
                "minibatch": 16,
                "critic_warmup": 1,
                "validations": 2,
            },
            "validation": {"episodes": 2},
            "evaluation": {"episodes": 3},
        },
    ),
}
