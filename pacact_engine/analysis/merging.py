"""Several experiments as one, for comparing them.

Runs share a variant only if they have the same label and differ in nothing but their training seed. No result is
left out: two tests that would stand for the same seed or the same checkpoint stay apart.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.replanning import replan_steps
from pacact_engine.planning.plan import RUN_SETTINGS, Plan, Run
from pacact_engine.spec.catalog import POLICIES


@dataclass
class _Variant:
    """Runs that are one variant, named after the experiment with the lowest id among them."""

    experiment: int
    identities: set[str]
    runs: list[Run]

    def admits(self, other: "_Variant") -> bool:
        """Return whether the other's runs are further seeds of this variant, or runs that it has already."""
        return self.identities == other.identities and not any(
            ours.last_job != theirs.last_job
            and (ours.seed == theirs.seed or ours.checkpoint_job == theirs.checkpoint_job)
            for ours in self.runs
            for theirs in other.runs
        )


def _identity(plan: Plan, run: Run) -> str:
    """Return the descriptions of a run's jobs, less their seed and salt and the input ids that follow from those."""
    chain = plan.chain(run.last_job)
    return json.dumps(
        [job.model_dump(mode="json", exclude={"seed", "salt", "input"}) for job in chain], sort_keys=True
    )


def _labels(experiments: dict[int, Outputs]) -> dict[tuple[int, str], str]:
    """Return the label in the comparison of each experiment's variants."""
    meanings: dict[str, list[_Variant]] = defaultdict(list)
    joined: dict[tuple[int, str], _Variant] = {}
    for number in sorted(experiments):
        plan = experiments[number].plan
        runs_by_label: dict[str, list[Run]] = defaultdict(list)
        for run in plan.runs:
            runs_by_label[run.variant].append(run)
        for label, runs in runs_by_label.items():
            own = _Variant(number, {_identity(plan, run) for run in runs}, runs)
            earlier = next((variant for variant in meanings[label] if variant.admits(own)), None)
            if earlier:
                earlier.runs += runs
            else:
                meanings[label].append(own)
            joined[number, label] = earlier or own
    labels = {}
    for (number, label), variant in joined.items():
        numbered = label
        # A user's own label may look like a numbered one.
        while len(meanings[label]) > 1 and numbered in meanings:
            numbered += f" #{variant.experiment}"
        labels[number, label] = numbered
    return labels


def merged(experiments: dict[int, Outputs]) -> Outputs:
    """Join `experiments`, given by id. A label that stands for different things gains an experiment's id."""
    parts = list(experiments.values())
    if len(parts) == 1:
        return parts[0]
    labels = _labels(experiments)
    runs: dict[tuple[str, int], Run] = {}
    for number, outputs in experiments.items():
        for run in outputs.plan.runs:
            label = labels[number, run.variant]
            changes = {"variant": label, "starts_from": run.starts_from and labels[number, run.starts_from]}
            runs.setdefault((label, run.seed), run.model_copy(update=changes))
    trials = {(real.checkpoint, real.of_earlier_weights): real for part in parts for real in part.trials}
    return Outputs(
        spec={"name": "comparison"},
        plan=Plan(
            jobs={job_id: job for part in parts for job_id, job in part.plan.jobs.items()},
            runs=tuple(runs.values()),
            stored=tuple(job_id for part in parts for job_id in part.plan.stored),
        ),
        results={job_id: result for part in parts for job_id, result in part.results.items()},
        folders={job_id: folder for part in parts for job_id, folder in part.folders.items()},
        curves=parts[0].curves,
        trials=tuple(trials.values()),
        fetch=parts[0].fetch,
    )


def settings_of(plan: Plan, run: Run) -> dict[str, Any]:
    """By dotted name, all that shaped a run but its training seed. Where stages disagree, the later one's."""
    chain = plan.chain(run.last_job)
    found: dict[str, Any] = {
        "task": f"{chain[-1].task}, version {chain[-1].task_version}",
        "policy": next((job.policy for job in chain if job.policy), run.method),
        "stages": " → ".join(job.stage for job in chain if job.stage != "evaluate"),
    }
    for job in chain:
        found |= {
            f"{group}.{key}": value for group, values in job.settings.items() for key, value in values.items()
        }
        if job.policy and job.policy in POLICIES:
            policy = POLICIES[job.policy]
            run_settings = job.arguments.get(RUN_SETTINGS, {})
            if job.stage == "checkpoint":
                run_settings = dict.fromkeys(policy.run_settings, "as imported")
            found |= {f"{policy.settings.group}.{key}": value for key, value in run_settings.items()}
        found[f"code of {job.stage}"] = job.made_with["source"][:8]
        found["MuJoCo"] = job.made_with["mujoco"]
    if steps := replan_steps(plan, run.last_job):
        found["steps between replans in the test"] = steps
    return found
