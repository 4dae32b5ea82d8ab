"""What an experiment has produced so far, wherever it is stored, and its summary."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pacact_engine.analysis.episodes import Columns
from pacact_engine.core.features import Array
from pacact_engine.core.files import read_table
from pacact_engine.core.layout import LATENCY, POLICY, SERVER, table_name
from pacact_engine.planning.plan import Plan, Run

SUMMARY_FORMAT = 1
JOBS = "jobs"
"""The folder, beside `summary.json`, that holds each job's output under its id."""

Row = dict[str, Any]


class Curve(NamedTuple):
    steps: Array
    values: Array


def curves_of(rows: Iterable[dict[str, Any]]) -> dict[str, Curve]:
    """From logged rows, each `{"step", "values"}`."""
    points: dict[str, list[tuple[float, float]]] = {}
    for row in rows:
        for name, value in row["values"].items():
            points.setdefault(name, []).append((row["step"], value))
    return {name: Curve(*np.array(pairs, np.float64).T) for name, pairs in points.items()}


@dataclass(frozen=True)
class Outputs:
    spec: dict[str, Any]
    plan: Plan
    results: dict[str, dict[str, Any]]
    """Of the finished jobs, by id."""
    folders: dict[str, Path]
    curves: Callable[[str], dict[str, Curve]]
    """A job's metrics by name, finished or not."""

    def _row(self, run: Run, evaluated: Row) -> Row:
        job, row = run.jobs["evaluate"], dict(evaluated)
        recording = f"{row['protocol']}-{row.pop('condition_index')}"
        spent = [
            self.results[one.id] for one in self.plan.chain(run.checkpoint_job) if one.id in self.results
        ]
        made = self.plan.jobs[job]
        return {
            "method": run.method,
            "variant": run.variant,
            "seed": run.seed,
            "starts_from": run.starts_from,
            "task": made.task,
            "task_version": made.task_version,
            "mujoco": made.made_with["mujoco"],
            **row,
            "chosen_step": spent[-1]["chosen_step"],
            "environment_steps": sum(result.get("environment_steps", 0) for result in spent),
            "compute_s": round(sum(result["seconds"] for result in spent), 1),
            "speed": spent[-1].get("speed"),
            **self.results[job]["inference"],
            "device": spent[-1]["device"],
            "latency_file": f"{JOBS}/{job}/{LATENCY}",
            "checkpoint": f"{JOBS}/{run.checkpoint_job}/{SERVER if 'connect' in run.jobs else POLICY}",
            **{f"{t}_file": f"{JOBS}/{job}/{table_name(recording, t)}" for t in ("steps", "episodes")},
        }

    @cached_property
    def rows(self) -> list[Row]:
        """One for each variant, training seed, protocol and condition that has been tested."""
        tested = [run for run in self.plan.runs if run.jobs.get("evaluate") in self.results]
        return [self._row(run, row) for run in tested for row in self.results[run.jobs["evaluate"]]["rows"]]

    @property
    def offline(self) -> list[Row]:
        """For runs without a task: the chosen checkpoint's error on the held-out episodes."""
        return [
            {
                "method": run.method,
                "variant": run.variant,
                "seed": run.seed,
                "chosen_step": result["chosen_step"],
                "held_out_episodes": result["held_out_episodes"],
                **result["validation"],
                "checkpoint": f"{JOBS}/{run.checkpoint_job}/{POLICY}",
            }
            for run in self.plan.runs
            if "evaluate" not in run.jobs and (result := self.results.get(run.checkpoint_job))
        ]

    def summary(self) -> dict[str, Any]:
        return {"format": SUMMARY_FORMAT, "spec": self.spec, "results": self.rows, "offline": self.offline}

    def locate(self, path: str) -> Path:
        """Where a path that a row gives is stored."""
        _, job, name = path.split("/")
        return self.folders[job] / name

    def job_of(self, row: Row) -> str:
        """The id of the job that tested it."""
        return row["steps_file"].split("/")[1]

    def is_stored(self, row: Row) -> bool:
        """Whether its policy comes from an earlier experiment or a server, whatever its row's seed."""
        return row["checkpoint"].split("/")[1] in self.plan.stored or row["method"] == "remote"

    def table(self, row: Row, table: str) -> Columns:
        """A row's `steps` or `episodes`."""
        return read_table(self.locate(row[f"{table}_file"]))

    @property
    def main_protocol(self) -> str:
        return min(
            (row["protocol"] for row in self.rows),
            key=lambda name: name != "completion",
            default="completion",
        )

    def select(self, seed: int | None, condition: str | None, prefer: str) -> list[Row]:
        """Each variant's row at one seed and condition (by default its first), all in one protocol."""
        rows = [row for row in self.rows if row["condition"] == (condition or self.rows[0]["condition"])]
        rows = [row for row in rows if seed in (None, row["seed"])]
        chosen: dict[str, Row] = {}
        for row in [row for row in rows if row["protocol"] == prefer] or rows:
            chosen.setdefault(row["variant"], row)
        return list(chosen.values())
