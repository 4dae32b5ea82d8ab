"""Figures of the forces in test episodes, at one training seed and condition."""

from collections.abc import Callable

import numpy as np

from pacact_engine.analysis.figures.description import Axis, Figure, Guide, Panel, Series, titled
from pacact_engine.analysis.outputs import Outputs, Row
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.core.features import Array
from pacact_engine.tasks.metal_touch.geometry import HIGH_FORCE_N, MAX_FORCE_N

_MAX_BINS = 80
_PANELS = (
    ("force_n", "Reading at the end of each step", "min_reading_n"),
    ("peak_force_n", "Peak within each step", "min_peak_n"),
)


def _bin_edges(rows: list[Row]) -> Array:
    """Round widths that put edges on the 30 and 60 N lines for as long as they can."""
    span = max([MAX_FORCE_N + 5, *(row["max_peak_force_n"] for row in rows)])
    width = next((w for w in (1, 2, 5, 10, 30) if span / w <= _MAX_BINS), 60 * np.ceil(span / _MAX_BINS / 60))
    return width * np.arange(span // width + 2)


def _figure(
    outputs: Outputs, rows: list[Row], title: str, y: Axis, draw: Callable[[str, str, Array], Series]
) -> Figure:
    colours, rows = variant_colours(outputs.plan), [row for row in rows if row["readings"]]
    steps = {row["variant"]: outputs.table(row, "steps") for row in rows}
    panels = [
        Panel(
            heading,
            Axis("Force (N)", limits=(0, float(_bin_edges(rows)[-1]))),
            y,
            [draw(variant, colours[variant], table[column]) for variant, table in steps.items()],
            [Guide("x", limit, f"{limit:g} N") for limit in (HIGH_FORCE_N, MAX_FORCE_N)],
            episodes={
                "protocol": rows[0]["protocol"],
                "condition": rows[0]["condition"],
                "from_x": threshold,
            },
        )
        for column, heading, threshold in _PANELS
        if rows
    ]
    return Figure(titled(title, rows), panels, columns=2)


def force_histogram(outputs: Outputs, seed: int | None, condition: str | None) -> Figure:
    rows = outputs.select(seed, condition, prefer="force")
    edges = _bin_edges(rows)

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

    rows = outputs.select(seed, condition, prefer="force")
    return _figure(
        outputs, rows, "Tail of the force", Axis("Steps at or above the force (%)", log=True), draw
    )
