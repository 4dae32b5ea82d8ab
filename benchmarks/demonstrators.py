"""How often the public benchmarks' demonstrators succeed, from the state. An argument gives the episodes."""

import os
import sys

import numpy as np

from benchmarks.timing import table
from pacact_engine.isolation.child import ending_children
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.settings import Demos, Scene
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import make_task
from tests.peers.benchmark_packages import HOME

EPISODES = int(sys.argv[1]) if sys.argv[1:] else 100


def measured(name: str) -> list[str]:
    seeds = playing = np.arange(EPISODES)
    task = make_task(name, EPISODES, Recipe(scene=Scene(observe="true-state")))
    task.reset(playing, seeds)
    script = task.demonstrator(seeds, Demos())
    lengths, peaks_n = [], []
    for now in range(TASKS[name].horizon):
        step = task.step(playing, script(playing, now)[1])
        lengths += [now + 1] * step.success.sum()
        if step.peak_force_n is not None:
            peaks_n.append(step.peak_force_n.max())
        playing = playing[~step.ended]
        if not len(playing):
            break
    peak = f"{max(peaks_n):.0f} N" if peaks_n else "–"
    return [f"`{name}`", f"{len(lengths)}/{EPISODES}", f"{np.mean(lengths):.0f}", peak]


os.environ["PACACT_HOME"] = str(HOME)
rows = []
for name in ("pusht", "aloha-transfer", "aloha-insertion", "robosuite-square"):
    with ending_children():
        rows.append(measured(name))
table(("Task", "Successes", "Mean steps of a success", "Largest force"), rows)
