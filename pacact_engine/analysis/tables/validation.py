"""The table of validation scores, which shows how much of a result is owed to choosing the checkpoint."""

from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.tables.description import Cell, Column, Table
from pacact_engine.analysis.validations import LATE_VALIDATIONS, PAPER_BUDGET_STEPS, LateMean, validations_of


def _late_cells(mean: LateMean | None) -> list[Cell]:
    return [mean.percent, mean.validations] if mean else [None, None]


def validation(outputs: Outputs, _: str | None) -> Table:
    """Return each policy's validation success at its chosen and its last checkpoint, and late in training."""
    rows: list[list[Cell]] = []
    for run in outputs.plan.runs:
        if scores := validations_of(outputs, run):
            is_post_trained = outputs.plan.jobs[run.checkpoint_job].stage == "posttrain"
            as_in_paper = scores.late_mean(PAPER_BUDGET_STEPS) if is_post_trained else None
            chosen = [scores.chosen_step, scores.chosen_percent]
            last = [scores.last_step, scores.last_percent]
            late = [*_late_cells(scores.late_mean()), *_late_cells(as_in_paper)]
            rows.append([run.variant, run.seed, *chosen, *last, *late])
    titles = [
        *("Variant", "Seed", "Chosen step", "Chosen (%)", "Last step", "Last (%)"),
        *("Late mean (%)", "Averaged"),
        *(f"Late mean to {PAPER_BUDGET_STEPS:,} steps (%)", "Averaged there"),
    ]
    note = (
        f"Success on the validation episodes, in each policy's last stage. A late mean is of its last "
        f"{LATE_VALIDATIONS} validations, or of all if it had fewer. The paper scores its ablations by the one "
        f"within {PAPER_BUDGET_STEPS:,} control steps."
    )
    return Table("Validation", [Column(title) for title in titles], rows, note)
