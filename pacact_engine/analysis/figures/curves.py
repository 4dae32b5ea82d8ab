"""Figures of the metrics that training logs."""

from dataclasses import dataclass

from pacact_engine.analysis.figures.description import (
    SUCCESS_AXIS,
    TRAINING,
    VALIDATION,
    Axis,
    Figure,
    Guide,
    Panel,
    Series,
    limit_guides,
)
from pacact_engine.analysis.outputs import Curve, Outputs
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.spec.catalog import ALGORITHMS, POLICIES, REWARDS

_STAGES = {
    "pretrain": "Pretraining",
    "imitate": "Further pretraining",
    "teach": "Teaching",
    "posttrain": "Post-training",
}
_OF_EVERY_TRAINER = ("training/", "validation/", "reward/", "imitation/l1")


@dataclass(frozen=True)
class _Plot:
    """One panel: some metrics of the jobs of one stage."""

    stage: str
    title: str
    y: Axis
    metrics: tuple[str, ...]
    guides: tuple[Guide, ...] = ()


@dataclass(frozen=True)
class _Logged:
    """The curves of one training job, under the first run that has it."""

    stage: str
    variant: str
    seed: int
    curves: dict[str, Curve]


def _logged(outputs: Outputs) -> list[_Logged]:
    jobs: dict[str, _Logged] = {}
    for run in outputs.plan.runs:
        for stage in _STAGES:
            job_id = run.jobs.get(stage)
            # A stored checkpoint stands in the place of pretraining, whatever made it.
            if job_id and job_id not in jobs and outputs.plan.jobs[job_id].stage == stage:
                jobs[job_id] = _Logged(stage, run.variant, run.seed, outputs.curves(job_id))
    return list(jobs.values())


def _series(job: _Logged, colour: str, metric: str) -> Series:
    steps, values = job.curves[metric]
    part = f"seed {job.seed}"
    if metric.startswith("validation/"):
        return Series(f"{job.variant}, {VALIDATION}", colour, steps, values, "points", part, kind=VALIDATION)
    if metric.startswith("training/"):
        # Training episodes carry exploration noise, so they are never drawn like validation.
        return Series(f"{job.variant}, {TRAINING}", colour, steps, values, "dotted", part, kind=TRAINING)
    return Series(job.variant, colour, steps, values, "line", part)


def _figure(outputs: Outputs, jobs: list[_Logged], title: str, plots: list[_Plot]) -> Figure:
    colours = variant_colours(outputs.plan)
    panels = []
    for plot in plots:
        series = [
            _series(job, colours[job.variant], metric)
            for job in jobs
            for metric in plot.metrics
            if job.stage == plot.stage and metric in job.curves
        ]
        if series:
            x = Axis("Gradient steps" if plot.stage in ("pretrain", "imitate") else "Control steps")
            panels.append(Panel(plot.title, x, plot.y, series, list(plot.guides)))
    return Figure(title, panels, columns=3)


def _declared(stage: str, figure: str) -> list[_Plot]:
    """Return the panels that the installed policies or algorithms declare for a stage."""
    if stage == "pretrain":
        curves = [curve for policy in POLICIES.values() for curve in policy.curves]
    else:
        curves = [
            curve
            for algorithm in ALGORITHMS.values()
            if algorithm.stage == stage
            for curve in algorithm.curves
        ]
    return [
        _Plot(stage, curve.title, Axis(curve.y_label), (curve.metric,))
        for curve in dict.fromkeys(curves)
        if curve.figure == figure
    ]


def _metrics(jobs: list[_Logged], stage: str) -> list[str]:
    return list(dict.fromkeys(metric for job in jobs if job.stage == stage for metric in job.curves))


def learning_curve(outputs: Outputs) -> Figure:
    """Draw each stage's loss, and its success, steps and force in training and on validation."""
    limit = tuple(limit_guides(job.task for job in outputs.plan.jobs.values()))

    def outcome(stage: str, name: str) -> _Plot:
        metric, y = {
            "success": ("success", SUCCESS_AXIS),
            "steps": ("steps", Axis("Mean steps")),
            "force": ("peak_force_n", Axis("Largest peak (N)")),
        }[name]
        metrics = f"training/{metric}", f"validation/{metric}"
        return _Plot(stage, f"{_STAGES[stage]}: {name}", y, metrics, limit if name == "force" else ())

    plots = [
        _Plot(
            "pretrain", "Pretraining: loss", Axis("L1 error (normalised)"), ("imitation/l1", "validation/l1")
        )
    ]
    shown = {
        "pretrain": ("success", "steps"),
        "imitate": ("success",),
        "teach": ("success", "force"),
        "posttrain": ("success", "steps", "force"),
    }
    for stage, names in shown.items():
        plots += _declared(stage, "learning-curve")
        plots += [outcome(stage, name) for name in names]
    return _figure(outputs, _logged(outputs), "Learning curves", plots)


def reward_terms(outputs: Outputs) -> Figure:
    """Draw every term of the reward that post-training logged, a task's own included."""
    jobs, plots = _logged(outputs), []
    for metric in _metrics(jobs, "posttrain"):
        kind, _, term = metric.partition("/")
        if kind == "reward":
            title = REWARDS[term].title if term in REWARDS else term
            plots.append(_Plot("posttrain", title, Axis("Reward per chunk"), (metric,)))
    return _figure(outputs, jobs, "Reward terms", plots)


def diagnostics(outputs: Outputs) -> Figure:
    """Draw the declared diagnostics, and then any metric that no other panel shows."""
    jobs, plots = _logged(outputs), list[_Plot]()
    for stage in reversed(_STAGES):
        declared = _declared(stage, "diagnostics")
        drawn = {
            metric for plot in (*declared, *_declared(stage, "learning-curve")) for metric in plot.metrics
        }
        plots += declared
        for metric in _metrics(jobs, stage):
            if metric not in drawn and not metric.startswith(_OF_EVERY_TRAINER):
                plots.append(_Plot(stage, f"{_STAGES[stage]}: {metric}", Axis("Value"), (metric,)))
    return _figure(outputs, jobs, "Diagnostics", plots)
