"""The main job on two cores, and then the pace of post-training from its own checkpoint."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.main_job import measure
from benchmarks.timing import alone, seconds
from pacact_engine.algorithms.pac_act import PAPER, PacAct
from pacact_engine.algorithms.rollout import Collector
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.spec.settings import Plus, Recipe
from pacact_engine.tasks.base import make_task


def steps_per_s(checkpoint: Path, plus: Plus, iterations: int = 5) -> float:
    recipe, rng, steps = Recipe(), np.random.default_rng(0), []
    settings = recipe.posttrain
    task = make_task("contour", settings.environments, recipe, training=True)
    collector = Collector(task, settings.environments, settings.horizon, settings.patience, rng)
    method = PacAct(
        read_policy(checkpoint, torch.device("cpu")), settings, plus, task.true_state(np.arange(1)).shape[1]
    )

    def iterate() -> None:
        rollout = collector.collect(method.actor, settings.rollout_chunks)
        method.update(rollout, rng, 1.0, lambda: None)
        steps.append(rollout.outcomes.executed.sum())

    iterate()
    spent_s = sum(seconds(iterate) for _ in range(iterations))
    return sum(steps[1:]) / spent_s


with tempfile.TemporaryDirectory() as name:
    rows, took_s, memory_bytes, _ = measure(
        {"task": "contour", "methods": ["act", "pac-act-plus"]}, Path(name, "home")
    )
    act, plus = (
        next(Path(name, "home").glob(row["checkpoint"].replace("/policy", "/*/policy"))) for row in rows
    )
    alone(
        [
            ("`quick` Contour, `act` and `pac-act-plus`, submission to results", took_s, "s", 180),
            ("Post-training from images, `pac-act-plus`", steps_per_s(plus, Plus()), "steps/s", 4000),
            ("Post-training from images, `pac-act`", steps_per_s(act, PAPER), "steps/s", 4000),
        ]
    )
    tested = (
        "`{variant}` {successes}/{episodes} in {mean_steps:.1f} steps with a peak of {max_peak_force_n:.1f} N"
    )
    print(f"That experiment gave {', and '.join(tested.format(**row) for row in rows)}.")
    print(f"Server, worker and job together peaked at {memory_bytes / 1e9:.1f} GB.")
