"""Figures of where test episodes went, at one training seed and condition."""

import numpy as np

from pacact_engine.analysis.episodes import POSITION, Columns
from pacact_engine.analysis.figures.description import Axis, Figure, Panel, Series, of_tests, titled
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.palette import ALARM_COLOUR, FAILURE_COLOUR, variant_colours
from pacact_engine.analysis.replay import episode_path
from pacact_engine.analysis.rows import Row
from pacact_engine.core.features import Array
from pacact_engine.spec.tasks import TASKS

_MAX_PATHS = 50
_SAMPLES = np.linspace(0, 100, 41)


def top_view(title: str, task: str, series: list[Series]) -> Panel:
    """Return a panel that shows paths from above, over the task's drawing if the task is installed."""
    if task not in TASKS:
        return Panel(title, Axis("x (mm)"), Axis("y (mm)"), series)
    drawing = TASKS[task].drawing
    x = Axis(f"x from {drawing.origin} (mm)", limits=drawing.x_mm)
    y = Axis(f"y from {drawing.origin} (mm)", limits=drawing.y_mm)
    return Panel(title, x, y, series, shapes=drawing.shapes)


def _score(row: Row) -> str:
    return "{variant}: {successes}/{episodes} succeeded".format(**row)


def trajectories(outputs: Outputs, seed: int | None, condition: str | None) -> Figure:
    rows = outputs.select(seed, condition, prefer="completion")
    colours = variant_colours(outputs.plan)
    panels, drawn = [], []
    for row in rows:
        episodes, steps = outputs.table(row, "episodes"), outputs.table(row, "steps")
        if "x_mm" not in steps:
            continue
        drawn.append(row)
        series = []
        for index, success in enumerate(episodes["success"][:_MAX_PATHS]):
            path = episode_path(row["task"], episodes, steps, index)
            label, colour = (
                (row["variant"], colours[row["variant"]]) if success else ("failed", FAILURE_COLOUR)
            )
            part = f"episode {episodes['episode'][index]}"
            series.append(Series(label, colour, path["x_mm"], path["y_mm"], "thin", part))
        shown = f", first {_MAX_PATHS} shown" if row["episodes"] > _MAX_PATHS else ""
        panels.append(top_view(_score(row) + shown, row["task"], series))
    return of_tests(
        titled("Tip paths", drawn), outputs, drawn, panels, columns=2 if len(panels) in (2, 4) else 3
    )


def by_arc_length(path: Columns, contact_n: float) -> Array:
    """Return x, y, z and peak force as (4, samples), evenly spaced along the path from its first contact.

    A path without force is sampled from its start, and gives (3, samples).
    """
    start = np.argmax(path["peak_force_n"] >= contact_n) if "peak_force_n" in path else 0
    values = np.array([path[name][start:] for name in (*POSITION, "peak_force_n") if name in path])
    along = np.append(0, np.linalg.norm(np.diff(values[:3]), axis=0).cumsum())
    return np.array([np.interp(_SAMPLES / 100 * along[-1], along, one) for one in values])


def arc_length(outputs: Outputs, seed: int | None, condition: str | None) -> Figure:
    """Sampling by distance lines up policies that move at different speeds."""
    rows = outputs.select(seed, condition, prefer="completion")
    colours = variant_colours(outputs.plan)
    paths, heights, forces, drawn = [], [], [], []
    for row in (row for row in rows if row["task"] == rows[0]["task"] and row["successes"]):
        episodes, steps = outputs.table(row, "episodes"), outputs.table(row, "steps")
        if "x_mm" not in steps:
            continue
        drawn.append(row)
        sampled = np.array(
            [
                by_arc_length(episode_path(row["task"], episodes, steps, i), row["contact_limit_n"])
                for i in np.flatnonzero(episodes["success"]).tolist()
            ]
        )
        low, middle, high = np.percentile(sampled, [10, 50, 90], axis=0)
        name, part = (row["variant"], colours[row["variant"]]), f"median of {len(sampled)} successes"
        paths.append(Series(*name, middle[0], middle[1], "points", part))
        heights.append(Series(*name, _SAMPLES, middle[2], "line", part, low[2], high[2]))
        if "peak_force_n" in steps:
            forces.append(Series(*name, _SAMPLES, middle[3], "line", part, low[3], high[3]))
    along = Axis(
        "Share of the path from first contact (%)" if forces else "Share of the path (%)", limits=(0, 100)
    )
    if not paths:
        return Figure("Paths by arc length", [], columns=3)
    panels = [
        top_view("Median of the successes", rows[0]["task"], paths),
        Panel("Height, with 10th to 90th percentile", along, Axis("Height (mm)"), heights),
    ]
    if forces:
        panels.append(
            Panel("Force, with 10th to 90th percentile", along, Axis("Peak in each step (N)"), forces)
        )
    return of_tests(titled("Paths by arc length", drawn), outputs, drawn, panels, columns=3)


def failure_map(outputs: Outputs, seed: int | None, condition: str | None) -> Figure:
    rows = outputs.select(seed, condition, prefer="completion")
    colours = variant_colours(outputs.plan)
    panels, drawn = [], []
    for row in rows:
        episodes = outputs.table(row, "episodes")
        if "part_x_mm" not in episodes:
            continue
        drawn.append(row)
        x, y, success = episodes["part_x_mm"], episodes["part_y_mm"], episodes["success"]
        series = [
            Series(row["variant"], colours[row["variant"]], x[success], y[success], "dots", "succeeded"),
            Series("failed", ALARM_COLOUR, x[~success], y[~success], "crosses"),
        ]
        if "max_peak_force_n" in episodes:
            hard = episodes["max_peak_force_n"] > row["max_limit_n"]
            series.append(
                Series(f"peak over {row['max_limit_n']:g} N", FAILURE_COLOUR, x[hard], y[hard], "rings")
            )
        axes = (
            Axis(f"The part's {name} (mm)", limits=(float(one.min()) - 3, float(one.max()) + 3))
            for name, one in (("x", x), ("y", y))
        )
        panels.append(Panel(_score(row), next(axes), next(axes), [one for one in series if len(one.x)]))
    return of_tests(
        titled("Failures by the part's position", drawn),
        outputs,
        drawn,
        panels,
        columns=2 if len(panels) in (2, 4) else 3,
    )
