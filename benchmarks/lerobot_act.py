"""Runs in LeRobot's own environment: `lerobot_act.py FOLDER SHAPES_AS_JSON CHUNK_SIZE`.

It writes an ACT of LeRobot's default size with random weights, whose actions have the size of its state.
"""

import json
import sys

import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors

folder, shapes, chunk_size = sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3])
state = tuple(shapes.pop("observation.state"))
cameras = {key: PolicyFeature(FeatureType.VISUAL, (3, *shape[:2])) for key, shape in shapes.items()}
config = ACTConfig(
    input_features={"observation.state": PolicyFeature(FeatureType.STATE, state), **cameras},
    output_features={"action": PolicyFeature(FeatureType.ACTION, state)},
    chunk_size=chunk_size,
    n_action_steps=chunk_size,
    pretrained_backbone_weights=None,
    device="cpu",
)
sizes = {"observation.state": state, "action": state, **dict.fromkeys(cameras, (3, 1, 1))}
stats = {key: {"mean": torch.zeros(size), "std": torch.full(size, 0.1)} for key, size in sizes.items()}
torch.manual_seed(0)
for part in (ACTPolicy(config), *make_pre_post_processors(config, dataset_stats=stats)):
    part.save_pretrained(folder)
