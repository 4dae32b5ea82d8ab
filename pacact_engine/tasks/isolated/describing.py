"""Describing a task that lives in its own Python environment."""

import sys
from typing import Any

from pacact_engine.spec.task_info import Isolation, TaskInfo
from pacact_engine.tasks.isolated.progress import SIGNALS

MUJOCO_VARIABLES = {"MUJOCO_GL": "egl"} if sys.platform == "linux" else {}
"""Without this, MuJoCo's cameras need a screen."""


def isolated_task(isolation: Isolation, **facts: Any) -> TaskInfo:
    """Describe the task of a `Simulator`. `facts` are `TaskInfo`'s fields."""
    # A simulator cannot lift its tool clear after a success, as the force protocol would have it.
    settings = dict(facts.pop("settings", {}))
    settings["evaluation"] = {"protocols": ["completion"], **settings.get("evaluation", {})}
    usual: dict[str, Any] = {"has_force": False, "default_methods": ("act", "pac-act")}
    return TaskInfo(
        implementation="pacact_engine.tasks.isolated.task:IsolatedTask",
        isolation=isolation,
        settings=settings,
        **usual | facts,
    )


def benchmark_task(isolation: Isolation, **facts: Any) -> TaskInfo:
    """Describe a public benchmark, which is seen through its cameras or its state, and has our training reward."""
    return isolated_task(
        isolation,
        signals=SIGNALS,
        has_true_state=True,
        has_own_reward=False,
        implements=("scene.observe",),
        default_methods=TaskInfo.default_methods,
        **facts,
    )
