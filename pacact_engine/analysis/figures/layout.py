"""Where the panels of a printed figure go, and how their text is broken. All lengths are in points.

Room is set aside for the measured text first, and the axes get the rest. So no text can run into another.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pacact_engine.analysis.figures.description import Panel
from pacact_engine.analysis.figures.scales import Scale, Tick, scales
from pacact_engine.analysis.figures.typesetting import Type
from pacact_engine.core.features import Array

TICK_ROOM = 5.0
"""Between the axes and their ticks' names."""
GAP = 3.0
_MOST_LABEL_LINES = 6


@dataclass(frozen=True)
class Box:
    """A rectangle, whose `top` counts down from the top of the grid."""

    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class Lettering:
    """The text above and below a panel's axes, broken into lines."""

    title: str
    x_label: str
    x_ticks: list[Tick]
    upright: bool
    """Whether the ticks' names are turned to read upwards."""
    ticks_height: float


@dataclass(frozen=True)
class Cell:
    """One panel in its place. `outer` holds its axes and all of its text."""

    panel: Panel
    outer: Box
    axes: Box
    lettering: Lettering
    y_label: str
    y_ticks: list[Tick]


@dataclass(frozen=True)
class Grid:
    """Panels in rows and columns."""

    cells: list[Cell]
    height: float
    comfort: float
    """The share of its best height that the most squeezed row has, or less if the axes are narrow."""


def _least_gap(scale: Scale, ticks: list[Tick], length: float) -> float:
    shares = sorted(scale.share(place) for place, _ in ticks)
    return length * min((after - before for before, after in pairwise(shares)), default=1)


def _thinned(scale: Scale, ticks: list[Tick], length: float, font: Type) -> list[Tick]:
    """Leave out ticks until those that remain are a line's height apart."""
    while len(ticks) > 1 and _least_gap(scale, ticks, length) < font.line:
        ticks = ticks[::2]
    return ticks


def _x_ticks(scale: Scale, width: float, font: Type) -> tuple[list[Tick], bool]:
    """Return ticks that stay apart, and whether they stand upright for it."""
    if not scale.axis.ticks:
        for intervals in (6, 5, 4, 3, 2):
            ticks = scale.ticks(intervals)
            if all(font.width(name) + font.size / 2 <= _least_gap(scale, ticks, width) for _, name in ticks):
                return ticks, False
        return ticks[:1], False
    ticks = scale.ticks()
    room = _least_gap(scale, ticks, width) - GAP
    if all(font.widest_word(name) <= room for _, name in ticks):
        level = [(place, font.wrap(name, room)) for place, name in ticks]
        if all(name.count("\n") < 4 for _, name in level):
            return level, False
    # Where even upright names would touch, as on a long sweep's axis, some are left out.
    ticks = _thinned(scale, ticks, width, font)
    lines = int(_least_gap(scale, ticks, width) / font.line)
    return [(place, font.wrap(name, 18 * font.size, max(1, lines))) for place, name in ticks], True


def _y_ticks(scale: Scale, cell_width: float, font: Type) -> list[Tick]:
    if not scale.axis.ticks:
        return scale.ticks()
    return [(place, font.wrap(name, 0.48 * cell_width, most_lines=6)) for place, name in scale.ticks()]


def _aspect(panel: Panel) -> float | None:
    """Return the height over the width of a panel whose axes have the same scale."""
    if not (panel.shapes and panel.x.limits and panel.y.limits):
        return None
    return (panel.y.limits[1] - panel.y.limits[0]) / (panel.x.limits[1] - panel.x.limits[0])


def _least_width(panel: Panel, font: Type) -> float:
    if not panel.heat:
        return 7 * font.size
    numbers = [f"{value:.0f}" for row in panel.heat.values for value in row if value is not None]
    return len(panel.x.ticks) * (max(map(font.width, ["00", *numbers])) + GAP)


def _heights(panel: Panel, y: Scale, ticks: list[Tick], width: float, font: Type) -> tuple[float, float]:
    """Return the least and the best height of a panel's axes."""
    tallest = max((font.height(name) for _, name in ticks), default=0)
    least = (tallest + 0.5) / _least_gap(y, ticks, 1)
    label = panel.y.label
    least = max(least, min(max(font.widest_word(label), 0.4 * font.width(label)), 25 * font.size) + 1)
    if panel.heat:
        return least, max(least, 2 * font.size * len(ticks))
    least = max(least, 6 * font.size)
    if aspect := _aspect(panel):
        return least, max(least, aspect * min(width, 28 * font.size))
    return least, max(least, min(max(0.62 * width, 13 * font.size), 22 * font.size))


class _Arrangement:
    """Panels in a given number of columns. A y axis or an x label that all of them share is lettered once."""

    def __init__(self, panels: list[Panel], columns: int, width: float, font: Type) -> None:
        self.panels = panels
        self.columns = columns
        self.width = width
        self.font = font
        self.right = 1.6 * font.size
        self.scales = [scales(panel) for panel in panels]
        self.rows = [
            range(first, min(first + columns, len(panels))) for first in range(0, len(panels), columns)
        ]
        has_one_y_label = len({panel.y.label for panel in panels}) == 1
        has_one_y_scale = has_one_y_label and len({y for _, y in self.scales}) == 1
        has_one_x_label = len(self.rows) > 2 and len({panel.x for panel in panels}) == 1
        tick_room = width / (min(columns, 2) if has_one_y_scale else columns)
        self.y_ticks = [_y_ticks(y, tick_room, font) for _, y in self.scales]
        indices = range(len(panels))
        self.shows_y_ticks = [not (has_one_y_scale and index % columns) for index in indices]
        self.shows_y_label = [not (has_one_y_label and index % columns) for index in indices]
        self.shows_x_label = [not (has_one_x_label and index + columns < len(panels)) for index in indices]

    def _left(self, index: int, label_lines: int) -> float:
        """Return the room that a panel needs on the left of its axes."""
        left = TICK_ROOM
        if self.shows_y_ticks[index]:
            left += max((self.font.width(name) for _, name in self.y_ticks[index]), default=0)
        if self.shows_y_label[index] and self.panels[index].y.label:
            left += label_lines * self.font.line + GAP
        return left

    def _lettering(self, index: int, left: float, width: float) -> Lettering:
        panel, font = self.panels[index], self.font
        ticks, upright = _x_ticks(self.scales[index][0], width, font)
        extent = font.width if upright else font.height
        room = left + width + self.right - font.size
        return Lettering(
            title=font.wrap(panel.title, room),
            x_label=font.wrap(panel.x.label, room) if self.shows_x_label[index] else "",
            x_ticks=ticks,
            upright=upright,
            ticks_height=max((extent(name) for _, name in ticks), default=0),
        )

    def _cell(self, index: int, outer: Box, axes: Box, lettering: Lettering) -> Cell:
        panel = self.panels[index]
        y_label = self.font.wrap(panel.y.label, axes.height, _MOST_LABEL_LINES)
        if (aspect := _aspect(panel)) and axes.height < aspect * axes.width:
            axes = Box(axes.left, axes.top, axes.height / aspect, axes.height)
            if not lettering.upright:
                ticks, _ = _x_ticks(self.scales[index][0], axes.width, self.font)
                lettering = replace(lettering, x_ticks=ticks)
        ticks = self.y_ticks[index]
        if aspect and (excess := axes.height - aspect * axes.width) > 0:
            axes = Box(axes.left, axes.top + excess / 2, axes.width, axes.height - excess)
            ticks = _thinned(self.scales[index][1], ticks, axes.height, self.font)
        if not self.shows_y_ticks[index]:
            ticks = [(place, "") for place, _ in ticks]
        return Cell(panel, outer, axes, lettering, y_label if self.shows_y_label[index] else "", ticks)

    def grid(self, label_lines: int, most_height: float, stretch: float) -> Grid | None:
        """Return the grid with room for y labels of so many lines, or None if the panels do not fit."""
        font, indices = self.font, range(len(self.panels))
        lefts = [
            max(self._left(index, label_lines) for index in indices[column :: self.columns])
            for column in range(self.columns)
        ]
        width = (self.width - sum(lefts)) / self.columns - self.right
        if width < max(_least_width(panel, font) for panel in self.panels):
            return None
        letterings = [self._lettering(index, lefts[index % self.columns], width) for index in indices]
        aboves = [font.height(text.title) + 0.8 * font.size for text in letterings]
        belows = [
            TICK_ROOM + text.ticks_height + font.height(text.x_label) + font.size for text in letterings
        ]
        heights = [_heights(self.panels[i], self.scales[i][1], self.y_ticks[i], width, font) for i in indices]

        def by_row(values: list[float]) -> Array:
            return np.array([max(values[index] for index in row) for row in self.rows])

        above, below = by_row(aboves), by_row(belows)
        least, best = by_row([least for least, _ in heights]), by_row([best for _, best in heights])
        spare = most_height - (above + least + below).sum()
        if spare < 0:
            return None
        wanted = stretch * best - least
        given = least + wanted * min(1, spare / max(wanted.sum(), 1e-9))

        cells, top = [], 0.0
        for number, row in enumerate(self.rows):
            left, height = 0.0, above[number] + given[number] + below[number]
            for index, margin in zip(row, lefts, strict=False):
                outer = Box(left, top, margin + width + self.right, height)
                axes = Box(left + margin, top + above[number], width, given[number])
                cells.append(self._cell(index, outer, axes, letterings[index]))
                left += outer.width
            top += height
        return Grid(cells, top, min(1, (given / best).min(), width / (13 * font.size)))


def arrange(
    panels: list[Panel], columns: int, width: float, most_height: float, font: Type, stretch: float = 1
) -> Grid | None:
    """Return the panels in so many columns, or None if they do not fit.

    Where there is room, the axes get `stretch` times their best height.
    """
    arrangement = _Arrangement(panels, columns, width, font)
    for label_lines in range(1, _MOST_LABEL_LINES + 1):
        grid = arrangement.grid(label_lines, most_height, stretch)
        if not grid or all(cell.y_label.count("\n") < label_lines for cell in grid.cells):
            break
    return grid
