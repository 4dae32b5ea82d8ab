"""One variant against another on the same episodes, and what the data support, in a sentence."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacact_engine.analysis.outputs import Outputs, Row
from pacact_engine.analysis.statistics import Estimate, mcnemar_p, mean, paired_difference, paired_t_p

_LEVEL = 0.05
_MEASURES = {"success": 100, "counted_steps": 1, "max_peak_force_n": 1}


@dataclass(frozen=True)
class Difference:
    """The variant's figures minus the baseline's."""

    success_points: Estimate
    success_p: float
    steps: Estimate
    episode_peak_n: Estimate | None
    seeds: int
    episodes: int


def _test(outputs: Outputs, row: Row) -> dict[str, Any]:
    """What two results must share to be paired, by its name in a refusal."""
    recipe = outputs.plan.jobs[outputs.job_of(row)].recipe
    condition = next(one for one in recipe.evaluation.conditions if one.name == row["condition"])
    return {
        "tasks": (row["task"], recipe.scene.probe_radius_mm),
        "task versions": row["task_version"],
        "MuJoCo versions": row["mujoco"],
        "protocols": row["protocol"],
        "disturbances": condition.model_dump(exclude={"name"}),
        "test episodes": (recipe.evaluation.first_seed, recipe.evaluation.episodes),
    }


def obstacle(outputs: Outputs, one: Row, other: Row) -> str | None:
    """Why two results cannot be paired, if they cannot."""
    theirs = _test(outputs, other)
    differing = [name for name, value in _test(outputs, one).items() if value != theirs[name]]
    return f"Not compared: the {differing[0]} differ." if differing else None


def difference(outputs: Outputs, baseline: list[Row], variant: list[Row]) -> Difference:
    """Over the training seeds that both have. With fewer than two of those, over one pair's episodes."""
    pairs = [(one, other) for one in baseline for other in variant if one["seed"] == other["seed"]]
    if len(baseline) == 1 and outputs.is_stored(baseline[0]):
        pairs = [(baseline[0], other) for other in variant]
    tables = [
        [outputs.table(row, "episodes") for row in pair] for pair in pairs or [(baseline[0], variant[0])]
    ]
    values = {
        name: np.array([[table[name] for table in pair] for pair in tables], float) * factor
        for name, factor in _MEASURES.items()
        if all(name in table and np.isfinite(table[name]).all() for pair in tables for table in pair)
    }
    exact_p = max(mcnemar_p(before["success"], after["success"]) for before, after in tables)
    if len(tables) == 1:
        success, steps, *peak = (paired_difference(*one[0]) for one in values.values())
        return Difference(success, exact_p, steps, next(iter(peak), None), 1, success.n)
    changes = [(one[:, 1] - one[:, 0]).mean(axis=1) for one in values.values()]
    success, steps, *peak = map(mean, changes)
    # Seeds that all gain the same one episode leave a t test nothing to go on.
    agree = np.ptp(changes[0]) < 1e-9
    success, p = (
        (replace(success, low=None, high=None), exact_p) if agree else (success, paired_t_p(changes[0]))
    )
    return Difference(success, p, steps, next(iter(peak), None), len(tables), values["success"].shape[-1])


def _clear(estimate: Estimate) -> bool:
    return estimate.low is not None and estimate.high is not None and (estimate.low > 0 or estimate.high < 0)


def _listed(parts: list[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def sentence(variant: str, baseline: str, found: Difference) -> str:
    claims = {
        "success": (
            found.success_p < _LEVEL,
            found.success_points,
            "succeeds less often",
            "succeeds more often",
        ),
        "steps": (_clear(found.steps), found.steps, "takes fewer steps", "takes more steps"),
    }
    if peak := found.episode_peak_n:
        claims["peak force"] = (_clear(peak), peak, "peaks lower", "peaks higher")
    shown = [less if change.value < 0 else more for clear, change, less, more in claims.values() if clear]
    unshown = [name for name, (clear, *_) in claims.items() if not clear]
    parts = [f"{variant} {_listed(shown, 'and')} than {baseline}."] if shown else []
    if unshown:
        parts.append(f"The data do not show a difference in {_listed(unshown, 'or')}.")
    if found.seeds == 1:
        parts.append("With one pair of policies, this says nothing of other training seeds.")
    return " ".join(parts)
