"""Training curves grouped over seeds: the mean as a line, and the seeds' range as a band."""

from functools import cache

import numpy as np

from pacact_engine.analysis.figures.description import (
    SUCCESS_AXIS,
    TRAINING,
    Axis,
    Figure,
    Panel,
    Series,
    limit_guides,
)
from pacact_engine.analysis.outputs import Curve, Outputs
from pacact_engine.analysis.palette import variant_colours

_STEPS, _PEAK = Axis("Mean steps"), Axis("Largest peak (N)")
_FAILURES = "a failure counts as the validation horizon"


def over_seeds(label: str, colour: str, curves: list[Curve], dotted: bool = False) -> Series:
    """At every step that any seed logged, as far as all of them have come. So no seed's spike is lost."""
    first, last = max(one.steps[0] for one in curves), min(one.steps[-1] for one in curves)
    x = np.unique(np.concatenate([one.steps for one in curves]))
    x = x[(x >= first) & (x <= last)]
    values = np.array([np.interp(x, *one) for one in curves])
    low, high = (values.min(axis=0), values.max(axis=0)) if len(curves) > 1 else (None, None)
    part = f"mean of {len(curves)} seeds" if len(curves) > 1 else "one seed"
    if dotted:
        return Series(label, colour, x, values.mean(axis=0), "dotted", part, low, high, kind=TRAINING)
    return Series(label, colour, x, values.mean(axis=0), "line", part, low, high)


def _panels(outputs: Outputs, plots: list[tuple[str, str, Axis, str]], with_training: bool) -> list[Panel]:
    colours, read = variant_colours(outputs.plan), cache(outputs.curves)
    tasks = dict.fromkeys(job.task for job in outputs.plan.jobs.values())
    panels = []
    for task in tasks:
        for stage, title, y, metric in plots:
            series, drawn = [], set[str]()
            for variant, colour in colours.items():
                runs = [run for run in outputs.plan.runs if run.variant == variant and stage in run.jobs]
                made = {run.jobs[stage]: outputs.plan.jobs[run.jobs[stage]] for run in runs}
                jobs = [key for key, job in made.items() if (job.stage, job.task) == (stage, task)]
                if drawn.issuperset(jobs):
                    continue
                drawn.update(jobs)
                noisy = metric.replace("validation/", "training/") if with_training else metric
                kinds = {noisy: f"{variant}, {TRAINING}"} | {metric: variant}
                for name, label in kinds.items():
                    if curves := [read(job)[name] for job in jobs if name in read(job)]:
                        series.append(over_seeds(label, colour, curves, dotted=name != metric))
            x = Axis("Gradient steps" if stage == "pretrain" else "Control steps")
            if series := [one for one in series if len(one.x)]:
                heading = f"{title}, {task}" if len(tasks) > 1 else title
                panels.append(Panel(heading, x, y, series, limit_guides([task]) if y is _PEAK else []))
    return panels


def convergence(outputs: Outputs) -> Figure:
    plots = [
        ("pretrain", "Pretraining: loss", Axis("L1 error (normalised)"), "imitation/l1"),
        ("posttrain", "Post-training: success", SUCCESS_AXIS, "validation/success"),
        ("posttrain", "Post-training: steps", _STEPS, "validation/steps"),
    ]
    return Figure(
        f"Convergence: means over seeds, with their range; {_FAILURES}",
        _panels(outputs, plots, True),
        columns=3,
    )


def ablation_curves(outputs: Outputs) -> Figure:
    plots = [
        ("posttrain", "Success", SUCCESS_AXIS, "validation/success"),
        ("posttrain", "Steps", _STEPS, "validation/steps"),
        ("posttrain", "Force", _PEAK, "validation/peak_force_n"),
    ]
    title = "Ablation curves: validation during post-training, as means over seeds with their range"
    return Figure(f"{title}; {_FAILURES}", _panels(outputs, plots, False), columns=3)
