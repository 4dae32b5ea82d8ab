"""Figures of the metrics that training logs."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pacact_engine.analysis.figures.description import (
    SUCCESS_AXIS,
    Axis,
    Figure,
    Guide,
    Panel,
    Series,
    limit_guides,
)
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.palette import variant_colours

_X_LABELS = {"pretrain": "Gradient steps", "teach": "Control steps", "posttrain": "Control steps"}
_REWARD_TERMS = (
    "environment",
    "progress",
    "touch",
    "success",
    "time",
    "off_path",
    "lost_contact",
    "force",
    "jerk",
    "beta2",
)


@dataclass(frozen=True)
class _Plot:
    stage: str
    title: str
    y: Axis
    metrics: tuple[str, ...]
    guides: tuple[Guide, ...] = ()


def _pair(name: str) -> tuple[str, str]:
    return f"training/{name}", f"validation/{name}"


def _series(
    variant: str, colour: str, metric: str, part: str, steps: np.ndarray, values: np.ndarray
) -> Series:
    if metric.startswith("validation/"):
        return Series(f"{variant}, validation", colour, steps, values, "points", part)
    if metric.startswith("training/"):
        # Training episodes carry exploration noise, so they are never drawn like validation.
        return Series(f"{variant}, training (with noise)", colour, steps, values, "dotted", part)
    return Series(variant, colour, steps, values, "line", part)


def _figure(outputs: Outputs, title: str, plots: list[_Plot]) -> Figure:
    colours, curves = variant_colours(outputs.plan), cache(outputs.curves)
    panels = []
    for plot in plots:
        # A job that variants share is drawn once, under the first of them.
        runs = {run.jobs[plot.stage]: run for run in reversed(outputs.plan.runs) if plot.stage in run.jobs}
        series = [
            _series(run.variant, colours[run.variant], metric, f"seed {run.seed}", *curves(job)[metric])
            for job, run in sorted(runs.items(), key=lambda item: outputs.plan.runs.index(item[1]))
            for metric in plot.metrics
            if outputs.plan.jobs[job].stage == plot.stage and metric in curves(job)
        ]
        if series:
            panels.append(Panel(plot.title, Axis(_X_LABELS[plot.stage]), plot.y, series, list(plot.guides)))
    return Figure(title, panels, columns=3)


def learning_curve(outputs: Outputs) -> Figure:
    limit = tuple(limit_guides(job.task for job in outputs.plan.jobs.values()))
    plots = [
        _Plot(
            "pretrain", "Pretraining: loss", Axis("L1 error (normalised)"), ("imitation/l1", "validation/l1")
        ),
        _Plot("pretrain", "FACT: progress", Axis("Mean squared error"), ("fact/progress",)),
        _Plot("pretrain", "FACT: next frame", Axis("Mean squared error (normalised)"), ("fact/frame",)),
        _Plot("pretrain", "Pretraining: success", SUCCESS_AXIS, _pair("success")),
        _Plot("pretrain", "Pretraining: steps", Axis("Mean steps"), _pair("steps")),
        _Plot("teach", "Teaching: loss", Axis("L1 error (normalised)"), ("teaching/l1",)),
        _Plot("teach", "Teaching: success", SUCCESS_AXIS, _pair("success")),
        _Plot("teach", "Teaching: force", Axis("Largest peak (N)"), _pair("peak_force_n"), limit),
        _Plot("posttrain", "Post-training: success", SUCCESS_AXIS, _pair("success")),
        _Plot("posttrain", "Post-training: steps", Axis("Mean steps"), _pair("steps")),
        _Plot("posttrain", "Post-training: force", Axis("Largest peak (N)"), _pair("peak_force_n"), limit),
    ]
    return _figure(outputs, "Learning curves", plots)


def reward_terms(outputs: Outputs) -> Figure:
    titles = {
        term: term if term == "beta2" else term.replace("_", " ").capitalize() for term in _REWARD_TERMS
    }
    plots = [
        _Plot("posttrain", title, Axis("Reward per chunk"), (f"reward/{term}",))
        for term, title in titles.items()
    ]
    return _figure(outputs, "Reward terms", plots)


def diagnostics(outputs: Outputs) -> Figure:
    plots = [
        _Plot("posttrain", "KL to the previous policy", Axis("KL per chunk (nats)"), ("ppo/kl",)),
        _Plot("posttrain", "Clip fraction", Axis("Share of chunks"), ("ppo/clip_fraction",)),
        _Plot(
            "posttrain", "Explained variance", Axis("Share of return variance"), ("ppo/explained_variance",)
        ),
        _Plot("posttrain", "Value loss", Axis("Mean squared error"), ("ppo/value_loss",)),
        _Plot(
            "posttrain", "First ratio of each update", Axis("Largest |log ratio|"), ("ppo/first_log_ratio",)
        ),
        _Plot("posttrain", "Pace", Axis("Playback speed"), ("ppo/pace",)),
        _Plot("pretrain", "CVAE latent", Axis("KL (nats)"), ("imitation/kl",)),
    ]
    return _figure(outputs, "Diagnostics", plots)
