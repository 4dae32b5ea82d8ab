"""The figures by name."""

from pacact_engine.analysis.figures import bands, curves, forces, paths, predictions, study, sweeps
from pacact_engine.analysis.figures.description import Figure
from pacact_engine.analysis.figures.naming import with_short_labels
from pacact_engine.analysis.outputs import Outputs

OF_TRAINING = {
    "learning-curve": curves.learning_curve,
    "reward-terms": curves.reward_terms,
    "diagnostics": curves.diagnostics,
    "convergence": bands.convergence,
    "ablation-curves": bands.ablation_curves,
}
OF_ONE_SEED = {
    "force-histogram": forces.force_histogram,
    "force-tail": forces.force_tail,
    "trajectories": paths.trajectories,
    "arc-length": paths.arc_length,
    "failure-map": paths.failure_map,
    "predicted-actions": predictions.predicted_actions,
}
_OF_TESTS = OF_ONE_SEED | {
    "success": study.success,
    "force-safe": study.force_safe,
    "data-scaling": study.data_scaling,
    "sweep": sweeps.sweep,
    "disturbances": study.disturbances,
}
_NEEDED_COLUMNS = {
    "force-histogram": "force_n",
    "force-tail": "force_n",
    "force-safe": "force_n",
    "trajectories": "x_mm",
    "arc-length": "x_mm",
    "failure-map": "part_x_mm",
}
NAMES = (*OF_TRAINING, *_OF_TESTS)


def describe(outputs: Outputs, name: str, seed: int | None = None, condition: str | None = None) -> Figure:
    """A figure that holds one seed or one condition has by default the first."""
    figure = OF_TRAINING[name](outputs) if name in OF_TRAINING else _OF_TESTS[name](outputs, seed, condition)
    return with_short_labels(figure, [run.variant for run in outputs.plan.runs])


def unmeasured(outputs: Outputs) -> list[str]:
    """Return the figures that will stay empty, because no task that has been tested records what they show."""
    columns_by_task: dict[str, set[str]] = {}
    for run in outputs.tested:
        task = outputs.plan.jobs[run.jobs["evaluate"]].task
        if task not in columns_by_task and (row := outputs.rows_of(run)[0])["readings"]:
            columns_by_task[task] = {*outputs.table(row, "steps"), *outputs.table(row, "episodes")}
    recorded = set().union(*columns_by_task.values())
    drawn = ("force-histogram", "force-tail") if outputs.has_real_forces else ()
    lacking = [name for name, column in _NEEDED_COLUMNS.items() if recorded and column not in recorded]
    return [name for name in lacking if name not in drawn]
