"""One variant against another on the same episodes, and what the data support, in a sentence."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pacact_engine.analysis.groups import Group
from pacact_engine.analysis.statistics import (
    LEVEL,
    Change,
    Estimate,
    corrected,
    mean_change,
    steps_change,
    success_change,
)
from pacact_engine.core.wording import counted

Measure = Literal["success", "steps", "peak force"]
Direction = Literal["lower", "higher"]

PHRASES: dict[Measure, dict[Direction, str]] = {
    "success": {"lower": "succeeds less often", "higher": "succeeds more often"},
    "steps": {"lower": "takes fewer steps", "higher": "takes more steps"},
    "peak force": {"lower": "peaks lower", "higher": "peaks higher"},
}


@dataclass(frozen=True)
class Difference:
    """The variant's figures less the baseline's."""

    success_points: Estimate
    success_p: float
    """Corrected for the number of comparisons, as the claims are."""
    steps: Estimate
    episode_peak_n: Estimate | None
    """Over the episodes in which neither had a fault. None without force."""
    claims: dict[Measure, Direction]
    """The differences that the data support. Pages and sentences claim no others."""
    seeds: int
    baseline_seeds: int
    paired_seeds: bool
    """Whether both have the same several training seeds, which are then compared in pairs."""
    episodes: int

    @property
    def n(self) -> str:
        fewer, more = sorted([self.seeds, self.baseline_seeds])
        if more == 1:
            return counted(self.episodes, "episode")
        return (
            f"{more} seeds × {self.episodes}"
            if self.paired_seeds
            else f"{fewer} and {more} seeds × {self.episodes}"
        )


def _test(group: Group) -> dict[str, Any]:
    """Return what two results must share to be paired, by its name in a refusal."""
    row = group.rows[0]
    recipe = group.outputs.plan.jobs[group.outputs.job_of(row)].recipe
    condition = next(
        condition for condition in recipe.evaluation.conditions if condition.name == row["condition"]
    )
    return {
        "tasks": (row["task"], recipe.scene.probe_radius_mm),
        "task versions": row["task_version"],
        "MuJoCo versions": row["mujoco"],
        "protocols": row["protocol"],
        "disturbances": condition.strengths(),
        "test episodes": (recipe.evaluation.first_seed, row["episodes"]),
    }


def obstacle(baseline: Group, variant: Group) -> str | None:
    """Return why two results cannot be compared, or None if they can."""
    for group in (variant, baseline):
        if not group.acted:
            return f"Not compared: {group.variant} never acted."
    theirs = _test(variant)
    differing = [name for name, value in _test(baseline).items() if value != theirs[name]]
    return f"Not compared: the {differing[0]} differ." if differing else None


def difference(baseline: Group, variant: Group, comparisons: int = 1) -> Difference:
    """Compare two results that have no `obstacle`, using every seed of both.

    `comparisons` is how many differences are shown together. Swapping the two only flips signs.
    """
    before, after = baseline.outcomes, variant.outcomes
    seeds_before, seeds_after = ({row["seed"] for row in group.rows} for group in (baseline, variant))
    paired = seeds_before == seeds_after and len(seeds_after) > 1
    success = np.concatenate([before.success, after.success])
    changes: dict[Measure, Change] = {
        "success": success_change(before.success, after.success, paired),
        "steps": steps_change(before.counted_steps, after.counted_steps, paired, success),
    }
    whole = np.isfinite(np.concatenate([before.whole_peak_n, after.whole_peak_n])).all(axis=0)
    if whole.any():
        changes["peak force"] = mean_change(
            before.whole_peak_n[:, whole], after.whole_peak_n[:, whole], paired
        )
    claims: dict[Measure, Direction] = {
        measure: "lower" if change.estimate.value < 0 else "higher"
        for measure, change in changes.items()
        if corrected(change.p, comparisons) < LEVEL
    }
    # A fault may hide an episode's largest force, so a side that has one is never called the gentler.
    gentler = variant if claims.get("peak force") == "lower" else baseline
    if gentler.faults:
        claims.pop("peak force", None)
    return Difference(
        success_points=changes["success"].estimate,
        success_p=corrected(changes["success"].p, comparisons),
        steps=changes["steps"].estimate,
        episode_peak_n=changes["peak force"].estimate if whole.any() else None,
        claims=claims,
        seeds=len(variant.rows),
        baseline_seeds=len(baseline.rows),
        paired_seeds=paired,
        episodes=len(whole),
    )


def listed(parts: list[str], word: str) -> str:
    """Return a list in words, such as `a, b and c`."""
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def unlike_replanning(baseline: Group, variant: Group) -> str | None:
    """Return a caution if the two were run with different replanning intervals."""
    before, after = baseline.replan_steps, variant.replan_steps
    if before is None or after is None or before == after:
        return None
    return f"{variant.variant} replans every {counted(after, 'step')}, and {baseline.variant} every {before}."


def sentence(baseline: Group, variant: Group, change: Difference) -> str:
    """Return what a difference supports, and what limits it."""
    sentences = []
    if claimed := [PHRASES[measure][direction] for measure, direction in change.claims.items()]:
        sentences.append(f"{variant.variant} {listed(claimed, 'and')} than {baseline.variant}.")
    measures = [measure for measure in PHRASES if measure != "peak force" or change.episode_peak_n]
    if unclaimed := [str(measure) for measure in measures if measure not in change.claims]:
        sentences.append(f"The data do not show a difference in {listed(unclaimed, 'or')}.")
    if caution := unlike_replanning(baseline, variant):
        sentences.append(caution)
    for group in (variant, baseline):
        if group.faults:
            total = sum(row["episodes"] for row in group.rows)
            sentences.append(
                f"{group.faults} of {total} episodes of {group.variant} faulted, and count as failures."
            )
    single = [group.variant for group in (variant, baseline) if len(group.rows) == 1]
    if len(single) == 2:
        sentences.append("With one pair of policies, this says nothing of other training seeds.")
    elif single:
        sentences.append(f"{single[0]} is one policy, so this says nothing of its other training seeds.")
    return " ".join(sentences)
