"""The few figures by which a list of experiments shows each variant."""

from statistics import fmean
from typing import Any

from pacact_engine.analysis.palette import variant_colours
from pacact_engine.planning.plan import Plan


def headline(plan: Plan, results: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """From the first condition, by `completion` if it was run, as means over the seeds tested so far."""
    found = []
    for variant, colour in variant_colours(plan).items():
        jobs = dict.fromkeys(run.jobs.get("evaluate", "") for run in plan.runs if run.variant == variant)
        tested = [results[job]["rows"] for job in jobs if job in results]
        rows = [min(rows, key=lambda row: row["protocol"] != "completion") for rows in tested]
        if rows:
            found.append(
                {
                    "variant": variant,
                    "colour": colour,
                    "seeds": len(rows),
                    "episodes": rows[0]["episodes"],
                    "success_percent": fmean(100 * row["successes"] / row["episodes"] for row in rows),
                    "mean_steps": fmean(row["mean_steps"] for row in rows),
                    "max_peak_force_n": max(row["max_peak_force_n"] for row in rows),
                }
            )
    return found
