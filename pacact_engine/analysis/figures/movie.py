"""The frames of a replay's video: the view from above, the cameras, and the force or else the reward."""

from collections.abc import Iterator

import matplotlib
import numpy as np
from matplotlib.artist import Artist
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
from pacact_engine.spec.tasks import TASKS

SHAPE = (540, 960, 3)
_DPI = 120
_CAMERAS_TOP_PX = 60


def _trace(task: str, path: Columns) -> Panel:
    column, label = ("peak_force_n", "Peak force (N)") if "peak_force_n" in path else ("reward", "Reward")
    series = Series("", TRACE_COLOUR, path["step"] + 1, path[column])
    return Panel("", Axis("Control step"), Axis(label), [series], limit_guides([task]))


def frames(task: str, title: str, path: Columns, cameras: Array) -> Iterator[Array]:
    """Yield one frame for each control step. `cameras` is (steps, height, width, 3), with the views side by side."""
    height, width, _ = SHAPE
    drawing = TASKS[task].drawing
    with matplotlib.rc_context(STYLE):
        canvas = FigureCanvasAgg(Canvas(figsize=(width / _DPI, height / _DPI), dpi=_DPI))
        top = canvas.figure.add_axes((0.075, 0.11, 0.42, 0.8))
        trace = canvas.figure.add_axes((0.58, 0.11, 0.39, 0.36))
        draw_panel(top, top_view(title, task, []), 70)
        draw_panel(trace, _trace(task, path), 60)
        canvas.draw()
        still = canvas.copy_from_bbox(canvas.figure.bbox)

        place = Affine2D()
        moving: list[Artist] = [draw_shape(top, shape) for shape in drawing.moving]
        for shape in moving:
            shape.set_transform(place + top.transData)
        if moving:
            # The fixed shapes are drawn again, so that a peg shows through the part that is put over it.
            moving += [draw_shape(top, shape) for shape in drawing.shapes]
        (line,) = top.plot([], [], color=TRACE_COLOUR, marker="o", markersize=4, markevery=[-1])
        cursor = trace.axvline(1, color="black", linewidth=0.8)
        if "x_mm" in path:
            moving.append(line)

        left = int(0.775 * width) - cameras.shape[2] // 2
        window = np.s_[_CAMERAS_TOP_PX : _CAMERAS_TOP_PX + cameras.shape[1], left : left + cameras.shape[2]]
        for index, step in enumerate(path["step"] + 1):
            if "loose_x_mm" in path:
                place.clear().rotate(path["loose_yaw_rad"][index])
                place.translate(path["loose_x_mm"][index], path["loose_y_mm"][index])
            if "x_mm" in path:
                line.set_data(path["x_mm"][:step], path["y_mm"][:step])
            cursor.set_xdata([step])
            canvas.restore_region(still)
            for artist in (*moving, cursor):
                canvas.figure.draw_artist(artist)
            frame = np.array(canvas.buffer_rgba())[..., :3].copy()
            frame[window] = cameras[index]
            yield frame
