"""Each headline gains its faults and its force limit, and loses a peak that was never measured.

An experiment whose policy never acted had a peak of 0 N, and sorted first.
"""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_LIMIT_N = 60.0
_TASKS_WITH_FORCE = ("contour", "diamond", "cross", "square")
"""Release 0.1.0 had one limit for all tasks, and reported 0 N for a lab's own task without force."""

_experiments = sa.table(
    "experiments",
    *(sa.column(name) for name in ("id", "task", "best_success", "best_steps", "best_peak_n")),
    *(sa.column(name, sa.JSON()) for name in ("headline", "plan")),
)
_jobs = sa.table("jobs", sa.column("id"), sa.column("result", sa.JSON()))


def _tests_by_variant(plan: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """Return the rows that each variant's headline was made from: one for each policy."""
    job_ids = defaultdict(set)
    for run in plan["runs"]:
        if "evaluate" in run["jobs"]:
            job_ids[run["variant"]].add(run["jobs"]["evaluate"])
    tests = defaultdict(list)
    for variant, own in job_ids.items():
        for result in op.get_bind().scalars(sa.select(_jobs.c.result).where(_jobs.c.id.in_(own))):
            if result:
                tests[variant].append(min(result["rows"], key=lambda row: row["protocol"] != "completion"))
    return tests


def _mended(line: dict[str, Any], tests: list[dict[str, Any]], task: str) -> dict[str, Any]:
    acted = any(test["readings"] for test in tests)
    has_peak = line["max_peak_force_n"] or (acted and task in _TASKS_WITH_FORCE)
    return line | {
        "max_peak_force_n": line["max_peak_force_n"] if has_peak else None,
        "max_limit_n": line.get("max_limit_n", _LIMIT_N),
        "faults": sum(test["simulator_faults"] + test["policy_faults"] for test in tests),
    }


def upgrade() -> None:
    connection = op.get_bind()
    listed = sa.select(_experiments.c.id, _experiments.c.task, _experiments.c.headline)
    for number, task, old_lines in connection.execute(listed).all():
        if not old_lines:
            continue
        own = _experiments.c.id == number
        tests = _tests_by_variant(connection.scalars(sa.select(_experiments.c.plan).where(own)).one())
        lines = [_mended(line, tests[line["variant"]], task) for line in old_lines]
        ranked = [line for line in lines if line["faults"] < line["seeds"] * line["episodes"]]
        best = max(ranked, key=lambda line: (line["success_percent"], -line["mean_steps"]), default={})
        values = {
            "headline": lines,
            "best_success": best.get("success_percent"),
            "best_steps": best.get("mean_steps"),
            "best_peak_n": None if best.get("faults") else best.get("max_peak_force_n"),
        }
        connection.execute(_experiments.update().where(own).values(values))
