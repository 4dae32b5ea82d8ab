"""Plays a public benchmark's test episodes with an exported policy, without pacact.

    python play_benchmark.py pusht exported/policy.onnx

It needs only the benchmark's own package and ONNX Runtime. Each episode prints one line of JSON.
"""

import argparse
import json
from collections import deque

import numpy as np

HORIZONS = {"pusht": 300, "aloha-transfer": 400, "aloha-insertion": 400, "robosuite-square": 400}


class GymnasiumEpisode:
    """An episode of gym-pusht or gym-aloha."""

    def __init__(self, task, seed):
        if task == "pusht":
            from gym_pusht.envs import PushTEnv

            self.env = PushTEnv(obs_type="pixels_agent_pos")
        else:
            from gym_aloha.env import AlohaEnv

            name = "transfer_cube" if task == "aloha-transfer" else "insertion"
            self.env = AlohaEnv(name, obs_type="pixels_agent_pos")
        self.raw, _ = self.env.reset(seed=seed)

    def observe(self):
        state, pixels = {"observation.state": self.raw["agent_pos"]}, self.raw["pixels"]
        if isinstance(pixels, dict):
            return state | {"observation.images.top": pixels["top"]}
        return state | {"observation.image": pixels}

    def step(self, action):
        self.raw, reward, _, _, info = self.env.step(action)
        return reward, info["is_success"]


class RobosuiteEpisode:
    """An episode of robosuite's Square."""

    def __init__(self, task, seed):
        import robosuite

        cameras = ["agentview", "robot0_eye_in_hand"]
        self.env = robosuite.make(
            "NutAssemblySquare",
            robots="Panda",
            camera_names=cameras,
            camera_heights=84,
            camera_widths=84,
            seed=seed,
        )
        self.raw = self.env.reset()

    def observe(self):
        state = [self.raw[f"robot0_{name}"] for name in ("eef_pos", "eef_quat", "gripper_qpos")]
        return {
            "observation.state": np.concatenate(state),
            "observation.images.front": self.raw["agentview_image"][::-1],
            "observation.images.wrist": self.raw["robot0_eye_in_hand_image"][::-1],
        }

    def step(self, action):
        self.raw, reward, _, _ = self.env.step(action)
        return reward, reward > 0


def start(task, seed):
    return (RobosuiteEpisode if task == "robosuite-square" else GymnasiumEpisode)(task, seed)


def policy_inputs(session, observations):
    """An input that is named KEY.past2 takes the observation of two steps ago, or else the episode's first."""
    inputs = {}
    for wanted in session.get_inputs():
        key, _, age = wanted.name.partition(".past")
        if key not in observations[-1]:
            raise SystemExit(f"The policy needs {key}. This script plays ACT policies that see the cameras.")
        values = observations[max(len(observations) - 1 - int(age or 0), 0)][key]
        inputs[wanted.name] = np.array([values], np.uint8 if values.ndim == 3 else np.float32)
    return inputs


def play(session, task, seed, horizon):
    episode = start(task, seed)
    observations, queue, rewards, success = deque(maxlen=16), deque(), [], False
    while len(rewards) < horizon and not success:
        observations.append(episode.observe())
        if not queue:
            queue.extend(session.run(["actions"], policy_inputs(session, observations))[0][0])
        action = queue.popleft().astype(float)
        reward, success = episode.step(action)
        rewards.append(float(reward))
    episode.env.close()
    outcome = {"success": bool(success), "steps": len(rewards), "benchmark_score": max(rewards)}
    return {"episode": seed, **outcome, "last_action": action.tolist()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=HORIZONS)
    parser.add_argument("policy", help="the file policy.onnx, from `pacact policy export`")
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1_000_000, help="the spec's evaluation.first_seed")
    parser.add_argument("--horizon", type=int, help="by default the task's")
    options = parser.parse_args()

    import onnxruntime

    session = onnxruntime.InferenceSession(options.policy)
    results = []
    for seed in range(options.first_seed, options.first_seed + options.episodes):
        results.append(play(session, options.task, seed, options.horizon or HORIZONS[options.task]))
        print(json.dumps(results[-1]), flush=True)
    successes = sum(result["success"] for result in results)
    score = np.mean([result["benchmark_score"] for result in results])
    print(f"{successes} of {len(results)} succeeded, with a mean score of {score:.3f}.")
