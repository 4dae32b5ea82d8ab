"""The frames of a replay's video: the view from above, the cameras, and the force or else the reward."""

import textwrap
from collections.abc import Iterator

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.transforms import Affine2D

from pacact_engine.analysis.episodes import Columns
from pacact_engine.analysis.figures.description import Axis, Panel, Series, limit_guides
from pacact_engine.analysis.figures.panels import draw_panel, draw_shape
from pacact_engine.analysis.figures.paths import top_view
from pacact_engine.analysis.figures.printing import STYLE
from pacact_engine.analysis.palette import TRACE_COLOUR
from pacact_engine.core.features import Array
from pacact_engine.spec.drawing import loose_columns
from pacact_engine.spec.tasks import TASKS

SHAPE = (540, 960, 3)
_DPI = 120
_TITLE_CHARACTERS = 100
_CAMERAS_TOP_PX = 85


def _trace(task: str, path: Columns) -> Panel:
    steps = path["step"] + 1
    if "peak_force_n" in path:
        series = Series("", TRACE_COLOUR, steps, path["peak_force_n"])
        return Panel("", Axis("Control step"), Axis("Peak force (N)"), [series], limit_guides([task]))
    return Panel("", Axis("Control step"), Axis("Reward"), [Series("", TRACE_COLOUR, steps, path["reward"])])


class _MovingPath:
    """What changes in the view from above: the path so far, and the loose parts."""

    def __init__(self, axes: Axes, task: str, path: Columns) -> None:
        drawing = TASKS[task].drawing
        self._path = path
        self._places = {part: Affine2D() for part in range(1, drawing.loose_parts + 1)}
        self.artists: list[Artist] = [draw_shape(axes, shape) for shape in drawing.moving]
        for shape, artist in zip(drawing.moving, self.artists, strict=True):
            artist.set_transform(self._places[shape.get("part", 1)] + axes.transData)
        if self.artists:
            # The fixed shapes are drawn again, so that a peg shows through the part that is put over it.
            self.artists += [draw_shape(axes, shape) for shape in drawing.shapes]
        (self._line,) = axes.plot([], [], color=TRACE_COLOUR, marker="o", markersize=4, markevery=[-1])
        self.artists.append(self._line)

    def move_to(self, index: int) -> None:
        path = self._path
        for part, place in self._places.items():
            x_mm, y_mm, _, yaw_rad = loose_columns(part)
            if x_mm in path:
                place.clear().rotate(path[yaw_rad][index]).translate(path[x_mm][index], path[y_mm][index])
        self._line.set_data(path["x_mm"][: index + 1], path["y_mm"][: index + 1])


def frames(task: str, title: str, caption: str, path: Columns, cameras: Array) -> Iterator[Array]:
    """Yield one frame for each control step. `cameras` is (steps, height, width, 3), with the views side by side.

    The trace takes the room of whatever the task lacks: a position, or cameras.
    """
    height, width, _ = SHAPE
    _, cameras_height, cameras_width, _ = cameras.shape
    has_position = "x_mm" in path
    trace_left = 0.58 if has_position else 0.085
    trace_width = 0.97 - trace_left
    cameras_left = int((trace_left + trace_width / 2) * width) - cameras_width // 2
    window = np.s_[
        _CAMERAS_TOP_PX : _CAMERAS_TOP_PX + cameras_height, cameras_left : cameras_left + cameras_width
    ]
    with matplotlib.rc_context(STYLE):
        figure = Canvas(figsize=(width / _DPI, height / _DPI), dpi=_DPI)
        canvas = FigureCanvasAgg(figure)
        figure.text(0.02, 0.945, textwrap.shorten(title, _TITLE_CHARACTERS, placeholder="…"), fontsize=10)
        figure.text(0.02, 0.9, caption)
        trace = figure.add_axes((trace_left, 0.11, trace_width, 0.36 if cameras_width else 0.74))
        draw_panel(trace, _trace(task, path), 60)
        if has_position:
            top = figure.add_axes((0.075, 0.11, 0.42, 0.74))
            draw_panel(top, top_view("", task, []), 70)
        canvas.draw()
        still = canvas.copy_from_bbox(figure.bbox)

        moving = _MovingPath(top, task, path) if has_position else None
        cursor = trace.axvline(1, color="black", linewidth=0.8)
        for index in range(len(cameras)):
            canvas.restore_region(still)
            if moving:
                moving.move_to(index)
                for artist in moving.artists:
                    figure.draw_artist(artist)
            cursor.set_xdata([index + 1])
            figure.draw_artist(cursor)
            frame = np.array(canvas.buffer_rgba())[..., :3].copy()
            frame[window] = cameras[index]
            yield frame
