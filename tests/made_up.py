"""Outputs with episodes written by hand, for checking statistics and figures without training."""

from functools import partial

import numpy as np

from pacact_engine.analysis.episodes import Episodes, summarise
from pacact_engine.analysis.outputs import Curve, Outputs
from pacact_engine.core.files import write_table
from pacact_engine.core.layout import table_name
from pacact_engine.planning.planner import make_plan
from pacact_engine.planning.stored import Stored
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.task_info import ForceLimits
from tests.samples import make_policy

LIMITS = ForceLimits()
INFERENCE = dict.fromkeys(
    [
        *(f"latency_{name}_ms" for name in ("mean", "sd", "p95", "p99")),
        "memory_weights_mb",
        "memory_process_mb",
    ],
    1.0,
) | {"latency_device": "cpu", "latency_calls": 100, "latency_over_period": 0, "memory_gpu_mb": None}


def episodes(seeds, successes, steps, peak_n):
    """The first `successes` succeed. Episode i takes steps + i steps on a straight line, and peaks at peak_n + i."""
    index = np.arange(len(seeds))
    success, lengths = index < successes, steps + index
    owner, step = np.nonzero(np.arange(lengths.max()) < lengths[:, None])
    force = np.where(step == 1, peak_n + owner, 1.0)
    zeros = np.zeros(len(seeds))
    return Episodes(
        {
            "episode": seeds,
            "end_reason": np.where(success, "success", "time-out"),
            "success": success,
            "steps": lengths,
            "counted_steps": np.where(success, lengths, 600),
            "clipped_steps": 0 * index,
            "regions": 4 * success,
            "max_force_n": (peak_n + index) / 2,
            "max_peak_force_n": peak_n + index + 0.0,
            "part_x_mm": index + 0.0,
            **dict.fromkeys(("coverage", "frechet_mm", "part_y_mm", "part_z_mm"), zeros),
        },
        {
            "episode": seeds[owner],
            "step": step,
            "reward": 0.5 * step,
            "clipped": step < 0,
            "action_0": 0.0 * step,
            "x_mm": owner + 20 * (step / (lengths[owner] - 1)) ** 2,
            "force_n": force / 2,
            "peak_force_n": force,
            **dict.fromkeys(("y_mm", "z_mm", "regions", "coverage"), 0.0 * step),
        },
    )


def bare(raw):
    """As a task that declares nothing records it."""
    episodes = ("episode", "end_reason", "success", "steps", "counted_steps", "clipped_steps")
    steps = ("episode", "step", "reward", "clipped", "action_0")
    return Episodes(
        {name: raw.episodes[name] for name in episodes}, {name: raw.steps[name] for name in steps}
    )


def faulted(raw, count):
    """The last `count` episodes end in a policy fault before their first step."""
    cut = np.arange(len(raw.episodes["episode"]))[::-1] < count
    ends = {"end_reason": "policy fault", "success": False, "steps": 0, "counted_steps": 600}
    ends |= {"max_force_n": 0.0, "max_peak_force_n": 0.0}
    kept = np.isin(raw.steps["episode"], raw.episodes["episode"][~cut])
    return Episodes(
        raw.episodes | {name: np.where(cut, value, raw.episodes[name]) for name, value in ends.items()},
        {name: values[kept] for name, values in raw.steps.items()},
    )


def write_result(job, folder, successes=10, steps=20, peak_n=10, change=lambda raw: raw, limits=LIMITS):
    """What the job's stage would return. `change` edits each recording before it is stored."""
    if job.stage != "evaluate":
        return {
            "seconds": 1.0,
            "chosen_step": 1,
            "device": "cpu",
            "environment_steps": 100 * (job.stage == "posttrain"),
        }
    settings, rows = job.recipe.evaluation, []
    for index, condition in enumerate(settings.conditions):
        raw = episodes(
            settings.first_seed + np.arange(settings.episodes_under(condition)),
            successes - index,
            steps,
            peak_n,
        )
        raw = change(raw)
        for protocol in settings.protocols:
            for table in ("episodes", "steps"):
                write_table(folder / table_name(f"{protocol}-{index}", table), getattr(raw, table))
            rows.append(
                {
                    "protocol": protocol,
                    "condition": condition.name,
                    "condition_index": index,
                    **summarise(raw, limits),
                }
            )
    return {"rows": rows, "inference": INFERENCE, "seconds": 1.0}


def curves(_job):
    steps = np.array([0.0, 10, 20])
    names = (
        "validation/success",
        "validation/steps",
        "training/success",
        "imitation/l1",
        "reward/time",
        "ppo/kl",
    )
    return dict.fromkeys(names, Curve(steps, steps + 1))


def _checkpoint_of(made, job_id):
    """Made-up jobs have no checkpoint, so the planner gets one that declares the defaults."""
    if made is None or job_id not in made.plan.jobs:
        return None
    stored = Stored(made.plan.jobs[job_id], made.folders[job_id])
    vars(stored)["config"] = make_policy(chunk_size=32, executed_steps=8).config
    return stored


def outputs(folder, outcome=lambda run: {}, salt="", stored=None, **raw):
    """`outcome` gives a run's successes, steps and peak. The spec may name checkpoints of the outputs `stored`."""
    raw["evaluation"] = {"episodes": 10, "conditions": [], **raw.get("evaluation", {})}
    spec = resolve({"task": "contour", "methods": ["act", "pac-act"], **raw})
    plan = make_plan(spec, partial(_checkpoint_of, stored), salt)
    runs = {run.jobs["evaluate"]: run for run in plan.runs}
    results = {
        key: write_result(job, folder / key, **(outcome(runs[key]) if key in runs else {}))
        for key, job in plan.jobs.items()
    }
    return Outputs(spec.dump(), plan, results, {key: folder / key for key in results}, curves)
