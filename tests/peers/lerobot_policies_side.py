"""Runs in LeRobot's own environment, and uses none of our code: `lerobot_policies_side.py CHECKPOINT CALLS OUT`.

It plays recorded observations to a checkpoint, by the steps of LeRobot's own evaluation script.
"""

import json
import sys

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.utils import preprocess_observation
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.utils.random_utils import set_seed

folder, calls, out = sys.argv[1:]
recorded = np.load(calls)
config = PreTrainedConfig.from_pretrained(folder)
policy = get_policy_class(config.type).from_pretrained(folder)
before, after = make_pre_post_processors(config, pretrained_path=folder)
set_seed(int(recorded["seed"]))
policy.reset()
actions = []
for pixels, position in zip(recorded["pixels"], recorded["agent_pos"], strict=True):
    observation = preprocess_observation({"pixels": pixels, "agent_pos": position})
    with torch.inference_mode():
        actions.append(after(policy.select_action(before(observation))).numpy())
np.save(out, actions)
print(json.dumps(list(PreTrainedConfig.get_known_choices())))
