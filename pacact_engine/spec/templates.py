"""Studies that labs run again and again, as specs to start from."""

from dataclasses import dataclass
from typing import Any

_SEEDS = [22, 32, 42]


@dataclass(frozen=True)
class Template:
    title: str
    summary: str
    spec: dict[str, Any]


def _variant(label: str, method: str = "pac-act", **overrides: dict[str, Any]) -> dict[str, Any]:
    return {"method": method, "label": label, "overrides": overrides}


_STUDIES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "paper-table": (
        "The paper's tables",
        "Success, force and latency of every method. For pi0.5, add a remote policy.",
        {"methods": ["act", "pac-act", "pac-act-plus", "diffusion", "fact"]},
    ),
    "fact-failures": (
        "FACT's failures",
        "From ten demonstrations: with and without failures, imitating them, and best of four.",
        {
            "demos": {"episodes": 10},
            "methods": [
                _variant("without failures", "fact", failures={"episodes": 0}),
                _variant("with failures", "fact"),
                _variant("imitating failures", "fact", failure_loss={"imitate": True}),
                _variant("best of 4", "fact", sampling={"candidates": 4}),
                _variant(
                    "best of 4 without failures", "fact", failures={"episodes": 0}, sampling={"candidates": 4}
                ),
            ],
        },
    ),
    "data-scaling": (
        "Data scaling",
        "ACT's success against the number of demonstrations.",
        {"methods": ["act"], "sweep": {"demos.episodes": [10, 25, 50, 100, 200]}},
    ),
    "architecture": (
        "Architecture ablation",
        "A critic that keeps the decoder, and an actor that samples the latent.",
        {
            "methods": [
                "act",
                "pac-act",
                _variant("critic keeps decoder", posttrain={"critic_keeps_decoder": True}),
                _variant("actor samples latent", posttrain={"actor_samples_latent": True}),
            ]
        },
    ),
    "sparse-reward": (
        "Sparse reward",
        "Success as the only reward, with and without beta1.",
        {
            "methods": [
                "act",
                "pac-act",
                _variant("sparse", reward={"sparse": True}),
                _variant("sparse without beta1", reward={"sparse": True}, posttrain={"beta1": 0}),
            ]
        },
    ),
    "betas": (
        "beta1 × beta2",
        "A grid of the two weights that hold the policy back.",
        {
            "methods": ["act", "pac-act"],
            "sweep": {"posttrain.beta1": [0, 0.3, 3], "posttrain.beta2": [0, 0.1, 2]},
        },
    ),
    "chunk-length": (
        "Chunk length",
        "How many actions make one decision.",
        {"methods": ["act", "pac-act"], "sweep": {"posttrain.chunk_steps": [2, 4, 8, 16]}},
    ),
    "step-wise": (
        "Step-wise against chunk PPO",
        "From the same start, with the same budget.",
        {"methods": ["act", "pac-act", "step-ppo"]},
    ),
    "disturbances": (
        "Disturbance matrix",
        "Success and force under each disturbance, on the same episodes.",
        {
            "evaluation": {
                "protocols": ["completion"],
                "conditions": [
                    {"name": "nominal"},
                    {"name": "position 30 mm", "position_range_mm": 30},
                    {"name": "part 1 mm higher", "part_height_mm": 1},
                    {"name": "friction x3", "friction_scale": 3},
                    {"name": "stiffness x4", "stiffness_scale": 4},
                    {"name": "cameras moved", "camera_shift_mm": 2, "camera_turn_deg": 1},
                    {"name": "lighting x0.7", "lighting_scale": 0.7},
                    {"name": "image noise 15", "image_noise": 15},
                    {"name": "observations 2 steps late", "observation_delay_steps": 2},
                    {"name": "actions 2 steps late", "action_delay_steps": 2},
                ],
            }
        },
    ),
}

TEMPLATES = {
    name: Template(title, summary, {"name": name, "task": "contour", "seeds": _SEEDS, **spec})
    for name, (title, summary, spec) in _STUDIES.items()
}
