"""Figures of the test episodes, at one training seed and condition."""

import numpy as np

from pacact_engine.analysis.figures.description import Axis, Figure, Guide, Panel, Series
from pacact_engine.analysis.outputs import Outputs, Row
from pacact_engine.analysis.palette import FAILURE_COLOUR, variant_colours
from pacact_engine.analysis.replay import episode_path
from pacact_engine.spec.catalog import TASKS
from pacact_engine.spec.touch_geometry import HIGH_FORCE_N, MAX_FORCE_N

_MAX_BINS = 80
_MAX_PATHS = 50
_VIEW_MM = (-36.0, 36.0)


def _title(subject: str, rows: list[Row]) -> str:
    if not rows:
        return subject
    return "{}: {protocol} protocol, seed {seed}, {condition} condition".format(subject, **rows[0])


def _bin_edges(largest_n: float) -> np.ndarray:
    """Round widths that put edges on the 30 and 60 N lines for as long as they can."""
    span = max(largest_n, MAX_FORCE_N + 5)
    width = next((w for w in (1, 2, 5, 10, 30) if span / w <= _MAX_BINS), 60 * np.ceil(span / _MAX_BINS / 60))
    return width * np.arange(span // width + 2)


def force_histogram(outputs: Outputs, seed: int | None, condition: str | None) -> Figure:
    rows = outputs.select(seed, condition, prefer="force")
    colours = variant_colours(outputs.plan)
    steps = {row["variant"]: outputs.table(row, "steps") for row in rows}
    edges = _bin_edges(max((row["max_peak_force_n"] for row in rows), default=0))
    guides = [Guide("x", limit, f"{limit:g} N") for limit in (HIGH_FORCE_N, MAX_FORCE_N)]
    panels = [
        Panel(
            title,
            Axis("Force (N)", limits=(0, float(edges[-1]))),
            Axis("Control steps", log=True),
            [
                Series(variant, colours[variant], edges[:-1], np.histogram(table[column], edges)[0], "bins")
                for variant, table in steps.items()
            ],
            guides,
        )
        for column, title in (
            ("force_n", "Reading at the end of each step"),
            ("peak_force_n", "Peak within each step"),
        )
        if any(row["readings"] for row in rows)
    ]
    return Figure(_title("Contact force", rows), panels, columns=2)


def trajectories(outputs: Outputs, seed: int | None, condition: str | None) -> Figure:
    rows = outputs.select(seed, condition, prefer="completion")
    colours = variant_colours(outputs.plan)
    panels = []
    for row in rows:
        episodes, steps = outputs.table(row, "episodes"), outputs.table(row, "steps")
        series = []
        for index, success in enumerate(episodes["success"][:_MAX_PATHS]):
            path = episode_path(episodes, steps, index)
            label, colour = (
                (row["variant"], colours[row["variant"]]) if success else ("failed", FAILURE_COLOUR)
            )
            series.append(
                Series(
                    label, colour, path["x_mm"], path["y_mm"], "thin", f"episode {episodes['episode'][index]}"
                )
            )
        shown = f", first {_MAX_PATHS} shown" if row["episodes"] > _MAX_PATHS else ""
        title = f"{row['variant']}: {row['successes']}/{row['episodes']} succeeded{shown}"
        x, y = (Axis(f"{axis} from the part's centre (mm)", limits=_VIEW_MM) for axis in "xy")
        panels.append(Panel(title, x, y, series, shapes=TASKS[row["task"]].shapes))
    return Figure(_title("Tip paths", rows), panels, columns=2 if len(panels) in (2, 4) else 3)
