"""What an experiment has produced so far, wherever it is stored, and its summary."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from pacact_engine.analysis.episodes import POLICY_FAULT, SIMULATOR_FAULT, Columns
from pacact_engine.analysis.offline import has_held_out_error, report_of
from pacact_engine.analysis.recordings import read_recorded, stored_measures
from pacact_engine.analysis.resources import demonstrations, teacher_steps, true_state_users
from pacact_engine.analysis.rows import Row, Training
from pacact_engine.analysis.trials import Placed, RealTrials, placed, real_row
from pacact_engine.core.features import Array
from pacact_engine.core.files import Fetch, at_hand
from pacact_engine.core.layout import LATENCY, POLICY, SERVER, table_name
from pacact_engine.core.provenance import release_of
from pacact_engine.planning.plan import Plan, Run
from pacact_engine.spec.labels import short_label

SUMMARY_FORMAT = 1
JOBS = "jobs"
"""The folder, beside `summary.json`, that holds each job's output under its id."""


class Curve(NamedTuple):
    steps: Array
    values: Array


class Outcomes(NamedTuple):
    """How each episode of a test went: all that intervals and differences need of it."""

    success: Array
    counted_steps: Array
    whole_peak_n: Array
    """The episode's largest force. NaN without force, or if a fault cut the episode short."""


def curves_of(rows: Iterable[dict[str, Any]]) -> dict[str, Curve]:
    """From logged rows, each `{"step", "values"}`."""
    points: dict[str, list[tuple[float, float]]] = {}
    for row in rows:
        for name, value in row["values"].items():
            points.setdefault(name, []).append((row["step"], value))
    return {name: Curve(*np.array(pairs, np.float64).T) for name, pairs in points.items()}


@dataclass(frozen=True)
class Outputs:
    """An experiment's plan, with the results and files of the jobs that have finished."""

    spec: dict[str, Any]
    plan: Plan
    results: dict[str, dict[str, Any]]
    """Of the finished jobs, by id."""
    folders: dict[str, Path]
    curves: Callable[[str], dict[str, Curve]]
    """A job's metrics by name, finished or not."""
    fetch: Fetch = at_hand
    trials: tuple[RealTrials, ...] = ()
    """On a real robot. They are kept out of `rows`, so that nothing adds them to simulated episodes."""
    _rows_by_run: dict[tuple[str, int], list[Row]] = field(default_factory=dict, init=False, repr=False)
    _outcomes_by_file: dict[str, Outcomes] = field(default_factory=dict, init=False, repr=False)

    def _training(self, run: Run) -> Training:
        chain = self.plan.chain(run.checkpoint_job)
        finished = [job for job in chain if job.id in self.results]
        results = [self.results[job.id] for job in finished]
        return Training(
            chosen_step=results[-1]["chosen_step"],
            demonstrations=demonstrations(chain, self.results),
            environment_steps=sum(result.get("environment_steps", 0) for result in results),
            teacher_steps=teacher_steps(zip(finished, results, strict=True)),
            true_state_seen_by=true_state_users(chain),
            compute_s=round(sum(result["seconds"] for result in results), 1),
            speed=results[-1].get("speed"),
            device=results[-1]["device"],
            checkpoint=f"{JOBS}/{run.checkpoint_job}/{SERVER if chain[-1].stage == 'connect' else POLICY}",
        )

    def _make_rows(self, run: Run) -> list[Row]:
        job_id = run.jobs["evaluate"]
        job, result = self.plan.jobs[job_id], self.results[job_id]
        identity = {
            "method": run.method,
            "variant": run.variant,
            "label": short_label(run.variant),
            "swept": self.plan.swept(run),
            "seed": run.seed,
            "starts_from": run.starts_from,
            "task": job.task,
            "task_version": job.task_version,
            "mujoco": job.made_with["mujoco"],
            "release": release_of(result),
        }
        policy = {**self._training(run), **result["inference"], "latency_file": f"{JOBS}/{job_id}/{LATENCY}"}
        rows = []
        for stored in result["rows"]:
            row = {
                **identity,
                **stored_measures(stored, job.task, self.folders[job_id], self.fetch),
                **policy,
            }
            recording = f"{row['protocol']}-{row.pop('condition_index')}"
            for table in ("steps", "episodes"):
                row[f"{table}_file"] = f"{JOBS}/{job_id}/{table_name(recording, table)}"
            rows.append(cast(Row, row))
        return rows

    @property
    def task(self) -> str:
        """The task that its runs are tested on. In a cell it is that very cell, of which the spec has only the id."""
        return self.plan.jobs[self.plan.runs[0].last_job].task if self.plan.runs else self.spec["task"]

    @cached_property
    def tested(self) -> list[Run]:
        """The runs whose test has finished."""
        return [run for run in self.plan.runs if run.jobs.get("evaluate") in self.results]

    def rows_of(self, run: Run) -> list[Row]:
        """Return a tested run's rows: one for each protocol and condition."""
        key = run.variant, run.seed
        if key not in self._rows_by_run:
            self._rows_by_run[key] = self._make_rows(run)
        return self._rows_by_run[key]

    @cached_property
    def rows(self) -> list[Row]:
        """One for each variant, training seed, protocol and condition that has been tested."""
        return [row for run in self.tested for row in self.rows_of(run)]

    @cached_property
    def untested(self) -> list[Run]:
        """The runs that have no task to be tested on, and that have an error on held-out episodes."""
        runs = [run for run in self.plan.runs if "evaluate" not in run.jobs]
        return [run for run in runs if has_held_out_error(self.results.get(run.checkpoint_job))]

    @property
    def offline(self) -> list[dict[str, Any]]:
        """For runs without a task: the chosen checkpoint's error on the held-out episodes."""
        rows = []
        for run in self.untested:
            result = self.results[run.checkpoint_job]
            row = {
                "method": run.method,
                "variant": run.variant,
                "seed": run.seed,
                "chosen_step": result["chosen_step"],
                "held_out_episodes": result["held_out_episodes"],
                **result["validation"],
                "checkpoint": f"{JOBS}/{run.checkpoint_job}/{POLICY}",
            }
            if report := report_of(result):
                row |= {"report": report.model_dump(), "warnings": report.findings}
            rows.append(row)
        return rows

    @cached_property
    def real(self) -> list[Placed]:
        """Each checkpoint's real trials, in the order of the runs."""
        return placed(self.plan, self.trials)

    @property
    def has_real_forces(self) -> bool:
        """Whether any real trial has a force log."""
        return any(len(real.peaks_n) for real in self.trials)

    def summary(self) -> dict[str, Any]:
        """Return the content of `summary.json`."""
        summary = {"format": SUMMARY_FORMAT, "spec": self.spec, "results": self.rows, "offline": self.offline}
        if self.trials:
            summary["real"] = list(map(real_row, self.real))
        return summary

    def locate(self, path: str) -> Path:
        """Fetch the file at a path that a row gives, and return where it lies."""
        _, job, name = path.split("/")
        return self.fetch(self.folders[job] / name)

    def job_of(self, row: Row) -> str:
        """The id of the job that tested it."""
        return row["steps_file"].split("/")[1]

    def outcomes(self, row: Row) -> Outcomes:
        """Return the outcomes of a row's episodes, which are read once."""
        if row["episodes_file"] not in self._outcomes_by_file:
            episodes = self.table(row, "episodes")
            faulted = np.isin(episodes["end_reason"], [SIMULATOR_FAULT, POLICY_FAULT])
            peak_n = np.where(faulted, np.nan, episodes.get("max_peak_force_n", np.nan))
            self._outcomes_by_file[row["episodes_file"]] = Outcomes(
                episodes["success"], episodes["counted_steps"].astype(float), peak_n
            )
        return self._outcomes_by_file[row["episodes_file"]]

    def table(self, row: Row, table: Literal["steps", "episodes"]) -> Columns:
        """Read the steps or the episodes behind a row."""
        path = row["steps_file"] if table == "steps" else row["episodes_file"]
        return read_recorded(self.locate(path), row["task"])

    @property
    def main_protocol(self) -> str:
        return min(
            (row["protocol"] for row in self.rows),
            key=lambda name: name != "completion",
            default="completion",
        )

    def select(self, seed: int | None, condition: str | None, prefer: str) -> list[Row]:
        """Return each variant's row at one seed and condition, by default its first seed and the first condition.

        All are of the protocol `prefer`, or else of another that every variant has. Failing that, they are mixed.
        """
        by_variant: dict[str, dict[str, Row]] = {}
        for row in self.rows:
            if row["condition"] == (condition or self.rows[0]["condition"]) and seed in (None, row["seed"]):
                by_variant.setdefault(row["variant"], {}).setdefault(row["protocol"], row)
        tests = list(by_variant.values())
        for protocol in (prefer, *(tests[0] if tests else ())):
            if all(protocol in test for test in tests):
                return [test[protocol] for test in tests]
        return [test.get(prefer) or next(iter(test.values())) for test in tests]
