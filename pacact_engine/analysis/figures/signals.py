"""One episode of a dataset over time."""

from itertools import chain

import numpy as np

from pacact_engine.analysis.figures.description import Axis, Panel, Series
from pacact_engine.analysis.palette import METHOD_COLOURS, further_colours
from pacact_engine.core.features import Array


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
