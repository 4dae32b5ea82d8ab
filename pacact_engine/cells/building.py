"""From a cell's folder to the cell that is simulated, and to the facts that its jobs carry."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull

from pacact_engine.cells import compliance
from pacact_engine.cells.collisions import Collisions
from pacact_engine.cells.folder import CellFolder
from pacact_engine.cells.part import PlacedPart, read_part
from pacact_engine.cells.reach import Posture, postures, stops_along
from pacact_engine.cells.robot import Hull, Robot, read_robot, vector
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.spec.cell_facts import CellFacts
from pacact_engine.spec.cell_file import CellFile
from pacact_engine.spec.drawing import Drawing, Shape
from pacact_engine.spec.task_info import ForceLimits
from pacact_engine.tasks.cell import REGIONS, TOLERANCE_MM
from pacact_engine.tasks.cell.layout import MM, Cell, Compliance, Layout

_START_HEIGHT_MM = 30.0
_START_CLEARANCE_MM = 10.0
_HOVER_MM = 3.0
_HOVER_RADIUS_MM = 6.0
_WORKSPACE_MM = 70.0
"""How far beside and above the path the tip may be commanded."""
_SPARE_TILT = 0.3
_DRAWN_POINTS = 80
_VIEW_MARGIN_MM = 16.0


@dataclass(frozen=True, eq=False)
class BuiltCell:
    """A cell, with what only its import needs."""

    cell: Cell
    hulls: tuple[Hull, ...]
    part: PlacedPart


def _highest_mm(part: PlacedPart, radius_mm: float, slope: Array) -> float:
    """Return how far the part rises around the start of the route, over the plane with the normal `slope`."""
    offsets_mm = part.surface.points_mm - part.route.points_mm[0]
    heights_mm = offsets_mm @ slope
    is_around = np.square(offsets_mm).sum(axis=1) - heights_mm**2 < radius_mm**2
    return float(heights_mm[is_around].max(initial=0))


def _start_and_hover_mm(part: PlacedPart, file: CellFile) -> tuple[Array, Array]:
    """The tip starts above the path's start, and clear of the part wherever that lies."""
    landing_mm, normal, up = part.route.points_mm[0], part.route.normals[0], np.array([0, 0, 1.0])
    around_mm = np.sqrt(2) * file.part.range_mm + _HOVER_RADIUS_MM
    hover_mm = landing_mm + (_HOVER_MM + _highest_mm(part, _HOVER_RADIUS_MM, normal)) * normal
    height_mm = max(_START_HEIGHT_MM, _highest_mm(part, around_mm, up) + _START_CLEARANCE_MM)
    return landing_mm + height_mm * up, hover_mm


def _with_layout(cell: Cell, **changes: object) -> Cell:
    return replace(cell, layout=cell.layout.model_copy(update=changes))


def _draft(file: CellFile, robot: Robot, part: PlacedPart) -> Cell:
    """Return the cell, with the arm at zero and its servos not yet set."""
    start_mm, hover_mm = _start_and_hover_mm(part, file)
    layout = Layout(
        file=file,
        arm=robot.chain,
        links=robot.links,
        rest_rad=(0.0,) * len(robot.links),
        compliance=Compliance(armatures_kg_m2=(1.0,) * len(robot.links)),
        centre_m=vector(part.centre_m),
        table_mm=float(part.vertices_mm[:, 2].min()),
        start_mm=vector(start_mm),
        hover_mm=vector(hover_mm),
        length_mm=part.route.length_mm,
    )
    return Cell(layout, part.vertices_mm, part.faces, part.surface, part.route)


def _clear_posture(cell: Cell, robot: Robot, part: PlacedPart) -> Posture:
    layout = cell.layout
    stops = stops_along(part, np.array(layout.start_mm), np.array(layout.hover_mm), layout.file.part.range_mm)
    candidates = postures(robot.chain, stops)
    collisions = Collisions(cell, robot.hulls, stops, part.name)
    if problem := collisions.of_rod():
        raise PacactError(f"{problem}. Move the path away from the wall, or lower tool.tip_radius_mm")
    problems = []
    for posture in candidates:
        problems.append(collisions.of_arm(posture))
        if not problems[-1]:
            return posture
    raise PacactError(
        f"{problems[0]}, and no other posture is clear. Change part.position_m, part.rotation_deg or tool.length_mm"
    )


def build_cell(folder: CellFolder) -> BuiltCell:
    """Read and check a cell's files. A refusal names the file, the place in it, and the cause."""
    file = folder.cell_file()
    part, robot = read_part(folder, file), read_robot(folder, file)
    cell = _draft(file, robot, part)
    posture = _clear_posture(cell, robot, part)
    cell = _with_layout(cell, arm=posture.chain, rest_rad=tuple(posture.joints[0, 0].round(9).tolist()))
    cell = _with_layout(cell, compliance=compliance.servos(cell, posture.joints[:, 0]))
    cell = _with_layout(cell, compliance=compliance.with_contact(cell))
    return BuiltCell(cell, robot.hulls, part)


def _thinned(points_mm: Array) -> list[list[float]]:
    kept = np.unique(np.linspace(0, len(points_mm) - 1, _DRAWN_POINTS).round().astype(int))
    return points_mm[kept, :2].round(1).tolist()


def _drawing(cell: Cell) -> Drawing:
    """The part's convex outline from above, and a square view around the path."""
    route = cell.route
    corners = ConvexHull(cell.vertices_mm[:, :2]).vertices
    regions_mm = route.at(route.points_mm, np.linspace(0, route.length_mm, REGIONS)).round(2).tolist()
    shapes: tuple[Shape, ...] = (
        {"role": "disc", "points": _thinned(cell.vertices_mm[[*corners, corners[0]]])},
        {"role": "reference", "points": _thinned(route.path_mm)},
        *({"role": "region", "x": x, "y": y, "radius": TOLERANCE_MM} for x, y, _ in regions_mm),
    )
    low_mm, high_mm = route.path_mm[:, :2].min(axis=0), route.path_mm[:, :2].max(axis=0)
    half_mm = round((high_mm - low_mm).max() / 2 + _VIEW_MARGIN_MM)
    x_mm, y_mm = ((low_mm + high_mm) / 2).round().tolist()
    return Drawing(shapes, (x_mm - half_mm, x_mm + half_mm), (y_mm - half_mm, y_mm + half_mm))


def facts_of(cell: Cell, digest: str) -> CellFacts:
    """Return what planning and the figures need of a cell whose stored files have this digest."""
    layout, route, force_n = cell.layout, cell.route, cell.layout.file.force_n
    points_mm = np.vstack([route.points_mm, layout.start_mm])
    low_mm, high_mm = points_mm.min(axis=0) - _WORKSPACE_MM, points_mm.max(axis=0) + _WORKSPACE_MM
    low_mm[2] = route.points_mm[:, 2].min() - 15
    tilt = min(np.abs(route.normals[:, :2]).max() + _SPARE_TILT, 0.95)
    low = np.append(layout.centre_m + MM * low_mm, [-tilt, -tilt])
    high = np.append(layout.centre_m + MM * high_mm, [tilt, tilt])
    return CellFacts(
        digest=digest,
        arm=layout.arm,
        action_limits=(low.round(4).tolist(), high.round(4).tolist()),
        force_limits=ForceLimits(contact_n=force_n.min, high_n=force_n.max / 2, max_n=force_n.max),
        range_mm=layout.file.part.range_mm,
        drawing=_drawing(cell),
    )
