"""The frames of a replay's video: the view from above, the cameras and the force."""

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
from pacact_engine.analysis.palette import METHOD_COLOURS
from pacact_engine.core.features import Array
from pacact_engine.spec.tasks import TASKS

SHAPE = (540, 960, 3)
_DPI = 120
_COLOUR = METHOD_COLOURS["pac-act"]


def frames(task: str, title: str, path: Columns, cameras: Array) -> Iterator[Array]:
    """One for each control step. `cameras` is (steps, height, width, 3), with the views side by side."""
    height, width, _ = SHAPE
    steps = path["step"] + 1
    with matplotlib.rc_context(STYLE):
        canvas = FigureCanvasAgg(Canvas(figsize=(width / _DPI, height / _DPI), dpi=_DPI))
        top = canvas.figure.add_axes((0.075, 0.11, 0.42, 0.8))
        trace = canvas.figure.add_axes((0.58, 0.11, 0.39, 0.36))
        draw_panel(top, top_view(title, task, []), 70)
        force = Series("", _COLOUR, steps, path["peak_force_n"])
        limit = limit_guides([task])
        draw_panel(trace, Panel("", Axis("Control step"), Axis("Peak force (N)"), [force], limit), 60)
        canvas.draw()
        still, place = canvas.copy_from_bbox(canvas.figure.bbox), Affine2D()
        moving: list[Artist] = [draw_shape(top, shape) for shape in TASKS[task].drawing.moving]
        for shape in moving:
            shape.set_transform(place + top.transData)
        moving += [draw_shape(top, shape) for shape in TASKS[task].drawing.shapes if moving]
        (line,) = top.plot([], [], color=_COLOUR, marker="o", markersize=4, markevery=[-1])
        cursor = trace.axvline(1, color="black", linewidth=0.8)
        left = int(0.775 * width) - cameras.shape[2] // 2
        for index, step in enumerate(steps):
            if "loose_x_mm" in path:
                place.clear().rotate(path["loose_yaw_rad"][index])
                place.translate(path["loose_x_mm"][index], path["loose_y_mm"][index])
            line.set_data(path["x_mm"][:step], path["y_mm"][:step])
            cursor.set_xdata([step])
            canvas.restore_region(still)
            for artist in (*moving, line, cursor):
                canvas.figure.draw_artist(artist)
            frame = np.array(canvas.buffer_rgba())[..., :3].copy()
            frame[60 : 60 + cameras.shape[1], left : left + cameras.shape[2]] = cameras[index]
            yield frame
