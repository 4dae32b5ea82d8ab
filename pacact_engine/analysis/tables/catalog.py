"""The tables, by name."""

from collections.abc import Callable
from typing import Any, cast

from pacact_engine.analysis.episodes import count_over
from pacact_engine.analysis.groups import Group, group_of, groups, share_over_limit
from pacact_engine.analysis.merging import settings_of
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.pairing import difference, obstacle, sentence
from pacact_engine.analysis.tables.description import Cell, Column, Table
from pacact_engine.spec.fields import shown
from pacact_engine.spec.settings import Condition

_VARIANT, _TASK, _CONDITION, _SEED, _N = map(Column, ("Variant", "Task", "Condition", "Seed", "n"))
_OUTCOMES = list(map(Column, ("Success (%)", "Force-safe success (%)", "Mean steps", "Largest peak (N)")))


def _table(title: str, columns: list[Column], rows: list[list[Cell]], note: str) -> Table:
    """A task or condition that every row shares moves to the title."""
    same = [
        i
        for i, one in enumerate(columns)
        if one in (_TASK, _CONDITION) and len({row[i] for row in rows}) == 1
    ]
    kept = [index for index in range(len(columns)) if index not in same]
    title += "".join(f", {rows[0][index]}" for index in same)
    return Table(title, [columns[i] for i in kept], [[row[i] for i in kept] for row in rows], note)


def _outcomes(group: Group) -> list[Cell]:
    return [group.success, group.force_safe, group.steps, group.max_peak_force_n, group.n]


def results(outputs: Outputs, _: str | None) -> Table:
    rows = [[one.variant, one.task, one.condition, *_outcomes(one)] for one in groups(outputs, "completion")]
    note = (
        "95% intervals: over the training seeds' means (t), or with one seed over its episodes (Wilson, t). "
        "Seeds that agree get one seed's Wilson interval. A failure counts as the whole horizon."
    )
    return _table("Test results", [_VARIANT, _TASK, _CONDITION, *_OUTCOMES, _N], rows, note)


def seeds(outputs: Outputs, _: str | None) -> Table:
    rows = [
        [group.variant, group.task, group.condition, row["seed"], *_outcomes(group_of(outputs, [row]))]
        for group in groups(outputs, "completion")
        for row in group.rows
    ]
    columns = [_VARIANT, _TASK, _CONDITION, _SEED, *_OUTCOMES, _N]
    return _table("Each training seed", columns, rows, "95% intervals over the episodes (Wilson, t).")


def force(outputs: Outputs, _: str | None) -> Table:
    rows = [
        [
            *(
                group.variant,
                group.task,
                group.condition,
                row["seed"],
                row["mean_force_n"],
                row["max_force_n"],
            ),
            *(
                100 * (count_over(row, "readings_over", limit) or 0) / row["readings"]
                for limit in (row["high_limit_n"], row["max_limit_n"])
            ),
            share_over_limit(row),
            "{episodes} episodes, {readings:,} readings".format(**row),
        ]
        for group in groups(outputs, "force")
        for row in group.rows
        if row["max_force_n"] is not None
    ]
    columns = [
        *(_VARIANT, _TASK, _CONDITION, _SEED, Column("Mean reading (N)"), Column("Largest reading (N)")),
        *(Column(f"Readings over the {limit} limit (%)", ".2f") for limit in ("high", "force")),
        Column("Episodes with a peak over the force limit (%)"),
        _N,
    ]
    return _table("Force protocol", columns, rows, "300 readings in each episode. 95% Wilson intervals.")


def latency(outputs: Outputs, _: str | None) -> Table:
    policies = {(row["variant"], row["seed"]): row for row in reversed(outputs.rows)}
    timed = {"Mean": "mean", "SD": "sd", "P95": "p95", "P99": "p99"}
    rows: list[list[Cell]] = [
        [
            *(row["variant"], row["seed"], row["latency_device"].upper()),
            *(row["latency_mean_ms"], row["latency_sd_ms"], row["latency_p95_ms"], row["latency_p99_ms"]),
            *(row["latency_over_period"], row["memory_weights_mb"], row["latency_calls"]),
        ]
        for row in reversed(policies.values())
    ]
    columns = [_VARIANT, _SEED, Column("Device"), *(Column(f"{title} (ms)", ".2f") for title in timed)]
    columns += [Column("Calls over the control period"), Column("Weights (MB)"), _N]
    return Table(
        "Inference",
        columns,
        rows,
        "One observation at a time, on the worker that ran the test. A remote call includes the network.",
    )


def forecasts(outputs: Outputs, _: str | None) -> Table:
    outcomes = ("successes", "failures")
    keys = [
        key.format(one)
        for one in outcomes
        for key in ("frame_psnr_of_{}_db", "still_psnr_of_{}_db", "frames_of_{}")
    ]
    rows = [
        [row["variant"], row["condition"], row["seed"], *(cast(Cell, row.get(key)) for key in keys)]
        for row in outputs.rows
        if keys[0] in row
    ]
    titles = [
        f"{one.title()}: {name}"
        for one in outcomes
        for name in ("predicted (dB)", "unchanged (dB)", "frames")
    ]
    note = "PSNR of the mean squared error, on each policy's own test episodes. "
    note += "Unchanged takes the present frame for the next."
    return _table("FACT's predicted frames", [_VARIANT, _CONDITION, _SEED, *map(Column, titles)], rows, note)


def offline(outputs: Outputs, _: str | None) -> Table:
    rows = [
        [
            row["variant"],
            row["seed"],
            row["l1"],
            row["error"],
            row["chosen_step"],
            len(row["held_out_episodes"]),
        ]
        for row in outputs.offline
    ]
    columns = [
        _VARIANT,
        _SEED,
        Column("L1 error (normalised)", ".3f"),
        Column("Error (the actions' units)", ".3g"),
    ]
    note = "Of the actions that would be executed. "
    note += "The checkpoint was chosen on these episodes, and low error is not success."
    return Table(
        "Offline validation", [*columns, Column("Chosen update"), Column("Held-out episodes")], rows, note
    )


def paired(outputs: Outputs, baseline: str | None) -> Table:
    found = groups(outputs, "completion")
    baseline = baseline or next((group.variant for group in found), "")
    bases = {group.condition: group for group in found if group.variant == baseline}
    rows: list[list[Cell]] = []
    for group in (group for group in found if group.variant != baseline and bases):
        base = bases.get(group.condition, next(iter(bases.values())))
        if reason := obstacle(outputs, base.rows[0], group.rows[0]):
            rows.append([group.variant, group.condition, *[None] * 5, reason])
            continue
        change = difference(outputs, base.rows, group.rows)
        n = f"{change.seeds} seeds × {change.episodes}" if change.seeds > 1 else f"{change.episodes} episodes"
        figures = change.success_points, change.success_p, change.steps, change.episode_peak_n
        rows.append([group.variant, group.condition, *figures, n, sentence(group.variant, baseline, change)])
    columns = [_VARIANT, _CONDITION, Column("Success (points)", "+.1f"), Column("p", ".2g")]
    columns += [Column("Steps", "+.1f"), Column("Episode peak (N)", "+.1f"), _N, Column("What this supports")]
    note = (
        "On the same episodes, with 95% intervals. Several seeds: paired t on their means. One: exact McNemar "
        "and a paired bootstrap. No correction is made for the number of comparisons."
    )
    return _table(f"Differences from {baseline}", columns, rows, note)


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
    table.__name__: table for table in (results, paired, settings, seeds, force, latency, forecasts, offline)
}
"""Each takes the label of the baseline, which only `paired` reads."""
