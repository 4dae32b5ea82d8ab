"""Runs in Stable-Baselines3's own environment: `sb3_pusht.py SECONDS FIRST_SEED EPISODES`.

PPO with its default settings learns PushT from the image, the pusher's position and the package's reward.
"""

import json
import sys
import time

import gym_pusht  # noqa: F401 (registers the environment)
import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

budget_s, first_seed, episodes = float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])


class Deadline(BaseCallback):
    def _on_training_start(self) -> None:
        self._ends = time.monotonic() + budget_s

    def _on_step(self) -> bool:
        return time.monotonic() < self._ends


def make() -> gymnasium.Env:
    """Actions and positions are brought to unit scale, as the library advises."""
    env = gymnasium.make("gym_pusht/PushT-v0", obs_type="pixels_agent_pos")
    env = gymnasium.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))
    space = gymnasium.spaces.Dict({**env.observation_space, "agent_pos": gymnasium.spaces.Box(-2, 2, (2,))})
    return gymnasium.wrappers.TransformObservation(
        env, lambda raw: raw | {"agent_pos": np.float32(raw["agent_pos"] / 256 - 1)}, space
    )


model = PPO("MultiInputPolicy", make_vec_env(make, n_envs=4, seed=0), seed=0, device="cpu")
model.learn(10**12, callback=Deadline())

env, successes, scores = make(), 0, []
for seed in range(first_seed, first_seed + episodes):
    observation, info = env.reset(seed=seed)
    rewards, is_over = [], False
    while not is_over:
        observation, reward, terminated, truncated, info = env.step(
            model.predict(observation, deterministic=True)[0]
        )
        rewards.append(reward)
        is_over = terminated or truncated
    successes += bool(info["is_success"])
    scores.append(max(rewards))
measures = {"successes": successes, "episodes": episodes, "mean_benchmark_score": float(np.mean(scores))}
print(json.dumps(measures | {"environment_steps": model.num_timesteps}))
