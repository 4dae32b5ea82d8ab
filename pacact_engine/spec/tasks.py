"""The installed tasks by name."""

from pacact_engine.spec.registry import BUNDLED_POINTS, Registry
from pacact_engine.spec.task_info import CELL, OFFLINE, TaskInfo

TASKS = Registry[TaskInfo]("task")
TASKS.load("pacact.tasks", TaskInfo)
# The stand-in for no task is listed last.
TASKS[OFFLINE] = TASKS.pop(OFFLINE)

BUNDLED = {
    name: TASKS[name]
    for name in BUNDLED_POINTS["pacact.tasks"]
    if name not in (CELL, OFFLINE) and not TASKS[name].isolation
}
"""The simulated tasks that come with pacact, and run in its own environment."""
