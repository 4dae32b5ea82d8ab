"""Figures of the forces in test episodes, at one training seed and condition."""

from collections.abc import Callable

import numpy as np

from pacact_engine.analysis.episodes import largest_peak_n
from pacact_engine.analysis.figures.description import Axis, Figure, Guide, Panel, Series, of_tests, titled
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.rows import Row
from pacact_engine.core.features import Array

_MAX_BINS = 80
_BINS_BELOW_LIMIT = (30, 15, 6, 3, 1)
_PANELS = (
    ("force_n", "Reading at the end of each step", "min_reading_n"),
    ("peak_force_n", "Peak within each step", "min_peak_n"),
)


def _limits_n(rows: list[Row]) -> list[float]:
    return sorted({limit_n for row in rows for limit_n in (row["high_limit_n"], row["max_limit_n"])})


def _bin_edges(rows: list[Row]) -> Array:
    """Return edges of a width that divides the lowest limit, so that no bin straddles it while it can be helped."""
    limits_n = _limits_n(rows)
    span_n = max(limits_n[-1] * 13 / 12, largest_peak_n(rows) or 0)
    widths_n = [limits_n[0] / parts for parts in _BINS_BELOW_LIMIT]
    widths_n.append(limits_n[-1] * np.ceil(span_n / _MAX_BINS / limits_n[-1]))
    width_n = next(width_n for width_n in widths_n if span_n / width_n <= _MAX_BINS)
    return width_n * np.arange(span_n // width_n + 2)


def _with_force(outputs: Outputs, seed: int | None, condition: str | None) -> list[Row]:
    rows = outputs.select(seed, condition, prefer="force")
    return [row for row in rows if row["max_peak_force_n"] is not None]


def _figure(
    outputs: Outputs, rows: list[Row], title: str, y: Axis, draw: Callable[[str, str, Array], Series]
) -> Figure:
    colours = variant_colours(outputs.plan)
    steps = {row["variant"]: outputs.table(row, "steps") for row in rows}
    panels = [
        Panel(
            heading,
            Axis("Force (N)", limits=(0, float(_bin_edges(rows)[-1]))),
            y,
            [draw(variant, colours[variant], table[column]) for variant, table in steps.items()],
            [Guide("x", limit, f"{limit:g} N") for limit in _limits_n(rows)],
            episodes={
                "protocol": rows[0]["protocol"],
                "condition": rows[0]["condition"],
                "from_x": threshold,
            },
        )
        for column, heading, threshold in _PANELS
        if rows
    ]
    return of_tests(titled(title, rows), outputs, rows, panels, columns=2)


def force_histogram(outputs: Outputs, seed: int | None, condition: str | None) -> Figure:
    rows = _with_force(outputs, seed, condition)
    edges = _bin_edges(rows) if rows else np.zeros(0)

    def draw(label: str, colour: str, forces: Array) -> Series:
        return Series(label, colour, edges[:-1], np.histogram(forces, edges)[0], "bins")

    most = max((row["readings"] for row in rows), default=1)
    return _figure(
        outputs, rows, "Contact force", Axis("Control steps", log=True, limits=(0.6, 1.5 * most)), draw
    )


def force_tail(outputs: Outputs, seed: int | None, condition: str | None) -> Figure:
    def draw(label: str, colour: str, forces: Array) -> Series:
        levels, below = np.unique(np.sort(forces), return_index=True)
        return Series(label, colour, levels, 100 * (1 - below / len(forces)), "stairs")

    rows = _with_force(outputs, seed, condition)
    return _figure(
        outputs, rows, "Tail of the force", Axis("Steps at or above the force (%)", log=True), draw
    )
