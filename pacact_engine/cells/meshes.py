"""Reading meshes, and covering a part's with points."""

import io
from pathlib import PurePosixPath

import numpy as np
import trimesh
from scipy.spatial import KDTree

from pacact_engine.cells.folder import MAX_MESH_MB, CellFolder
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.tasks.cell.surface import Surface, dot, unit

_FINE_MM = 0.2
_BAND_MM = 4.0
"""Within this of the path, and the tip's radius, the surface gets the fine spacing."""
_SMALL_FACE_MM = 4.0
_LEAST_COARSE_MM = 0.6
_COARSE_POINTS = 200_000
_UNDERSIDE_Z = -0.3


def read_mesh(folder: CellFolder, path: PurePosixPath) -> trimesh.Trimesh:
    """Read an STL or OBJ file. Nothing that it names, such as a material, is opened."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("stl", "obj"):
        raise PacactError(f"{path} must be an STL or OBJ file. Convert it, and name the new file")
    content = io.BytesIO(folder.read(path, MAX_MESH_MB))
    try:
        loaded = trimesh.load_mesh(content, file_type=kind, skip_materials=True, process=False)
        vertices, faces = np.array(loaded.vertices), np.array(loaded.faces)
        triangles = vertices[faces]
    except Exception as error:  # Its parsers raise whatever a damaged file leads them to.
        raise PacactError(f"{path} cannot be read as {kind.upper()}; it may be cut off ({error})") from None
    if not len(triangles) or triangles.shape[1:] != (3, 3):
        raise PacactError(f"{path} holds no triangles; it may be cut off")
    if not np.isfinite(triangles).all():
        raise PacactError(f"{path} has a vertex that is not a finite number")
    return trimesh.Trimesh(vertices, faces)


def _longest_edge_first(triangles: Array) -> tuple[Array, Array]:
    """Turn each triangle's corners so that its longest edge runs from the first to the second. Return its length."""
    lengths = np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=-1)
    order = (lengths.argmax(axis=1)[:, None] + np.arange(3)) % 3
    return np.take_along_axis(triangles, order[..., None], axis=1), lengths.max(axis=1)


def _split_by_path(triangles: Array, path: KDTree, band_mm: float) -> tuple[Array, Array]:
    """Halve the triangles near the path until they are small. Return those, and all the others."""
    near, far = [], []
    while len(triangles):
        triangles, lengths = _longest_edge_first(triangles)
        is_near = path.query(triangles.mean(axis=1))[0] < band_mm + 2 / 3 * lengths
        is_small = lengths <= _SMALL_FACE_MM
        far.append(triangles[~is_near])
        near.append(triangles[is_near & is_small])
        first, second, third = triangles[is_near & ~is_small].swapaxes(0, 1)
        middle = (first + second) / 2
        triangles = np.vstack([np.stack([first, middle, third], 1), np.stack([middle, second, third], 1)])
    return np.vstack(near), np.vstack(far)


def _spread(lengths: Array, spacing: float) -> tuple[Array, Array]:
    """Spread points evenly over segments, ends included. Return each one's segment, and its share of the way."""
    gaps = np.maximum(np.ceil(lengths / spacing).astype(int), 1)
    owners = np.repeat(np.arange(len(lengths)), gaps + 1)
    firsts = np.cumsum(gaps + 1) - (gaps + 1)
    return owners, ((np.arange(len(owners)) - firsts[owners]) / gaps[owners])[:, None]


def _cover(triangles: Array, spacing_mm: float) -> Array:
    """Return rows of a point, its face's normal and the spacing. The points lie in lines along the longest edge."""
    triangles, lengths = _longest_edge_first(triangles)
    first, second, third = triangles.swapaxes(0, 1)
    normals = unit(np.cross(second - first, third - first))
    # With a line for each step along the longer slanting edge, the edges are covered as finely as the inside.
    slants = np.maximum(np.linalg.norm(third - first, axis=1), np.linalg.norm(third - second, axis=1))
    faces, up = _spread(slants, spacing_mm)
    starts, ends = (corner[faces] + up * (third - corner)[faces] for corner in (first, second))
    heights = np.linalg.norm(np.cross(second - first, third - first), axis=1) / lengths
    # A sliver's lines lie far closer than the spacing, so most of them give only their ends.
    rank = np.floor(up[:, 0] * heights[faces] / (spacing_mm / 2))
    is_whole = (up[:, 0] == 0) | (rank != np.roll(rank, 1))
    lines, across = _spread(np.where(is_whole, np.linalg.norm(ends - starts, axis=1), 0), spacing_mm)
    points = starts[lines] + across * (ends - starts)[lines]
    normals = normals[faces[lines]]
    # Faces that meet, and small ones, give the same points many times.
    keys = np.hstack([np.floor(points / (spacing_mm / 2)), np.round(4 * normals)]).astype(np.int32)
    _, kept = np.unique(keys.view(f"V{keys.itemsize * 6}"), return_index=True)
    return np.column_stack([points[kept], normals[kept], np.full(len(kept), spacing_mm)])


def cover_surface(triangles_mm: Array, path_mm: Array, tip_radius_mm: float) -> Surface:
    """Cover a part's (faces, 3, 3) triangles with points, finely along a path.

    The tool comes from above, so undersides are left out. A tip that is pushed into a thin sheet then stays on top.
    """
    crossed = np.cross(triangles_mm[:, 1] - triangles_mm[:, 0], triangles_mm[:, 2] - triangles_mm[:, 0])
    areas = np.sqrt(dot(crossed, crossed)) / 2
    is_kept = (areas > 1e-9) & (unit(crossed)[:, 2] > _UNDERSIDE_Z)
    near, far = _split_by_path(triangles_mm[is_kept], KDTree(path_mm), _BAND_MM + tip_radius_mm)
    coarse_mm = max(_LEAST_COARSE_MM, float(np.sqrt(areas[is_kept].sum() / _COARSE_POINTS)))
    rows = np.vstack([_cover(near, _FINE_MM), _cover(far, coarse_mm)])
    return Surface(rows[:, :3], rows[:, 3:6], rows[:, 6])
