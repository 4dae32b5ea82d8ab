"""The main job on two cores, and then the pace of post-training from its own checkpoint."""

import tempfile
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import torch

from benchmarks.main_job import measure
from benchmarks.timing import alone, seconds
from pacact_engine.algorithms.training import Training
from pacact_engine.planning.planner import make_plan
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.runtime.context import Context
from pacact_engine.spec.catalog import ALGORITHMS
from pacact_engine.spec.resolve import resolve


def steps_per_s(checkpoint: Path, method: str, iterations: int = 5) -> float:
    """Time whole iterations of a method's PPO, once the critic's warm-up is over."""
    plan = make_plan(resolve({"task": "contour", "methods": [method], "posttrain": {"critic_warmup": 0}}))
    job = plan.jobs[plan.runs[-1].checkpoint_job]
    context = Context(checkpoint, [], checkpoint, lambda event: None, lambda: False)
    training = Training(job, context, read_policy(checkpoint, torch.device("cpu")), np.random.default_rng(0))
    trainer = resolve_name(ALGORITHMS[method].trainer)(training)
    trainer.iterate(0)
    steps = []
    spent_s = sum(seconds(lambda: steps.append(trainer.iterate(0).steps)) for _ in range(iterations))
    return sum(steps) / spent_s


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
            ("Post-training from images, `pac-act-plus`", steps_per_s(plus, "pac-act-plus"), "steps/s", 4000),
            ("Post-training from images, `pac-act`", steps_per_s(act, "pac-act"), "steps/s", 4000),
        ]
    )
    tested = (
        "`{variant}` {successes}/{episodes} in {mean_steps:.1f} steps with a peak of {max_peak_force_n:.1f} N"
    )
    print(f"That experiment gave {', and '.join(tested.format(**row) for row in rows)}.")
    print(f"Server, worker and job together peaked at {memory_bytes / 1e9:.1f} GB.")
