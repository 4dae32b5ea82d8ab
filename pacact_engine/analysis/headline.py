"""The few figures by which a list of experiments shows and sorts each variant."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal, NamedTuple

from typing_extensions import (
    TypedDict,
)  # The API serves these, and before Python 3.12 pydantic takes no other.

from pacact_engine.analysis.episodes import Measures, faults_of, largest_peak_n
from pacact_engine.analysis.offline import has_held_out_error
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.recordings import stored_measures
from pacact_engine.planning.plan import Plan

Grade = Literal["good", "few-episodes", "too-forceful", "unreliable", "failing"]
GRADES: dict[Grade, str] = {
    "good": "Works",
    "few-episodes": "Too few episodes",
    "too-forceful": "Presses too hard",
    "unreliable": "Unreliable",
    "failing": "Mostly fails",
}
"""Their titles, best first."""
GOOD_PERCENT = 90
FAILING_PERCENT = 50
ENOUGH_EPISODES = 20
"""With fewer, a policy that fails one time in seven passes them all too often for that to count."""


class Headline(TypedDict):
    """One variant, as means over the training seeds that have been tested."""

    variant: str
    colour: str
    seeds: int
    episodes: int
    success_percent: float
    mean_steps: float
    max_peak_force_n: float | None
    max_limit_n: float
    faults: int
    """The episodes, over all seeds, that the simulator or the policy cut short."""


class OfflineLine(TypedDict):
    """One variant that has no task to be tested on, as the mean over the training seeds that have finished."""

    variant: str
    colour: str
    seeds: int
    l1: float
    """The normalised error on the held-out episodes."""


class SortKeys(NamedTuple):
    """What an experiment is sorted by. None sorts last."""

    success_percent: float | None = None
    mean_steps: float | None = None
    max_peak_force_n: float | None = None


def headline(plan: Plan, results: dict[str, dict[str, Any]]) -> list[Headline]:
    """Return a line for each tested variant, from the first condition, by `completion` if it was run."""
    tests: dict[str, dict[str, Measures]] = {}
    for run in plan.runs:
        if (job_id := run.jobs.get("evaluate")) in results:
            stored = min(results[job_id]["rows"], key=lambda row: row["protocol"] != "completion")
            tests.setdefault(run.variant, {})[job_id] = stored_measures(stored, plan.jobs[job_id].task)
    lines = []
    for variant, colour in variant_colours(plan).items():
        if rows := list(tests.get(variant, {}).values()):
            lines.append(
                Headline(
                    variant=variant,
                    colour=colour,
                    seeds=len(rows),
                    episodes=rows[0]["episodes"],
                    success_percent=fmean(100 * row["successes"] / row["episodes"] for row in rows),
                    mean_steps=fmean(row["mean_steps"] for row in rows),
                    max_peak_force_n=largest_peak_n(rows),
                    max_limit_n=rows[0]["max_limit_n"],
                    faults=sum(map(faults_of, rows)),
                )
            )
    return lines


def offline_lines(plan: Plan, results: dict[str, dict[str, Any]]) -> list[OfflineLine]:
    """Return a line for each trained variant that has no test."""
    errors: dict[str, list[float]] = {}
    for run in plan.runs:
        if "evaluate" not in run.jobs and has_held_out_error(results.get(run.checkpoint_job)):
            errors.setdefault(run.variant, []).append(results[run.checkpoint_job]["validation"]["l1"])
    colours = variant_colours(plan)
    return [
        OfflineLine(variant=variant, colour=colours[variant], seeds=len(own), l1=fmean(own))
        for variant, own in errors.items()
    ]


def grade(line: Headline) -> Grade:
    """Return how well a variant did, which is apart from whether its experiment has finished."""
    if line["success_percent"] < FAILING_PERCENT:
        return "failing"
    if line["success_percent"] < GOOD_PERCENT:
        return "unreliable"
    if (line["max_peak_force_n"] or 0) > line["max_limit_n"]:
        return "too-forceful"
    return "good" if line["episodes"] >= ENOUGH_EPISODES else "few-episodes"


def leader(lines: Sequence[Headline]) -> Headline:
    """Return the variant with the best grade, then the most successes, then the fewest steps."""
    order = list(GRADES)
    return min(
        lines, key=lambda line: (order.index(grade(line)), -line["success_percent"], line["mean_steps"])
    )


def sort_keys(lines: list[Headline]) -> SortKeys:
    """Return the figures of the most successful variant.

    A variant whose every episode faulted has none. One with any fault has no peak, since an episode that is cut
    short understates it.
    """
    ranked = [line for line in lines if line["faults"] < line["seeds"] * line["episodes"]]
    if not ranked:
        return SortKeys()
    best = max(ranked, key=lambda line: (line["success_percent"], -line["mean_steps"]))
    peak_n = None if best["faults"] else best["max_peak_force_n"]
    return SortKeys(best["success_percent"], best["mean_steps"], peak_n)
