"""Square without cameras, on one core, under its demonstrator."""

import numpy as np

from benchmarks.timing import alone, seconds
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.settings import Scene
from pacact_engine.tasks.building import make_task


def steps_per_s(count: int, steps: int = 80) -> float:
    recipe, ids = Recipe(scene=Scene(observe="true-state")), np.arange(count)
    task = make_task("square", count, recipe)
    task.reset(ids, ids)
    script, spent_s = task.demonstrator(ids, recipe.demos), 0.0
    for now in range(steps):
        actions = script(ids, now)[1]
        spent_s += seconds(lambda: (task.step(ids, actions), task.observe(ids)))  # noqa: B023 (called at once)
    return count * steps / spent_s


alone([("Square, 64 environments side by side, as in training", steps_per_s(64), "steps/s", 1500)])
print(f"One environment alone, as through Gymnasium, takes {steps_per_s(1):,.0f} steps/s.")
