import numpy as np

from pacact_engine.tasks.base import Step, Task
from pacact_toy import SIDE_PX

STRIDE = 0.1
TOLERANCE = 0.15


class Toy(Task):
    """The goal lies on the unit circle around the start. The reward is the distance gained."""

    def __init__(self, setup):
        self.position = np.zeros((setup.count, 2))
        self.goal = np.zeros((setup.count, 2))

    def reset(self, ids, seeds):
        angles = np.array([np.random.default_rng(seed).uniform(0, 2 * np.pi) for seed in seeds])
        self.position[ids] = 0
        self.goal[ids] = np.column_stack([np.cos(angles), np.sin(angles)])

    def _distance(self, ids):
        return np.linalg.norm(self.goal[ids] - self.position[ids], axis=1)

    def step(self, ids, actions):
        before = self._distance(ids)
        self.position[ids] += STRIDE * actions.clip(-1, 1)
        distance = self._distance(ids)
        return Step(
            success=distance < TOLERANCE,
            clipped=(np.abs(actions) > 1).any(axis=1),
            reward_terms={"approach": before - distance},
            signals={"distance": distance},
        )

    def observe(self, ids):
        return {
            "observation.state": self.position[ids].astype(np.float32),
            "observation.environment_state": self.true_state(ids),
        }

    def true_state(self, ids):
        return (self.goal[ids] - self.position[ids]).astype(np.float32)

    def demonstrator(self, seeds, demos):
        def act(ids, now):
            actions = 0.8 * self.true_state(ids) / self._distance(ids)[:, None]
            return actions, actions, np.zeros(len(ids), bool)

        return act

    def arrays(self):
        return {"position": self.position, "goal": self.goal}


class ToyWithCamera(Toy):
    """The goal shows only as a bright spot in an image."""

    def observe(self, ids):
        axis = np.linspace(-1.2, 1.2, SIDE_PX)
        x, y = self.goal[ids, 0, None, None], self.goal[ids, 1, None, None]
        spot = np.exp(-((axis - x) ** 2 + (axis[:, None] - y) ** 2) / 0.1)
        images = (40 + 160 * spot)[..., None].repeat(3, axis=-1).astype(np.uint8)
        return {"observation.state": self.position[ids].astype(np.float32), "observation.images.top": images}
