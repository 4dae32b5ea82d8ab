"""Checking that nothing but the tool's tip touches anything, all along the path."""

from itertools import combinations, product

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from pacact_engine.cells.reach import Posture, Stops
from pacact_engine.cells.robot import Hull
from pacact_engine.core.features import Array
from pacact_engine.robots.chain import tool_frames
from pacact_engine.tasks.cell.layout import MM, Cell
from pacact_engine.tasks.cell.scene import view_scene

_OVERLAP_M = 1e-3
"""A link may overlap something by this much, since a hull is only a rough likeness of it."""
_ROD_OVERLAP_MM = 0.3
_NEIGHBOURS = 2
"""Links this few joints apart are made to pass each other, and their hulls often overlap."""
_CHECKED_STOPS = 20
_PART_SPACING_MM = 3.0
_GREYS = (0.78, 0.55)


def scene_with_arm(cell: Cell, hulls: tuple[Hull, ...]) -> mujoco.MjSpec:
    """Return the scene that the cameras draw, with the arm's hulls in it, each named by its index."""
    scene = view_scene(cell)
    for index, hull in enumerate(hulls):
        body = scene.body(f"link{hull.link}") if hull.link else scene.worldbody
        grey = _GREYS[hull.link % 2]
        scene.add_mesh(name=str(index), uservert=hull.points_m.ravel())
        body.add_geom(
            name=str(index),
            type=mujoco.mjtGeom.mjGEOM_MESH,
            meshname=str(index),
            conaffinity=2,  # MuJoCo measures distances only between meshes that may collide.
            rgba=[grey, grey, grey + 0.04, 1],
        )
    return scene


class Collisions:
    """Tests postures of one arm in one cell."""

    def __init__(self, cell: Cell, hulls: tuple[Hull, ...], stops: Stops, part_name: str) -> None:
        self._cell, self._hulls, self._stops, self._part_name = cell, hulls, stops, part_name
        self._model = scene_with_arm(cell, hulls).compile()
        self._data = mujoco.MjData(self._model)
        self._faces = [ConvexHull(hull.points_m).equations for hull in hulls]
        points_mm = cell.surface.points_mm
        _, kept = np.unique(np.floor(points_mm / _PART_SPACING_MM) @ [1, 1e4, 1e8], return_index=True)
        self._part_m = cell.layout.centre_m + MM * points_mm[kept]
        # A part that lies above the base stands on a fixture, of which the cell says nothing.
        self._floor_m = min(0.0, cell.layout.centre_m[2] + MM * cell.layout.table_mm)

    def of_rod(self) -> str | None:
        """Say where the tool's rod runs into the part, if it does. That is the same in every posture."""
        layout, poses = self._cell.layout, self._stops.poses
        radius_mm = layout.file.tool.tip_radius_mm
        heights_mm = np.arange(2 * radius_mm, layout.file.tool.length_mm, max(radius_mm, 1))
        tips_mm = (poses[..., :3] - layout.centre_m) / MM - self._stops.shifts_mm
        rods_mm = tips_mm[..., None, :] + heights_mm[:, None] * tool_frames(poses[..., 3:])[..., None, :, 2]
        bound_mm = radius_mm - _ROD_OVERLAP_MM
        hits = np.isfinite(self._cell.surface.tree.query(rods_mm, distance_upper_bound=bound_mm)[0])
        if not hits.any():
            return None
        placement, stop, height = np.argwhere(hits.swapaxes(0, 1))[0]
        return (
            f"The tool collides with {self._part_name}, {heights_mm[height]:.0f} mm above its tip, "
            f"at {self._stops.describe(stop, placement)}"
        )

    def _with_surroundings(self, motions: Array, shift_m: Array) -> str | None:
        for hull, faces in zip(self._hulls, self._faces, strict=True):
            motion = motions[hull.link - 1] if hull.link else np.eye(4)
            turn, offset_m = motion[:3, :3], motion[:3, 3]
            points_m = hull.points_m @ turn.T + offset_m
            if hull.link > 1 and points_m[:, 2].min() < self._floor_m - _OVERLAP_M:
                return f"{hull.body} collides with the table"
            part_m = self._part_m + shift_m
            near_m = part_m[((part_m > points_m.min(axis=0)) & (part_m < points_m.max(axis=0))).all(axis=1)]
            depths_m = -(((near_m - offset_m) @ turn) @ faces[:, :3].T + faces[:, 3]).max(axis=1)
            if (depths_m > _OVERLAP_M).any():
                return f"{hull.body} collides with {self._part_name}"
        return None

    def _with_itself(self, joints: Array) -> str | None:
        self._data.qpos = joints
        mujoco.mj_kinematics(self._model, self._data)
        shapes = [(hull.body, hull.link, str(index)) for index, hull in enumerate(self._hulls)]
        shapes.append(("the tool", len(joints), "probe"))
        for (name, link, geom), (other_name, other_link, other_geom) in combinations(shapes, 2):
            if abs(link - other_link) > _NEIGHBOURS:
                pair = self._model.geom(geom).id, self._model.geom(other_geom).id
                if mujoco.mj_geomDistance(self._model, self._data, *pair, 0.0, None) < -_OVERLAP_M:
                    return f"{name} collides with {other_name}"
        return None

    def of_arm(self, posture: Posture) -> str | None:
        """Say where a link runs into the part, the table or another link, if one does."""
        stops = np.unique(np.linspace(0, len(posture.joints) - 1, _CHECKED_STOPS).round().astype(int))
        for (placement, shift_mm), stop in product(enumerate(self._stops.shifts_mm), stops):
            joints = posture.joints[stop, placement]
            motions = posture.chain.link_motions(joints[None])[0]
            if collision := self._with_surroundings(motions, MM * shift_mm) or self._with_itself(joints):
                return f"The arm's {collision} at {self._stops.describe(stop, placement)}"
        return None
