"""One episode of a dataset, or of a cell's demonstrator, over time."""

from itertools import chain

import numpy as np

from pacact_engine.analysis.figures.description import Axis, Guide, Panel, Series
from pacact_engine.analysis.palette import METHOD_COLOURS, further_colours
from pacact_engine.core.features import Array
from pacact_engine.spec.cell_file import CellFile


def signal_panel(key: str, names: list[str], values: Array, fps: float) -> Panel:
    """`values` are (frames, components)."""
    seconds = np.arange(len(values)) / fps
    usual = list(METHOD_COLOURS.values())
    colours = chain(usual, further_colours(usual))
    series = [
        Series(name, next(colours), seconds, one)
        for name, one in zip(names, values.T.astype(float), strict=True)
    ]
    return Panel(key, Axis("Time (s)"), Axis("As stored"), series)


def demonstration_panels(peak_force_n: list[float], tilt_deg: list[float], file: CellFile) -> list[Panel]:
    """Return a demonstration's force and tilt by control step, each under the line that its cell draws."""
    steps, colour = np.arange(1, len(peak_force_n) + 1), next(iter(METHOD_COLOURS.values()))

    def panel(title: str, unit: str, values: list[float], limit: float) -> Panel:
        series = Series(title, colour, steps, np.array(values))
        y = Axis(unit, limits=(0, 1.1 * max(limit, *values)))
        return Panel(title, Axis("Control step"), y, [series], [Guide("y", limit, f"{limit:g} {unit}")])

    return [
        panel("Peak force in each step", "N", peak_force_n, file.force_n.max),
        panel("Tilt from the normal, in contact", "degrees", tilt_deg, file.tool.tilt_tolerance_deg),
    ]
