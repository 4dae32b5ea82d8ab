"""Importing this module registers each bundled task with Gymnasium, as a view of a batch of one."""

from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces

from pacact_engine.core.features import ENVIRONMENT_STATE, FORCE, IMAGE_PREFIX, STATE, Array, Observation
from pacact_engine.spec.checking import validated
from pacact_engine.spec.merging import merge
from pacact_engine.spec.presets import default_settings
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.tasks import BUNDLED
from pacact_engine.tasks.arm_task import ArmTask
from pacact_engine.tasks.building import make_task

_ONLY = np.zeros(1, np.int64)
_BOUNDS = {STATE: 4 * np.pi, ENVIRONMENT_STATE: 100.0, FORCE: 1e6}
_INFO_KEYS = ("success", "fault", "force_n", "peak_force_n", "regions", "coverage")


def _space(key: str, value: Array) -> spaces.Box:
    if key.startswith(IMAGE_PREFIX):
        return spaces.Box(0, 255, value.shape, np.uint8)
    return spaces.Box(-_BOUNDS[key], _BOUNDS[key], value.shape, np.float32)


class TaskEnv(gymnasium.Env[Observation, Array]):
    """`reset(seed=s)` gives the episode that has the seed s in pacact's own results."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium's convention)

    def __init__(self, task: str, render_mode: str | None = None, **settings: Any) -> None:
        """`settings` are groups of a spec, such as `scene={"image_size_px": 96}`."""
        self.metadata = {**self.metadata, "render_fps": BUNDLED[task].control_hz}
        self.render_mode = render_mode
        # The world is nominal unless `settings` randomise it.
        recipe = validated(Recipe, merge(default_settings(BUNDLED[task]) | {"randomise": {}}, settings))
        # The wrappers pass the arm's own attributes on.
        self._task = cast(ArmTask, make_task(task, 1, recipe, training=True))
        self._task.reset(_ONLY, _ONLY)
        parts: dict[str, Any] = {key: _space(key, value) for key, value in self._observe().items()}
        self.observation_space = cast(Any, spaces.Dict(parts))
        self.action_space = spaces.Box(*np.array([self._task.action_low, self._task.action_high], np.float32))

    def _observe(self) -> Observation:
        return {key: values[0] for key, values in self._task.observe(_ONLY).items()}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._task.reset(_ONLY, np.array([self.np_random.integers(2**40, 2**60) if seed is None else seed]))
        return self._observe(), {}

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        action = np.asarray(action, np.float64)
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            raise ValueError(f"An action is {self.action_space.shape} finite numbers, not {action!r}")
        step = self._task.step(_ONLY, action[None])
        info = {name: getattr(step, name)[0].item() for name in _INFO_KEYS}
        assert step.tip_m is not None
        info |= {"is_success": info["success"], "tip_m": step.tip_m[0]}
        return self._observe(), float(step.reward[0]), info["success"], info["fault"], info

    def render(self) -> Any:
        """Return the cameras side by side."""
        images = [value for key, value in self._observe().items() if key.startswith(IMAGE_PREFIX)]
        return np.hstack(images) if self.render_mode and images else None


for _name, _info in BUNDLED.items():
    gymnasium.register(
        str(_info.gym_id), f"{__name__}:TaskEnv", max_episode_steps=_info.horizon, kwargs={"task": _name}
    )
