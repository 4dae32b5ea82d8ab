"""Presets: the scale of an experiment, as changes to the defaults in `settings`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Preset:
    summary: str
    settings: dict[str, dict[str, Any]]


_FULL_SIZE_DENOISER = {
    "update_factor": 1,
    "rate_factor": 10,
    "sampling_steps": 10,
    "loss": "l2",
    "ema_decay": 0.9999,
}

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
            "teaching": {"steps": 0},
            "pace": {"speeds": [2]},
            "diffusion": {"channels": [8, 16], "sampling_steps": 2},
            "fact": {"layers": 1, "sampling_steps": 2},
            "failures": {"episodes": 2, "attempts": 2},
            "validation": {"episodes": 2, "horizon": 80},
            "evaluation": {"episodes": 3},
        },
    ),
    "paper": Preset(
        "The paper's model and values. Hours, on a GPU.",
        {
            "scene": {"image_size_px": 512, "renderer": "opengl"},
            "demos": {"episodes": 800},
            # What the paper leaves out has LeRobot's default.
            "act": {
                "chunk_size": 100,
                "replan_steps": 10,
                "ensemble_decay": 0.01,
                "actions": "absolute",
                "backbone": "resnet18",
                "width": 256,
                "heads": 8,
                "feedforward": 3200,
                "encoder_layers": 4,
                "cvae_layers": 4,
                "latent_size": 32,
                "pre_norm": False,
                "dropout": 0.1,
            },
            "pretrain": {
                "updates": 200_000,
                "batch_size": 8,
                "early_share": 0,
                "learning_rate": 1e-5,
                "schedule": "constant",
                "max_grad_norm": 10,
                "validations": 10,
            },
            "diffusion": {
                "channels": [512, 1024, 2048],
                "kernel": 5,
                "predicts": "noise",
                **_FULL_SIZE_DENOISER,
            },
            "fact": {"layers": 8, **_FULL_SIZE_DENOISER},
            "teaching": {"environments": 16, "batch_size": 8, "learning_rate": 1e-5},
            "posttrain": {
                "steps": 320_000,
                "environments": 16,
                "rollout_chunks": 32,
                "patience": 512,
                "epochs": 8,
                "minibatch": 32,
                "actor_learning_rate": 1e-6,
                "head_rate_factor": 1,
                "critic_learning_rate": 1e-5,
                "schedule": "constant",
                "critic_warmup": 0,
                "gae_lambda": 0.95,
                "beta1": 3,
                "beta2": 2,
                "beta2_reduction": "sum",
                "log_sigma": -5.5,
                "validations": 20,
            },
        },
    ),
}
