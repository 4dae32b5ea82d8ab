"""The tables, by name."""

from collections.abc import Callable
from typing import Any, cast

from pacact_engine.analysis.episodes import count_over, faults_of
from pacact_engine.analysis.groups import Group, groups, share_over_limit
from pacact_engine.analysis.merging import settings_of
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.pairing import difference, obstacle, sentence
from pacact_engine.analysis.remarks import left_out, named
from pacact_engine.analysis.resources import true_state_text
from pacact_engine.analysis.rows import Row
from pacact_engine.analysis.tables import real
from pacact_engine.analysis.tables.description import Cell, Column, Table
from pacact_engine.analysis.tables.offline import by_episode, by_joint, offline
from pacact_engine.analysis.tables.validation import validation
from pacact_engine.spec.fields import shown
from pacact_engine.spec.labels import short_label
from pacact_engine.spec.settings import Condition

_VARIANT, _TASK, _CONDITION, _SEED, _N = map(Column, ("Variant", "Task", "Condition", "Seed", "n"))
_FAULTS = Column("Faulted episodes", optional=True)
_TRUE_STATE = Column("True state seen by", optional=True)
_OUTCOMES = [
    Column("Success (%)"),
    Column("Force-safe success (%)"),
    Column("Benchmark score", ".3f", optional=True),
    Column("Mean steps"),
    Column("Largest peak (N)", optional=True),
    _FAULTS,
    Column("Clipped steps", optional=True),
]


def _table(title: str, columns: list[Column], rows: list[list[Cell]], note: str) -> Table:
    """Return a table without its empty optional columns. A task or condition that all rows share joins the title."""
    kept = []
    for index, column in enumerate(columns):
        cells = [row[index] for row in rows]
        is_empty = all(cell is None or (isinstance(cell, int) and cell == 0) for cell in cells)
        if column in (_TASK, _CONDITION) and len(set(cells)) == 1:
            title += f", {cells[0]}"
        elif not (column.optional and is_empty):
            kept.append(index)
    cells_kept = [[row[index] for index in kept] for row in rows]
    return Table(short_label(title), [columns[index] for index in kept], cells_kept, short_label(note))


def _missing(outputs: Outputs, rows: list[Row], reason: str) -> str:
    """Return the end of a note, naming the tested variants that a table lacks."""
    variants = left_out(outputs, rows)
    return f" {reason}: {named(variants)}." if variants else ""


def _untested(outputs: Outputs, completed: list[Group]) -> str:
    return _missing(
        outputs, [group.rows[0] for group in completed], "Not tested under the completion protocol"
    )


def _outcomes(group: Group) -> list[Cell]:
    clipped = [row["clipped_steps"] for row in group.rows if row["clipped_steps"] is not None]
    clipped_steps = sum(clipped) if clipped else None
    return [
        group.success,
        group.force_safe,
        group.benchmark_score,
        group.steps,
        group.max_peak_force_n,
        group.faults,
        clipped_steps,
    ]


def _privileges(row: Row) -> str | None:
    return true_state_text(row["true_state_seen_by"])


def results(outputs: Outputs, _: str | None) -> Table:
    """Return each variant's results over its training seeds."""
    completed = groups(outputs, "completion")
    rows: list[list[Cell]] = [
        [group.variant, group.task, group.condition, *_outcomes(group), _privileges(group.rows[0]), group.n]
        for group in completed
    ]
    note = (
        "95% intervals, which allow for both training seeds and test episodes. With one seed they are of that "
        "policy alone. A failure counts as the whole horizon."
    )
    columns = [_VARIANT, _TASK, _CONDITION, *_OUTCOMES, _TRUE_STATE, _N]
    return _table("Test results", columns, rows, note + _untested(outputs, completed))


def seeds(outputs: Outputs, _: str | None) -> Table:
    """Return each policy's results, and the control steps that its training took."""
    completed = groups(outputs, "completion")
    rows: list[list[Cell]] = []
    for group in completed:
        for row in group.rows:
            policy = Group(outputs, [row])
            training = row["environment_steps"] - row["teacher_steps"], row["teacher_steps"]
            rows.append(
                [
                    group.variant,
                    group.task,
                    group.condition,
                    row["seed"],
                    *_outcomes(policy),
                    *training,
                    _privileges(row),
                    policy.n,
                ]
            )
    columns = [_VARIANT, _TASK, _CONDITION, _SEED, *_OUTCOMES]
    columns += [
        Column("RL steps", optional=True),
        Column("Teacher-labelled steps", optional=True),
        _TRUE_STATE,
        _N,
    ]
    note = "95% intervals over the episodes."
    return _table("Each training seed", columns, rows, note + _untested(outputs, completed))


def _readings_over_percent(row: Row, limit_n: float) -> float | None:
    count = count_over(row, "readings_over", limit_n)
    return None if count is None else 100 * count / row["readings"]


def force(outputs: Outputs, _: str | None) -> Table:
    """Return each policy's forces under the `force` protocol."""
    tested = [(group, row) for group in groups(outputs, "force") for row in group.rows]
    tested = [(group, row) for group, row in tested if row["max_force_n"] is not None or faults_of(row)]
    limits = {(row["high_limit_n"], row["max_limit_n"]) for _, row in tested}
    high, most = "the high limit", "the force limit"
    if len(limits) == 1:
        high, most = (f"{limit_n:g} N" for limit_n in next(iter(limits)))
    columns = [
        *(_VARIANT, _TASK, _CONDITION, _SEED),
        Column("Mean in contact (N)", optional=True),
        Column("Median episode peak (N)", optional=True),
        Column("Largest peak (N)", optional=True),
        Column(f"Episodes with a peak over {most} (%)"),
        Column(f"Readings over {high} (%)", ".2f"),
        Column(f"Readings over {most} (%)", ".2f"),
        Column("Largest reading (N)", optional=True),
        Column("Mean reading (N)", optional=True),
        Column("High and force limits (N)", optional=True),
        *(_FAULTS, _N),
    ]
    rows: list[list[Cell]] = [
        [
            *(group.variant, group.task, group.condition, row["seed"]),
            row["mean_contact_force_n"],
            row["median_episode_max_peak_force_n"],
            row["max_peak_force_n"],
            share_over_limit(row),
            _readings_over_percent(row, row["high_limit_n"]),
            _readings_over_percent(row, row["max_limit_n"]),
            row["max_force_n"],
            row["mean_force_n"],
            "{high_limit_n:g}, {max_limit_n:g}".format(**row) if len(limits) > 1 else None,
            faults_of(row),
            "{episodes} episodes, {readings:,} readings".format(**row),
        ]
        for group, row in tested
    ]
    note = (
        "Every episode runs for the same time, so the mean of all readings falls when a policy finishes sooner. "
        "The mean in contact does not. 95% Wilson intervals."
    )
    note += _missing(outputs, [row for _, row in tested], "No force was measured under this protocol")
    return _table("Force protocol", columns, rows, note)


def latency(outputs: Outputs, _: str | None) -> Table:
    """Return how long each policy takes to answer."""
    rows: list[list[Cell]] = []
    for run in outputs.tested:
        tests = outputs.rows_of(run)
        row = tests[0]
        faults = sum(faults_of(test) for test in tests if test["protocol"] == row["protocol"])
        rows.append(
            [
                *(row["variant"], row["seed"], row["latency_device"].upper()),
                *(row["latency_mean_ms"], row["latency_sd_ms"], row["latency_p95_ms"], row["latency_p99_ms"]),
                row["latency_over_period"] if row["latency_calls"] else None,
                *(row["memory_weights_mb"], faults, row["latency_calls"]),
            ]
        )
    columns = [_VARIANT, _SEED, Column("Device")]
    columns += [Column(f"{title} (ms)", ".2f") for title in ("Mean", "SD", "P95", "P99")]
    columns += [Column("Calls over the control period"), Column("Weights (MB)"), _FAULTS, _N]
    note = "One observation at a time, on the worker that ran the test. A remote call includes the network."
    return _table("Inference", columns, rows, note)


def forecasts_of(tests: list[Row]) -> Table:
    """Return the quality of the predicted frames, for those of the rows that have any."""
    keys, columns = [], [_VARIANT, _CONDITION, _SEED]
    for outcome in ("successes", "failures"):
        keys += [f"frame_psnr_of_{outcome}_db", f"still_psnr_of_{outcome}_db", f"frames_of_{outcome}"]
        columns += [
            Column(f"{outcome.title()}: {name}") for name in ("predicted (dB)", "unchanged (dB)", "frames")
        ]
    rows: list[list[Cell]] = [
        [
            row["variant"],
            row["condition"],
            row["seed"],
            *(cast(Cell, row.get(key)) for key in keys),
            faults_of(row),
        ]
        for row in tests
        if keys[0] in row
    ]
    note = "PSNR of the mean squared error, on each policy's own test episodes. "
    note += "Unchanged takes the present frame for the next."
    return _table("FACT's predicted frames", [*columns, _FAULTS], rows, note)


def forecasts(outputs: Outputs, _: str | None) -> Table:
    """Return the quality of every policy's predicted frames."""
    return forecasts_of(outputs.rows)


def paired(outputs: Outputs, baseline: str | None) -> Table:
    """Return each variant's difference from the baseline, which is by default the first."""
    completed = groups(outputs, "completion")
    baseline = baseline or next((group.variant for group in completed), "")
    bases = {group.condition: group for group in completed if group.variant == baseline}
    pairs = [
        (bases.get(group.condition, next(iter(bases.values()))), group)
        for group in completed
        if bases and group.variant != baseline
    ]
    obstacles = [obstacle(base, group) for base, group in pairs]
    comparisons = obstacles.count(None)
    rows: list[list[Cell]] = []
    for (base, group), reason in zip(pairs, obstacles, strict=True):
        if reason:
            rows.append([group.variant, group.condition, *[None] * 5, reason])
            continue
        change = difference(base, group, comparisons)
        figures = change.success_points, change.success_p, change.steps, change.episode_peak_n
        rows.append([group.variant, group.condition, *figures, change.n, sentence(base, group, change)])
    columns = [
        _VARIANT,
        _CONDITION,
        Column("Success (points)", "+.1f"),
        Column("p", ".2g"),
        Column("Steps", "+.1f"),
    ]
    columns += [Column("Episode peak (N)", "+.1f", optional=True), _N, Column("What this supports")]
    note = "On the same episodes, with 95% intervals that allow for both training seeds and test episodes."
    if comparisons > 1:
        note += f" The p values and the claims, but not the intervals, are corrected for {comparisons} comparisons."
    return _table(f"Differences from {baseline}", columns, rows, note + _untested(outputs, completed))


def _setting_text(value: Any) -> str:
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return shown(value)
    nominal = Condition().model_dump()
    return "; ".join(
        ", ".join(
            [one["name"], *(f"{k} {shown(v)}" for k, v in one.items() if k != "name" and v != nominal[k])]
        )
        for one in value
    )


def settings(outputs: Outputs, _: str | None) -> Table:
    """One row for each value of each setting that differs."""
    variants = {run.variant: settings_of(outputs.plan, run) for run in outputs.plan.runs}
    rows: list[list[Cell]] = []
    for name in dict.fromkeys(name for values in variants.values() for name in values):
        holders: dict[str, list[str]] = {}
        for variant, values in variants.items():
            if name in values:
                holders.setdefault(_setting_text(values[name]), []).append(variant)
        rows += [[name, value, "; ".join(labels)] for value, labels in holders.items() if len(holders) > 1]
    columns = [Column("Setting"), Column("Value"), Column("Variants")]
    return Table("Settings that differ", columns, rows, "Among the variants whose stages read them.")


TABLES: dict[str, Callable[[Outputs, str | None], Table]] = {
    table.__name__: table
    for table in (results, paired, settings, seeds, validation, force, latency, forecasts, offline)
} | {
    "offline-joints": by_joint,
    "offline-episodes": by_episode,
    "trials": real.trials,
    "trial-forces": real.trial_forces,
    "unpaired": real.unpaired,
}
"""Each takes the label of the baseline, which only `paired` and `unpaired` read."""
