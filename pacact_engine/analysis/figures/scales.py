"""The range and the ticks of a printed panel's axes."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib import ticker

from pacact_engine.analysis.figures.description import Axis, Panel
from pacact_engine.core.features import Array

Tick = tuple[float, str]
_MARGIN = 0.05
_MOST_DECADES = 6
_MOST_POWER = 100
"""Of ten, on a log axis. The ratio of its ends must not overflow."""


@dataclass(frozen=True)
class Scale:
    """An axis with its range worked out. The first of `limits` is at the left or at the bottom."""

    axis: Axis
    limits: tuple[float, float]

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1."""
        first, last = self.limits
        if self.axis.log:
            return math.log(value / first) / math.log(last / first)
        return (value - first) / (last - first)

    def ticks(self, intervals: int = 5) -> list[Tick]:
        """Return the axis's own ticks, or else round numbers that make at most so many intervals."""
        if self.axis.ticks:
            return list(self.axis.ticks)
        first, last = sorted(self.limits)
        if self.axis.log:
            powers = range(math.ceil(math.log10(first)), math.floor(math.log10(last)) + 1)
            places = [10.0**power for power in powers[:: max(1, math.ceil(len(powers) / _MOST_DECADES))]]
            if len(places) > 1:
                return [(place, f"{place:,g}".replace("-", "−")) for place in places]
        locator = ticker.MaxNLocator(intervals, steps=[1, 2, 2.5, 5, 10])
        places = [float(place) for place in locator.tick_values(first, last) if first <= place <= last]
        return list(zip(places, _names(places), strict=True))


def _names(places: list[float]) -> list[str]:
    """Write evenly spaced numbers with as many digits as tell them apart."""
    largest = max(map(abs, places), default=0)
    step = places[1] - places[0] if len(places) > 1 else largest
    digits = max(3, math.ceil(math.log10(largest / step)) + 2) if step else 3
    factor, suffix = 1.0, ""
    if 1e6 <= largest < 1e9:
        factor, suffix = 1e6, "M"
    elif 2e3 <= largest < 1e6:
        factor, suffix = 1e3, "k"
    names = [
        f"{place / factor:.{digits + 1}g}{suffix}" if abs(place) > 1e-6 * step else "0" for place in places
    ]
    return [name.replace("-", "−") for name in names]


def _values(panel: Panel, name: str) -> Array:
    """Return all that must be in view along one axis."""
    parts = [np.array([guide.value for guide in panel.guides if guide.axis == name], float)]
    for series in panel.series:
        if name == "x":
            parts += [series.x - series.width / 2, series.x + series.width / 2]
            if series.style == "bins":
                parts.append(2 * series.x[-1:] - series.x[-2:-1])
        else:
            parts += [values for values in (series.y, series.low, series.high) if values is not None]
            if series.style in ("bars", "bins"):
                parts.append(np.zeros(1))
    values = np.concatenate(parts)
    return values[np.isfinite(values)]


def _padded(first: float, last: float) -> tuple[float, float]:
    if math.isclose(first, last, rel_tol=1e-9, abs_tol=1e-30):
        margin = 0.1 * abs(first) if abs(first) > 1e-30 else 1.0
    else:
        margin = _MARGIN * (last - first)
    return first - margin, last + margin


def _limits(axis: Axis, values: Array, from_zero: bool) -> tuple[float, float]:
    if axis.limits and axis.limits[0] != axis.limits[1]:
        return axis.limits
    places = [place for place, _ in axis.ticks]
    if axis.log:
        powers = np.log10([*values[values > 0], *places] or [1.0]).clip(-_MOST_POWER, _MOST_POWER)
        first, last = _padded(powers.min(), powers.max())
        return 10**first, 10**last
    if places:
        return min(places) - 0.5, max(places) + 0.5
    if from_zero or not len(values):
        values = np.append(values, 0)
    return _padded(float(values.min()), float(values.max()))


def scales(panel: Panel) -> tuple[Scale, Scale]:
    """Return a panel's x and y scales. A heat map's rows run from the top."""
    x_limits = _limits(panel.x, _values(panel, "x"), from_zero=True)
    bottom, top = _limits(panel.y, _values(panel, "y"), from_zero=False)
    return Scale(panel.x, x_limits), Scale(panel.y, (top, bottom) if panel.heat else (bottom, top))
