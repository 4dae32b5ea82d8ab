"""The text of a printed panel, in the places that the layout has kept for it. All lengths are in points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from pacact_engine.analysis.figures.layout import GAP, TICK_ROOM, Cell
from pacact_engine.analysis.figures.panels import INK, MUTED, darkness
from pacact_engine.analysis.figures.scales import scales
from pacact_engine.analysis.figures.typesetting import LINE_SPACING, Type

_TICK_LENGTH = 2.5
_BACKING = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0}


def _write(axes: Axes, text: str, x: float, y: float, font: Type, **style: Any) -> None:
    """Write at a distance from the axes' lower left corner."""
    if text:
        place: dict[str, Any] = {"xycoords": "axes points", "annotation_clip": False}
        axes.annotate(text, (x, y), fontsize=font.size, linespacing=LINE_SPACING, **place, **style)


def _letter_ticks(axes: Axes, cell: Cell, font: Type) -> None:
    x, _ = scales(cell.panel)
    text = cell.lettering
    room_left = cell.axes.left - cell.outer.left
    x_ticks = []
    for place, name in text.x_ticks:
        half = (font.height(name) if text.upright else font.width(name)) / 2
        middle = room_left + x.share(place) * cell.axes.width
        x_ticks.append((place, name if half <= middle <= cell.outer.width - half else ""))
    length = 0 if cell.panel.heat else _TICK_LENGTH
    axes.tick_params(length=length, pad=TICK_ROOM - length - 0.5, labelsize=font.size, width=0.6)
    turn = 90 if text.upright else 0
    alignment = "right" if text.upright else "center"
    for axis, ticks, style in (
        (axes.xaxis, x_ticks, {"rotation": turn, "multialignment": alignment}),
        (axes.yaxis, cell.y_ticks, {"verticalalignment": "center"}),
    ):
        axis.set_ticks(
            [place for place, _ in ticks], [name for _, name in ticks], linespacing=LINE_SPACING, **style
        )


def _letter_guides(axes: Axes, cell: Cell, font: Type) -> None:
    """Name each guide beside its line, in the first place that is inside the axes and free."""
    x, y = scales(cell.panel)
    width, height = cell.axes.width, cell.axes.height
    taken: list[Bbox] = []
    for guide in cell.panel.guides:
        length = font.width(guide.label)
        if guide.axis == "x":
            at = x.share(guide.value) * width
            tops = np.arange(height, 0, -font.line - 1)
            corners = [(left, top - font.line) for top in tops for left in (at + 2, at - 2 - length)]
        else:
            at = y.share(guide.value) * height
            rights = np.arange(width, 0, -length - GAP)
            corners = [(right - length, low) for right in rights for low in (at - 1 - font.line, at + 1)]
        for left, bottom in corners:
            box = Bbox.from_bounds(left, bottom, length, font.line)
            is_inside = min(left, bottom) >= 0 and box.x1 <= width + 0.01 and box.y1 <= height + 0.01
            if is_inside and not any(box.overlaps(other) for other in taken):
                taken.append(box)
                _write(axes, guide.label, left, bottom, font, color=MUTED, va="bottom", bbox=_BACKING)
                break


def _letter_heat(axes: Axes, cell: Cell, font: Type) -> None:
    if not (heat := cell.panel.heat):
        return
    shades = darkness(heat)
    for row, column in np.argwhere(np.isfinite(shades)):
        colour = "white" if shades[row, column] > 0.6 else INK
        number = f"{heat.values[row][column]:.0f}"
        axes.text(column, row, number, ha="center", va="center", color=colour, fontsize=font.size)


def letter(axes: Axes, cell: Cell, font: Type) -> None:
    """Write all the text of a panel."""
    text, box = cell.lettering, cell.axes
    first = cell.outer.left - box.left
    last = first + cell.outer.width - font.size

    title_left = min(0, last - font.width(text.title))
    _write(axes, text.title, title_left, box.height + 0.7 * font.size, font, va="bottom")
    half = font.width(text.x_label) / 2
    middle = max(first + half, min(box.width / 2, last - half))
    _write(axes, text.x_label, middle, -TICK_ROOM - text.ticks_height - 1, font, ha="center", va="top")
    ticks_width = max((font.width(name) for _, name in cell.y_ticks), default=0)
    upwards = {"rotation": 90, "ha": "right", "va": "center", "multialignment": "center"}
    _write(axes, cell.y_label, -TICK_ROOM - ticks_width - GAP, box.height / 2, font, **upwards)
    _letter_ticks(axes, cell, font)
    _letter_guides(axes, cell, font)
    _letter_heat(axes, cell, font)
