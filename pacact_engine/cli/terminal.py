"""`pacact run` in a terminal: progress bars, a clean stop on Ctrl-C, and the table of results."""

import signal
import threading
from collections.abc import Callable
from types import FrameType

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

from pacact_engine.analysis.breakdown import breakdown
from pacact_engine.analysis.episodes import faults_of, largest_peak_n
from pacact_engine.analysis.findings import Findings
from pacact_engine.analysis.groups import groups
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.rows import Row
from pacact_engine.analysis.statistics import rate
from pacact_engine.analysis.verdict import sentences
from pacact_engine.core.layout import SUMMARY
from pacact_engine.planning.plan import Plan
from pacact_engine.runtime.capacity import Machine
from pacact_engine.runtime.context import Event
from pacact_engine.runtime.local import LocalRun
from pacact_engine.runtime.processes.signals import STOP_SIGNALS
from pacact_engine.runtime.scheduler import Scheduler

INTERRUPTED = 130


def _stop_on_signal() -> Callable[[], bool]:
    """The first signal asks the jobs to save and stop. A second Ctrl-C ends them at once."""
    asked = threading.Event()

    def handle(number: int, _: FrameType | None) -> None:
        asked.set()
        # Slurm repeats its own signals, and gives a job time after each.
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)

    for number in STOP_SIGNALS:
        signal.signal(number, handle)
    return asked.is_set


class _Bars:
    """Shows the scheduler's events: a bar for each job that has begun, and the jobs' messages."""

    def __init__(self, progress: Progress, plan: Plan) -> None:
        self._progress = progress
        self._plan = plan
        self._bars: dict[str, TaskID] = {}

    def show(self, job_id: str, event: Event) -> None:
        title = self._plan.describe(job_id)
        if event["type"] == "log":
            self._progress.console.print(f"{title}: {event['message']}", style="dim")
            return
        if event["type"] == "waiting":
            self._progress.console.print(f"{title}: Another shard is running it", style="dim")
            return
        if job_id not in self._bars:
            self._bars[job_id] = self._progress.add_task(title)
        bar = self._bars[job_id]
        if event["type"] == "progress":
            self._progress.update(bar, completed=100 * event["done"] / event["total"])
        elif event["type"] == "outcome":
            if event["kind"] in ("succeeded", "stored"):
                self._progress.update(bar, completed=100)
            if event["kind"] == "stored":
                self._progress.update(bar, description=f"{title} (stored)")
            self._progress.stop_task(bar)


def _newtons(force_n: float | None) -> str:
    return "–" if force_n is None else f"{force_n:.1f}"


def results_table(rows: list[Row]) -> Table:
    """Return a line for each test. Forces, faults and clipped actions have a column only if there are any."""
    successes = [rate(row["successes"], row["episodes"]) for row in rows]
    columns = {
        "Variant": [row["label"] for row in rows],
        "Seed": [str(row["seed"]) for row in rows],
        "Protocol": [row["protocol"] for row in rows],
        "Condition": [row["condition"] for row in rows],
        "Success, 95% CI": [
            f"{success.count}/{success.n} ({success.low:.0f}–{success.high:.0f}%)" for success in successes
        ],
        "Steps": [f"{row['mean_steps']:.1f}" for row in rows],
    }
    if largest_peak_n(rows) is not None:
        columns["Peak, N"] = [_newtons(row["max_peak_force_n"]) for row in rows]
    if any(map(faults_of, rows)):
        columns["Faults"] = [str(faults_of(row)) for row in rows]
    if any(row["clipped_steps"] for row in rows):
        columns["Clipped steps"] = [str(row["clipped_steps"] or 0) for row in rows]
    table = Table(*columns, box=None)
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, cells))
    return table


def failures_table(outputs: Outputs) -> Table:
    """Return a line for each cause of failure, of each variant and condition."""
    table = Table("Variant", "Condition", "Failed", "Why", "Most often", "Typical episode", box=None)
    for failures in map(breakdown, groups(outputs, outputs.main_protocol)):
        for cause in failures.causes:
            trends = list(cause.stretches)[:1]
            if cause.start_pattern:
                trends.append(f"with the part {cause.start_pattern.half}")
            cells = (
                failures.variant,
                failures.condition,
                f"{cause.count}/{failures.episodes}",
                cause.title,
                ", ".join(trends) or "–",
                f"{cause.typical.episode}, seed {cause.typical.seed}",
            )
            table.add_row(*map(Text, cells))
    return table


def print_results(outputs: Outputs) -> None:
    """Print the tests, why their episodes failed, and the verdict."""
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(results_table(outputs.rows))
    failures = failures_table(outputs)
    if failures.row_count:
        console.print()
        console.print(failures)
    console.print()
    console.print(" ".join(sentences(Findings(outputs))))


def run_in_terminal(run: LocalRun, machine: Machine) -> int:
    """Run the jobs and print their results. Returns the exit status."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not run.job_ids:
        console.print(f"Shard {run.shard} has nothing to do: the spec has only {len(run.plan.runs)} runs.")
        return 0
    stop_requested = _stop_on_signal()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with run.claimed():
        with Progress(*columns, TimeElapsedColumn(), TimeRemainingColumn(), console=console) as progress:
            scheduler = Scheduler(run, machine, _Bars(progress, run.plan).show, stop_requested)
            scheduler.run()
        if scheduler.was_stopped:
            console.print("Stopped. Run the same command again to resume.")
            return INTERRUPTED
        outputs = run.report(min(machine.cores, machine.job_limit or machine.cores))
    if outputs.rows:
        print_results(outputs)
        if len(outputs.tested) < len(run.plan.runs):
            console.print(f"These results are of {len(outputs.tested)} of the {len(run.plan.runs)} runs.")
    for row in outputs.offline:
        Console(markup=False).print(
            "{variant}, seed {seed}: L1 {l1:.3f} on the held-out episodes".format(**row)
        )
        if report := row.get("report"):
            baselines = "  Holding still gives {hold_still:.3f}, and the mean action {mean_action:.3f}."
            Console(markup=False).print(baselines.format(**report["l1"]), *row["warnings"])
    for job_id, error in scheduler.errors.items():
        console.print(f"{run.plan.describe(job_id)} failed. {error}", style="red")
    if not run.has_drawn:
        console.print(f"Wrote {run.folder / SUMMARY}. The last shard to end draws the figures.")
    elif outputs.rows or outputs.offline:
        console.print(f"Wrote {run.folder / SUMMARY} and the figures beside it.")
    return 1 if scheduler.errors else 0
