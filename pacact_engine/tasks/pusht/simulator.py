"""gym-pusht's environment, stepped by its own code, and drawn apart from the steps."""

from typing import Any

import cv2
import numpy as np
import pygame
import pymunk
from gym_pusht.envs import PushTEnv
from gym_pusht.envs.pymunk_override import DrawOptions

from pacact_engine.core.features import ENVIRONMENT_STATE, IMAGE, STATE, Array, Observation
from pacact_engine.tasks.isolated.progress import Progress
from pacact_engine.tasks.isolated.simulator import Report, Simulator
from pacact_engine.tasks.pusht import geometry
from pacact_engine.tasks.pusht.script import script

_MAX_MARKS = 10
"""Each of the T's two boxes can touch the pusher at one point, and each of two walls at two."""
_APART = (50, 50, 256, 256, 0)
"""A state in which nothing touches."""
_NEAR_PX = 20.0
_SCALE_PX = 100.0
_APPROACH_WEIGHT = 0.2


class _ContactMarks(pymunk.SpaceDebugDrawOptions):  # type: ignore[misc]
    """The package's image has a red mark at each contact. Positions alone do not give those, so they are kept."""

    def __init__(self) -> None:
        super().__init__()
        self.flags = self.DRAW_COLLISION_POINTS
        self._segments: list[float] = []

    def draw_segment(self, a: Any, b: Any, color: Any) -> None:
        self._segments += [*a, *b]

    def of(self, space: Any) -> Array:
        """Return the number of marks, and the ends of each, padded with zeros."""
        self._segments = []
        space.debug_draw(self)
        marks = np.zeros(1 + 4 * _MAX_MARKS)
        marks[: 1 + len(self._segments)] = [len(self._segments) // 4, *self._segments]
        return marks


class PushT(Simulator):
    """A pose is the pusher's position, the T's pose, and the contact marks."""

    def __init__(self) -> None:
        self._env = PushTEnv(obs_type="environment_state_agent_pos")
        self._env.reset(options={"reset_to_state": _APART})
        self._marks = _ContactMarks()

    def _look(self) -> tuple[Array, Array]:
        block = self._env.block
        return np.array(self._env.agent.position), np.array([*block.position, block.angle])

    def reset(self, seed: int) -> Report:
        observation, _ = self._env.reset(seed=seed)
        self._progress = Progress()
        self._script = script(self._look)
        return self._report(observation, reward=0.0, coverage=0.0, success=False)

    def step(self, action: Array) -> Report:
        observation, reward, _, _, info = self._env.step(action)
        return self._report(observation, reward, info["coverage"], info["is_success"])

    def demonstrate(self) -> Array:
        return next(self._script)

    def _true_state(self, pusher: Array, pose: Array) -> Array:
        """Positions in the field, and those of the pusher and the goal as the T sees them."""
        middle = geometry.FIELD_PX / 2
        in_field = [pusher, np.array(self._env.agent.velocity) / 2 + middle, pose[:2]]
        from_block = geometry.to_block(np.array([pusher, geometry.GOAL[:2]]), pose)
        angle = pose[2] - geometry.GOAL[2]
        lengths = np.concatenate([np.array(in_field) - middle, from_block]) / _SCALE_PX
        return np.append(lengths, [np.cos(angle), np.sin(angle)])

    def _report(self, observation: Observation, reward: float, coverage: float, success: bool) -> Report:
        pusher, pose = self._look()
        gap_px = float(geometry.distance_px(geometry.to_block(pusher, pose))) - geometry.PUSHER_RADIUS_PX
        remaining_px = float(geometry.error_px(pose)) + _APPROACH_WEIGHT * max(gap_px - _NEAR_PX, 0)
        reached = (gap_px < 1, coverage > 0.5, coverage > 0.8, success)
        signals = self._progress.signals(remaining_px, reached, reward)
        # The drawings count a pixel as a millimetre, and their y axis points up.
        return Report(
            observation={
                STATE: observation["agent_pos"],
                ENVIRONMENT_STATE: observation["environment_state"],
            },
            pose=np.concatenate([pusher, pose, self._marks.of(self._env.space)]),
            true_state=self._true_state(pusher, pose),
            success=bool(success),
            signals=signals,
            regions=self._progress.milestones,
            coverage=coverage,
            tip_m=np.array([pusher[0], geometry.FIELD_PX - pusher[1], 0]) / 1e3,
            loose_part=np.array([pose[0], geometry.FIELD_PX - pose[1], 0, -pose[2]]),
        )

    def draw(self, pose: Array) -> Observation:
        env = self._env
        env.agent.position = pose[:2].tolist()
        # A body turns about its centre of gravity, which moves its origin. So the angle comes first.
        env.block.angle = pose[4]
        env.block.position = pose[2:4].tolist()
        env.space.reindex_shapes_for_body(env.agent)
        env.space.reindex_shapes_for_body(env.block)
        screen = env._draw()
        options = DrawOptions(screen)
        for start, end in pose[6:].reshape(-1, 2, 2)[: int(pose[5])]:
            options.draw_segment(start, end, options.collision_point_color)
        # The package's resizing, without its slow copy of the screen: the transposed view is in memory's order.
        pixels = pygame.surfarray.pixels2d(screen).T
        channels = pixels.view(np.uint8).reshape(*pixels.shape, 4)
        small = cv2.resize(channels, (env.observation_width, env.observation_height))
        return {IMAGE: small[..., [shift // 8 for shift in screen.get_shifts()[:3]]]}
