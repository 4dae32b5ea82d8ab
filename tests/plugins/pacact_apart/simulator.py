"""A point that slides with some randomness. Two actions bring the process down."""

import os

import numpy as np

from pacact_apart.served import Served
from pacact_engine.tasks.isolated.simulator import Report, Simulator

CRASH, HANG = -0.75, -0.5


class Slider(Simulator):
    demonstration_noise = 0.01
    drawn = 0

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)
        self.x = self.rng.uniform(0, 0.2)
        self.scripted = 0
        return self.report(0)

    def step(self, action):
        if action[0] == CRASH:
            Served(1).crash()
        if action[0] == HANG:
            Served(1).hang()
        moved = action[0] * self.rng.uniform(0.5, 1)
        self.x += moved
        return self.report(moved)

    def report(self, moved):
        return Report(
            observation={"observation.state": np.array([self.x])},
            pose=np.array([self.x]),
            true_state=np.array([self.x, Slider.drawn, os.getpid()]),
            success=self.x > 1,
            reward_terms={"moved": moved},
        )

    def draw(self, pose):
        Slider.drawn += 1
        return {"observation.images.top": np.full((8, 8, 3), np.clip(100 * pose[0], 0, 255), np.uint8)}

    def demonstrate(self):
        self.scripted += 1
        return [0.03 * self.scripted]
