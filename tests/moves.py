"""Starting a task and moving its tip by hand."""

import numpy as np

from pacact_engine.spec.recipe import Recipe
from pacact_engine.tasks.building import make_task
from pacact_engine.tasks.metal_touch.paths import line

ONE = np.array([0])


def started(seeds=(3,), condition=None, task="contour", tip_history=0, **settings):
    recipe = Recipe.model_validate(settings | {"scene": {"image_size_px": 32, **settings.get("scene", {})}})
    made = make_task(
        task, len(seeds), recipe, condition, training="randomise" in settings, memory=(tip_history, 1)
    )
    made.reset(np.arange(len(seeds)), np.array(seeds))
    return made


def follow(task, *waypoints_mm, stride_mm=1.0):
    """Move through points given from the centre of the disc's top. Returns every step."""
    part, steps = task.part_m(ONE)[0], []
    for waypoint in waypoints_mm:
        for point in line(task.command_m[0], part + 1e-3 * np.array(waypoint), 1e-3 * stride_mm):
            steps.append(task.step(ONE, point[None]))
    return steps
