"""Prints the results page's rows from `pacact run` folders: python benchmarks/results_table.py FOLDER..."""

import sys
from pathlib import Path

from pacact_engine.analysis.groups import groups, under
from pacact_engine.analysis.outputs import JOBS, Outputs
from pacact_engine.analysis.statistics import Estimate
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import PLAN, RESULT, SPEC
from pacact_engine.planning.plan import Plan


def read_outputs(folder: Path) -> Outputs:
    """Return the outputs of a finished run, without its curves."""
    plan = Plan.model_validate(read_json(folder / PLAN))
    folders = {job_id: folder / JOBS / job_id for job_id in plan.jobs}
    results = {job_id: read_json(own / RESULT) for job_id, own in folders.items()}
    return Outputs(read_json(folder / SPEC), plan, results, folders, lambda _: {})


def with_interval(estimate: Estimate) -> str:
    """Return a value as the page writes it."""
    return f"{estimate.value:.1f} ({estimate.low:.0f}–{estimate.high:.0f})"


print("| Spec | Variant | Successes by seed | Success, % | Mean steps | Largest peak, N | Training, s |")
print("|---|---|---|---|---|---|---|")
for outputs in map(read_outputs, map(Path, sys.argv[1:])):
    for group in under(groups(outputs, "completion"), None):
        cells = [
            outputs.spec["name"],
            group.variant,
            ", ".join(str(row["successes"]) for row in group.rows),
            with_interval(group.success),
            with_interval(group.steps),
            "–" if group.max_peak_force_n is None else f"{group.max_peak_force_n:.1f}",
            f"{max(row['compute_s'] for row in group.rows):.0f}",
        ]
        print("|", " | ".join(cells), "|")
