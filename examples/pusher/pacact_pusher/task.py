"""Gymnasium's Pusher-v5, with our rule for success, our reward and our scripted demonstrator."""

from typing import Any

import gymnasium
import mujoco
import numpy as np

from pacact_engine.tasks.gym_task import Env, GymTask
from pacact_pusher import GOAL_RADIUS_M, INFO

_HEIGHT_M, _CLEAR_M = -0.275, 0.13
_STANDOFF_M = 0.08
_CAMERA = {"distance": 1.3, "elevation": -45.0, "azimuth": -90.0, "lookat": np.array([0.4, -0.3, -0.2])}


def _place(env: Any, body: str) -> np.ndarray:
    return env.unwrapped.data.body(body).xpos.copy()


class Judged(gymnasium.Wrapper):
    """Pays for progress and success. Pusher's own reward for nearness draws the hand through the soft cylinder."""

    def _left_m(self) -> float:
        return float(np.linalg.norm((_place(self, "object") - _place(self, "goal"))[:2]))

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        before_m = self._left_m()
        observation, _, terminated, truncated, info = self.env.step(action)
        success = self._left_m() < GOAL_RADIUS_M
        reward = 10 * (before_m - self._left_m()) + success
        return observation, reward, terminated, truncated, info | {"is_success": success}


class Pusher(GymTask):
    demonstration_noise = 0.1

    def make(self) -> Env:
        # OpenGL starts only when a video is rendered, so training and tests need none.
        view: dict[str, Any] = {
            "render_mode": "rgb_array",
            "width": 400,
            "height": 200,
            "default_camera_config": _CAMERA,
        }
        return Judged(
            gymnasium.make("Pusher-v5", max_episode_steps=INFO.horizon, disable_env_checker=True, **view)
        )

    def position_m(self, env: Env) -> np.ndarray:
        return _place(env, "tips_arm")

    def part_position_m(self, env: Env) -> np.ndarray:
        return _place(env, "object")

    def demonstrate(self, env: Any, observation: Any) -> np.ndarray:
        """Bring the hand down behind the cylinder and push, by damped inverse kinematics."""
        model, data = env.unwrapped.model, env.unwrapped.data
        hand, part, goal = (_place(env, body) for body in ("tips_arm", "object", "goal"))
        ahead = np.append((goal - part)[:2], 0) / np.linalg.norm((goal - part)[:2])
        offset = (hand - part) * [1, 1, 0]
        behind, aside = -offset @ ahead, np.linalg.norm(np.cross(offset, ahead))
        misplaced = np.clip(max(aside - 0.06, -behind) / 0.04, 0, 1)
        pushing = (1 - misplaced) * np.clip(2 - (hand[2] - _HEIGHT_M) / 0.03, 0, 1)
        target = part - ahead * (_STANDOFF_M - 0.07 * pushing)
        target[2] = _HEIGHT_M + _CLEAR_M * misplaced * (pushing == 0)

        body, jacobian = model.body("tips_arm").id, np.zeros((6, model.nv))
        mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], body)
        frame = data.xmat[body].reshape(3, 3)
        # The bar across the hand stays level, and square to the push.
        bar = np.cross([0, 0, 1], ahead)
        turn = np.cross(frame[:, 1], bar * np.sign(bar @ frame[:, 1]))
        arm = jacobian[:, :7] * np.array([1, 1, 1, 0.2, 0.2, 0.2])[:, None]
        wanted = np.concatenate([4 * (target - hand), 0.4 * turn])
        speeds = arm.T @ np.linalg.solve(arm @ arm.T + 0.003 * np.eye(6), wanted)
        momentum = np.zeros(model.nv)
        mujoco.mj_mulM(model, data, momentum, np.append(speeds - data.qvel[:7], np.zeros(model.nv - 7)))
        torques = 8 * momentum[:7] + model.dof_damping[:7] * speeds + data.qfrc_bias[:7]
        return torques / max(1, np.abs(torques).max() / 2)
