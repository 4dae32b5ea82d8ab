"""A cell's part and the path on it, checked against each other. Lengths are in mm from the part's centre."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from pacact_engine.cells.folder import CellFolder
from pacact_engine.cells.meshes import cover_surface, read_mesh
from pacact_engine.cells.path_file import WrittenPath, read_path
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.spec.cell_file import CELL_FILE, MM_PER_UNIT, CellFile
from pacact_engine.tasks.cell.layout import MM
from pacact_engine.tasks.cell.route import STRIDE_MM, Route
from pacact_engine.tasks.cell.surface import Surface, dot, unit

MAX_FACES = 200_000
SIZE_MM = (10.0, 2000.0)
LENGTH_MM = (20.0, 500.0)
MAX_TILT_DEG = 60.0
MAX_GAP_MM = 0.5
"""Between a point of the path and the mesh."""
MAX_SAG_MM = 1.0
"""Between the straight line from one point to the next and the mesh."""
CONTACT_MM = 0.2
_RUN_UP_MM = 3.0
_NORMAL_RADIUS_MM = 0.6
_SMOOTHING_MM = 1.5


@dataclass(frozen=True, eq=False)
class PlacedPart:
    """The part as it lies in the cell."""

    name: str
    centre_m: Array
    vertices_mm: Array
    faces: Array
    surface: Surface
    route: Route
    written: WrittenPath
    written_along_mm: Array
    """How far along the path each written point lies."""

    def place(self, along_mm: float) -> str:
        """Name the point of the path's file that is nearest to a place on the route."""
        return self.written.place(int(np.abs(self.written_along_mm - along_mm).argmin()))


def _check_size(name: str, size: float, units: str) -> None:
    if SIZE_MM[0] <= size * MM_PER_UNIT[units] <= SIZE_MM[1]:
        return
    usual = [other for other in ("mm", "m", "in") if SIZE_MM[0] <= size * MM_PER_UNIT[other] <= SIZE_MM[1]]
    hint = f" With units: {usual[0]}, it would be {size * MM_PER_UNIT[usual[0]]:,.4g} mm." if usual else ""
    raise PacactError(
        f"{name} is {size * MM_PER_UNIT[units]:,.6g} mm across, and a part must be from {SIZE_MM[0]:g} to "
        f"{SIZE_MM[1]:,g} mm. Is it in {units}, as {CELL_FILE} says under part.units?{hint}"
    )


def _outward_faces(vertices: Array, faces: Array) -> Array:
    """Turn a mesh that is inside out. Seen from far below, a sheet that faces up also encloses a positive volume."""
    first, second, third = (vertices + np.array([0, 0, 10 * SIZE_MM[1]]))[faces].swapaxes(0, 1)
    return faces if dot(first, np.cross(second, third)).sum() > 0 else faces[:, ::-1]


def _arc_lengths(points: Array) -> Array:
    return np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())


def _onto(surface: Surface, points_mm: Array) -> tuple[Array, Array]:
    """Return the nearest points of the surface, and how far off they are."""
    planes = surface.nearest(points_mm)
    nearest_mm = points_mm - planes.heights_mm(points_mm)[:, None] * planes.normals
    # Under the part, a face's plane can pass close to a point that the face itself is far from.
    beyond_mm = surface.tree.query(points_mm)[0] - surface.spacings_mm.min()
    return nearest_mm, np.maximum(np.linalg.norm(points_mm - nearest_mm, axis=1), beyond_mm)


def _local_normals(surface: Surface, points_mm: Array) -> Array:
    """On an edge, this lies between the normals of its two faces."""
    around = surface.tree.query_ball_point(points_mm, _NORMAL_RADIUS_MM)
    _, nearest = surface.tree.query(points_mm)
    return unit(
        np.array(
            [surface.normals[[row, *rows]].mean(axis=0) for row, rows in zip(nearest, around, strict=True)]
        )
    )


def _resting_centres(surface: Surface, points_mm: Array, radius_mm: float) -> tuple[Array, Array, Array]:
    """Rest the round tip on each point. Return its centres, the normals, and by how much it misses each point."""
    normals = _local_normals(surface, points_mm)
    centres_mm = points_mm + radius_mm * normals
    for _ in range(4):
        planes = surface.nearest(centres_mm)
        centres_mm += (radius_mm - planes.heights_mm(centres_mm))[:, None] * planes.normals
    sunk_mm = radius_mm - surface.nearest(centres_mm).heights_mm(centres_mm)
    lifted_mm = np.linalg.norm(centres_mm - points_mm, axis=1) - radius_mm
    return centres_mm, normals, np.maximum(sunk_mm, lifted_mm)


def _run_on(surface: Surface, end_mm: Array, before_mm: Array, radius_mm: float) -> Array:
    """Return the points that carry the path straight on past an end, as far as the surface goes on smoothly."""
    distances_mm = STRIDE_MM * np.arange(round(_RUN_UP_MM / STRIDE_MM) + 3)[:, None]
    points_mm, gaps_mm = _onto(surface, end_mm + distances_mm * unit(end_mm - before_mm))
    _, normals, misses_mm = _resting_centres(surface, points_mm, radius_mm)
    is_smooth = (
        (gaps_mm < MAX_SAG_MM) & (misses_mm < CONTACT_MM) & (normals @ normals[0] > np.cos(np.radians(20)))
    )
    # It stops a little short of whatever ends it.
    return points_mm[1 : max(1, np.logical_and.accumulate(is_smooth).sum() - 2)]


def _check_on_surface(
    part: str, written: WrittenPath, positions: Array, gaps_mm: Array, limit_mm: float
) -> None:
    off = np.flatnonzero(gaps_mm > limit_mm)
    if not len(off):
        return
    if limit_mm == MAX_SAG_MM:
        remedy = "Add points there, so that the path follows the surface"
    elif len(off) > len(gaps_mm) / 2:
        remedy = (
            "So are most points: the path must be in the mesh's own frame and units, and on its upper side"
        )
    else:
        remedy = "Move it onto the surface"
    worst = off[0] if limit_mm == MAX_GAP_MM else gaps_mm.argmax()
    raise PacactError(
        f"{written.place(positions[worst])} is {gaps_mm[worst]:,.1f} mm off the surface of {part}, "
        f"and the limit is {limit_mm:g} mm. {remedy}"
    )


def _route(surface: Surface, path_mm: Array, along_mm: Array, radius_mm: float) -> tuple[Route, Array]:
    """Return the route over evenly spaced points of the surface, and by how much the tip misses each point."""
    run_up = _run_on(surface, path_mm[0], path_mm[2], radius_mm)[::-1]
    run_out = _run_on(surface, path_mm[-1], path_mm[-3], radius_mm)
    centres_mm, normals, misses_mm = _resting_centres(
        surface, np.vstack([run_up, path_mm, run_out]), radius_mm
    )
    normals = unit(gaussian_filter1d(normals, _SMOOTHING_MM / STRIDE_MM, axis=0, mode="nearest"))
    before_mm = STRIDE_MM * np.arange(-len(run_up), 0)
    after_mm = along_mm[-1] + STRIDE_MM * np.arange(1, len(run_out) + 1)
    route_along_mm = np.concatenate([before_mm, along_mm, after_mm])
    route = Route(centres_mm - radius_mm * normals, normals, route_along_mm, float(along_mm[-1]), radius_mm)
    return route, misses_mm


def _check_traceable(part: PlacedPart, misses_mm: Array) -> None:
    route = part.route
    tilts_deg = np.degrees(np.arccos(np.minimum(route.normals[:, 2], 1)))
    if tilts_deg.max() > MAX_TILT_DEG:
        raise PacactError(
            f"At {part.place(route.along_mm[tilts_deg.argmax()])} the surface is {tilts_deg.max():.0f} degrees from "
            f"level, and the limit is {MAX_TILT_DEG:g}. Turn the part with part.rotation_deg"
        )
    if misses_mm.max() > CONTACT_MM:
        raise PacactError(
            f"At {part.place(route.along_mm[misses_mm.argmax()])} the tool's tip collides with the sides of "
            f"{part.name} before it reaches the path. Lower tool.tip_radius_mm, which is {route.tip_radius_mm:g}"
        )


def read_part(folder: CellFolder, file: CellFile) -> PlacedPart:
    """Read the mesh and the path, and refuse a path that the tip cannot follow on that mesh."""
    path = folder.find(file.part.mesh, "part.mesh")
    mesh, written, name = read_mesh(folder, path), read_path(folder, file), str(path)
    if len(mesh.faces) > MAX_FACES:
        raise PacactError(
            f"{name} has {len(mesh.faces):,} triangles, and the limit is {MAX_FACES:,}. Simplify it"
        )
    _check_size(name, float(mesh.extents.max()), file.part.units)
    if not mesh.is_winding_consistent:
        raise PacactError(f"{name} has triangles that face inwards among those that face outwards. Repair it")

    turn = Rotation.from_euler("xyz", file.part.rotation_deg, degrees=True)
    vertices_mm, points_mm = (
        MM_PER_UNIT[file.part.units] * turn.apply(np.array(points))
        for points in (mesh.vertices, written.points)
    )
    low_mm, high_mm = vertices_mm.min(axis=0), vertices_mm.max(axis=0)
    centre_mm = np.append((low_mm + high_mm)[:2] / 2, high_mm[2])
    vertices_mm, points_mm = vertices_mm - centre_mm, points_mm - centre_mm
    faces = _outward_faces(vertices_mm, np.array(mesh.faces))

    written_along_mm, indices = _arc_lengths(points_mm), np.arange(len(points_mm))
    length_mm = written_along_mm[-1]
    if not LENGTH_MM[0] <= length_mm <= LENGTH_MM[1]:
        raise PacactError(
            f"{written.name} is {length_mm:,.6g} mm long, and a path must be from {LENGTH_MM[0]:g} to "
            f"{LENGTH_MM[1]:g} mm. It is read in the mesh's units, which part.units says are {file.part.units}. "
            "Is the path in other units than the mesh?"
        )
    along_mm = np.linspace(0, length_mm, round(length_mm / STRIDE_MM) + 1)
    straight_mm = np.column_stack([np.interp(along_mm, written_along_mm, column) for column in points_mm.T])
    surface = cover_surface(vertices_mm[faces], straight_mm, file.tool.tip_radius_mm)
    _check_on_surface(name, written, indices, _onto(surface, points_mm)[1], MAX_GAP_MM)
    path_mm, sags_mm = _onto(surface, straight_mm)
    _check_on_surface(name, written, np.interp(along_mm, written_along_mm, indices), sags_mm, MAX_SAG_MM)

    route, misses_mm = _route(surface, path_mm, along_mm, file.tool.tip_radius_mm)
    centre_m = file.part.position_m + MM * centre_mm
    part = PlacedPart(name, centre_m, vertices_mm, faces, surface, route, written, written_along_mm)
    _check_traceable(part, misses_mm)
    return part
