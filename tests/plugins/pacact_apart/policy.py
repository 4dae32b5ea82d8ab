"""Takes the place of LeRobot's side of a test, which CI does not install. It solves the toy task if told to."""

import numpy as np


class StandIn:
    def __init__(self, folder, instruction):
        self.direction = 1 if instruction == "Move a point to its goal." else -1

    def reset(self, episodes, seed):
        self.noise = np.random.default_rng(seed)

    def act(self, ids, observation):
        assert set(observation) == {"observation.state", "observation.environment_state"}
        to_goal = observation["observation.environment_state"]
        heading = to_goal / np.linalg.norm(to_goal, axis=1, keepdims=True)
        return 0.8 * self.direction * heading + self.noise.normal(0, 0.01, heading.shape)

    def footprint(self):
        return {"latency_device": "cpu", "memory_weights_mb": 7.0, "memory_process_mb": 8.0}
