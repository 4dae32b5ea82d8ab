"""A part's surface as the tool's round tip meets it.

MuJoCo collides a mesh as its convex hull, which would fill every groove. A sphere touches any shape as it would
touch the tangent plane at the nearest point. So the simulator holds planes, which are moved there as the tip moves.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from pacact_engine.core.features import Array

_CORNER_COSINE = np.cos(np.radians(30))
_ABOVE_MM = 0.1
_OUT_OF_THE_WAY_MM = 1000.0


def dot(first: Array, second: Array) -> Array:
    """Return the dot products along the last axis."""
    return np.einsum("...i,...i->...", first, second)


def unit(vectors: Array) -> Array:
    """Return the vectors scaled to a length of 1."""
    return vectors / np.maximum(np.sqrt(dot(vectors, vectors)), 1e-12)[..., None]


class Planes(NamedTuple):
    """A point of each plane, and its normal, which points out of the part."""

    points_mm: Array
    normals: Array

    def heights_mm(self, points_mm: Array) -> Array:
        """Return how far each point lies above its own plane."""
        return dot(points_mm - self.points_mm, self.normals)


@dataclass(frozen=True, eq=False)
class Surface:
    """Points that cover a mesh's faces and edges, each with its face's normal. Lengths are in mm."""

    points_mm: Array
    normals: Array
    spacings_mm: Array
    """How far apart the points lie around each one. They are closest near the path."""

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points_mm, leafsize=32, balanced_tree=False)

    def nearest(self, centres_mm: Array) -> Planes:
        """Return the tangent planes nearest to (..., 3) points: a face's own, or the one that rounds an edge."""
        _, rows = self.tree.query(centres_mm)
        points, normals, spacings = self.points_mm[rows], self.normals[rows], self.spacings_mm[rows]
        offsets = centres_mm - points
        heights = dot(offsets, normals)
        is_past_edge = (dot(offsets, offsets) - heights**2 > spacings**2) & (heights > -spacings)
        return Planes(points, np.where(is_past_edge[..., None], unit(offsets), normals))

    def contacts(self, centres_mm: Array, radius_mm: float) -> Planes:
        """Return (..., 2, 3) planes for spheres: the nearest, and the other side of an inner corner, if any."""
        first = self.nearest(centres_mm)
        is_near = first.heights_mm(centres_mm) < 2 * radius_mm
        second = Planes(first.points_mm - _OUT_OF_THE_WAY_MM * first.normals, first.normals.copy())
        # Seen from a little further off the first plane, a wall beside the sphere is the nearer surface.
        wall = self.nearest((centres_mm + 0.7 * radius_mm * first.normals)[is_near])
        floor = Planes(first.points_mm[is_near], first.normals[is_near])
        is_corner = is_near.copy()
        is_wall = (dot(wall.normals, floor.normals) < _CORNER_COSINE) & (
            floor.heights_mm(wall.points_mm) > _ABOVE_MM
        )
        is_corner[is_near] = is_wall
        second.points_mm[is_corner] = wall.points_mm[is_wall]
        second.normals[is_corner] = wall.normals[is_wall]
        return Planes(*(np.stack(pair, axis=-2) for pair in zip(first, second, strict=True)))
