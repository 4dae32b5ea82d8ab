"""Several experiments as one, for comparing them.

Runs share a variant only if they have the same label and differ in nothing but their training seed.
"""

import json
from collections import defaultdict
from typing import Any

from pacact_engine.analysis.outputs import Outputs
from pacact_engine.planning.plan import Plan, Run
from pacact_engine.spec.catalog import METHODS


def _identity(plan: Plan, run: Run) -> str:
    chain = plan.chain(run.last_job)
    return json.dumps(
        [
            [job.stage, job.task, job.task_version, job.settings, job.made_with, job.salt, job.arguments]
            for job in chain
        ]
    )


def merged(experiments: dict[int, Outputs]) -> Outputs:
    """`experiments` by id. A label that stands for different things gains the id of each one's first experiment."""
    if len(experiments) == 1:
        return next(iter(experiments.values()))
    meanings: dict[str, dict[str, int]] = defaultdict(dict)
    for number, outputs in experiments.items():
        for run in outputs.plan.runs:
            meanings[run.variant].setdefault(_identity(outputs.plan, run), number)
    runs: dict[tuple[str, int], Run] = {}
    for outputs in experiments.values():
        labels: dict[tuple[str | None, int], str] = {}
        for run in outputs.plan.runs:
            first = meanings[run.variant]
            suffix = f" #{first[_identity(outputs.plan, run)]}" if len(first) > 1 else ""
            label = labels[run.variant, run.seed] = run.variant + suffix
            changes = {"variant": label, "starts_from": labels.get((run.starts_from, run.seed))}
            runs.setdefault((label, run.seed), run.model_copy(update=changes))
    every = list(experiments.values())

    def joined(parts: list[dict[str, Any]]) -> dict[str, Any]:
        return {key: value for part in parts for key, value in part.items()}

    return Outputs(
        spec={"name": "comparison"},
        plan=Plan(
            jobs=joined([one.plan.jobs for one in every]),
            runs=tuple(runs.values()),
            stored=tuple(job for one in every for job in one.plan.stored),
        ),
        results=joined([one.results for one in every]),
        folders=joined([one.folders for one in every]),
        curves=every[0].curves,
    )


def settings_of(plan: Plan, run: Run) -> dict[str, Any]:
    """By dotted name, all that shaped a run but its training seed. Where stages disagree, the later one's."""
    chain = plan.chain(run.last_job)
    found: dict[str, Any] = {
        "task": f"{chain[-1].task}, version {chain[-1].task_version}",
        "policy": METHODS[run.method].family,
        "stages": " → ".join(job.stage for job in chain if job.stage != "evaluate"),
    }
    for job in chain:
        found |= {
            f"{group}.{key}": value for group, values in job.settings.items() for key, value in values.items()
        }
        found[f"code of {job.stage}"] = job.made_with["source"][:8]
        found["MuJoCo"] = job.made_with["mujoco"]
    return found
