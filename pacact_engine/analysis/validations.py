"""A training job's validations as scores: the chosen checkpoint's, the last one's, and the paper's late mean."""

from typing import NamedTuple

import numpy as np

from pacact_engine.analysis.outputs import Curve, Outputs
from pacact_engine.planning.plan import Run

LATE_VALIDATIONS = 20
PAPER_BUDGET_STEPS = 154_000
"""The paper scores each ablation by the mean of its last 20 evaluations within this many control steps."""


class LateMean(NamedTuple):
    """The mean success, in percent, of the last validations within a budget."""

    percent: float
    validations: int
    """How many were averaged: 20, or all if there were fewer."""


class Validations(NamedTuple):
    """The validation success, in percent, of the job that made a run's checkpoint."""

    curve: Curve
    chosen_step: int

    @property
    def chosen_percent(self) -> float | None:
        values = self.curve.values[self.curve.steps == self.chosen_step]
        return float(values[-1]) if len(values) else None

    @property
    def last_step(self) -> int:
        return int(self.curve.steps[-1])

    @property
    def last_percent(self) -> float:
        return float(self.curve.values[-1])

    def late_mean(self, budget_steps: float = np.inf) -> LateMean | None:
        """Return the paper's score. The validation of the start, before any training, does not count."""
        is_within = (self.curve.steps > 0) & (self.curve.steps <= budget_steps)
        values = self.curve.values[is_within][-LATE_VALIDATIONS:]
        return LateMean(float(values.mean()), len(values)) if len(values) else None


def validations_of(outputs: Outputs, run: Run) -> Validations | None:
    """Return a run's validations, if its last training stage has finished and validated as it trained."""
    job_id = run.checkpoint_job
    chosen_step = outputs.results.get(job_id, {}).get("chosen_step")
    # A search for a playback speed does not train, so it has no last checkpoint.
    if chosen_step is None or outputs.plan.jobs[job_id].stage == "speedup":
        return None
    curve = outputs.curves(job_id).get("validation/success")
    return None if curve is None else Validations(curve, chosen_step)
