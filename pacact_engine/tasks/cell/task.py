"""A cell's simulator: resets, inverse kinematics, contact with the part, and the signals."""

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.robots.chain import tool_frames
from pacact_engine.spec.settings import Demos
from pacact_engine.tasks.arm_task import ArmTask
from pacact_engine.tasks.base import Demonstrator, Setup, Step
from pacact_engine.tasks.cell import REGIONS, script
from pacact_engine.tasks.cell.layout import MM, read_cell
from pacact_engine.tasks.cell.scene import physics_scene, view_scene
from pacact_engine.tasks.cell.surface import dot, unit
from pacact_engine.tasks.cell.tracing import Tracing
from pacact_engine.tasks.metal_touch.paths import frechet

START_SPREAD_MM = 2.0
_FREE_SPACE_WEIGHT = 0.5
"""Of progress. The demonstrator is twice as fast there, so progress cancels the time penalty all along its way."""
_RETREAT_MM_PER_STEP = 1.0
_PLANE_UPDATES = 2
"""How often in a control step the contact planes are moved."""
_MAX_LOOKAHEAD_MM = 6.0
_UP = np.array([0.0, 0.0, 1.0])


class CellTask(ArmTask):
    """Actions are poses of the tool, as `Chain` defines them. The rules work in mm from the part's centre."""

    action_names = ("tip_x", "tip_y", "tip_z", "axis_x", "axis_y")

    def __init__(self, setup: Setup) -> None:
        if not (setup.info.folder and setup.info.action_limits):
            raise PacactError("The task cell needs a cell. Import one, and give its id as `cell`.")
        self.cell = cell = read_cell(setup.info.folder)
        has_images = setup.recipe.scene.observe == "images"
        super().__init__(setup, physics_scene(cell), view_scene(cell).compile() if has_images else None)
        self._layout, self._route, self._chain = cell.layout, cell.route, cell.layout.arm
        self.joint_names = tuple(link.joint for link in cell.layout.links)
        self.action_low, self.action_high = np.array(setup.info.action_limits)
        self._force_limits = setup.info.force_limits
        self._rest = np.array(cell.layout.rest_rad)
        self._at = {name: self.physics.sensor(name) for name in ("tip", "axis", "on_part")}
        self._range_mm = cell.layout.file.part.range_mm
        if "position_range_mm" in setup.disturbances.model_fields_set:
            self._range_mm = setup.disturbances.position_range_mm

        self.tracing = Tracing(cell.route, setup.count)
        self.command = np.zeros((setup.count, self._chain.pose_size))
        self._stride_m = np.zeros((setup.count, 3))
        self._reached_mm = np.zeros(setup.count)
        self._on_part = np.zeros(setup.count, bool)
        self._first_touch = np.zeros(setup.count, np.int64)

    def _start(self, ids: Array, seeds: Array) -> None:
        draws = np.array([np.random.default_rng(seed).uniform(-1, 1, 5) for seed in seeds])
        start_m = self._layout.centre_m + MM * (self._layout.start_mm + START_SPREAD_MM * draws[:, 2:])
        self.command[ids] = np.pad(start_m, ((0, 0), (0, 2)))
        self.physics.reset(ids, self._joints_for(self.command[ids], np.tile(self._rest, (len(ids), 1))))
        height_mm = self.randomizer.strengths("part_height_mm", seeds)
        shift_mm = np.column_stack([self._range_mm * draws[:, :2], height_mm])
        self.physics.batch.mocap_pos[ids, 0] = self._layout.centre_m + MM * shift_mm
        self.tracing.reset(ids)
        for values in (self._stride_m, self._on_part, self._first_touch):
            values[ids] = 0
        self._reached_mm[ids] = self._position_mm(ids, (start_m - self.part_m(ids)) / MM, np.zeros(len(ids)))

    def _joints_for(self, poses: Array, joints: Array) -> Array:
        return self._chain.solve(poses[:, :3], tool_frames(poses[:, 3:]), joints, self._rest)

    def hold(self, ids: Array) -> Array:
        return self.command[ids]

    def part_m(self, ids: Array) -> Array:
        return self.physics.batch.mocap_pos[ids, 0]

    def _tip_and_axis(self, ids: Array) -> tuple[Array, Array]:
        """Return where the tip is now, in mm from the part's centre, and the tool's axis."""
        poses = self._chain.pose(self.physics.batch.qpos[ids])
        height = np.sqrt(np.maximum(1 - dot(poses[:, 3:], poses[:, 3:]), 0))
        return (poses[:, :3] - self.part_m(ids)) / MM, np.column_stack([poses[:, 3:], height])

    def _mocap_poses(self, ids: Array, stride_m: Array) -> Array:
        """Return the (n, substeps, 3, 7) poses of the part and of the planes that stand for its surface."""
        radius_mm, part_m = self._route.tip_radius_mm, self.part_m(ids)
        tip_mm, axis = self._tip_and_axis(ids)
        stride_mm = stride_m / MM
        length_mm = np.linalg.norm(stride_mm, axis=1, keepdims=True)
        stride_mm *= _MAX_LOOKAHEAD_MM / np.maximum(length_mm, _MAX_LOOKAHEAD_MM)
        shares = (np.arange(_PLANE_UPDATES) + 0.5) / _PLANE_UPDATES
        centres_mm = (tip_mm + radius_mm * axis)[:, None] + shares[:, None] * stride_mm[:, None]
        planes = self.cell.surface.contacts(centres_mm, radius_mm)

        poses = np.zeros((len(ids), _PLANE_UPDATES, 3, 7))
        poses[..., :3] = part_m[:, None, None]
        poses[:, :, 0, 3] = 1
        poses[:, :, 1:, :3] += MM * planes.points_mm
        # The quaternion of the smallest turn from the vertical to each normal.
        halfway = unit(planes.normals + _UP)
        poses[:, :, 1:, 3:6] = halfway[..., [2, 1, 0]] * [1, -1, 1]
        return poses.repeat(self.physics.substeps // _PLANE_UPDATES, axis=1)

    def _position_mm(self, ids: Array, tip_mm: Array, along_mm: Array) -> Array:
        """Return the place on the way, never past the next region. Its change is the progress.

        On a long path it is scaled down, so that the demonstrator's step still earns as much as on a short one.
        """
        to_landing_mm = np.linalg.norm(tip_mm - self._route.points_mm[0], axis=-1)
        scale = script.USUAL_STRIDE_MM / script.contact_stride_mm(self._route)
        approaching = scale * self._route.along_mm[0] - _FREE_SPACE_WEIGHT * to_landing_mm
        sliding = scale * np.minimum(along_mm, self.tracing.next_region_mm(ids))
        return np.where(self.tracing.touched[ids] == 0, approaching, sliding)

    def _advance(self, ids: Array, actions: Array) -> Step:
        stride_m = actions[:, :3] - self.command[ids, :3]
        targets = self._joints_for(actions, self.physics.batch.ctrl[ids])
        sensors, fault = self.physics.step(ids, targets, self._mocap_poses(ids, stride_m))
        force_n, wrench = self.sensor.read(sensors)
        tip_m = np.where(fault[:, None, None], self.command[ids, None, :3], sensors[..., self._at["tip"]])
        tip_mm, axes = (tip_m - self.part_m(ids)[:, None]) / MM, sensors[..., self._at["axis"]]
        centres_mm = tip_mm + self._route.tip_radius_mm * axes
        place = self._route.locate(centres_mm, self.tracing.index[ids])
        tilt_deg = np.degrees(np.arccos(np.minimum(dot(axes, self._route.normals[place.point]), 1)))
        touching = (sensors[..., self._at["on_part"].start] > 0) & (force_n >= self._force_limits.contact_n)

        touched_before, coverage_before = self.tracing.touched[ids], self.tracing.coverage(ids)
        is_upright = tilt_deg <= self._layout.file.tool.tilt_tolerance_deg
        self.tracing.advance(ids, centres_mm, place, touching & is_upright)
        touched, coverage = self.tracing.touched[ids], self.tracing.coverage(ids)
        position_mm = self._position_mm(ids, tip_mm[:, -1], place.along_mm[:, -1])
        off_path_mm = np.hypot(place.aside_mm[:, -1], np.maximum(place.height_mm[:, -1], 0))
        is_sliding = touched_before > 0
        signals = {
            "progress_mm": position_mm - self._reached_mm[ids],
            "new_milestones": touched - touched_before,
            "newly_traced": coverage - coverage_before,
            "jerk_mm": np.linalg.norm(stride_m - self._stride_m[ids], axis=-1) / MM,
            "off_path_mm": np.where(is_sliding, off_path_mm, 0),
            "lost_contact": np.where(is_sliding, 1 - touching.mean(axis=1), 0),
            "tilt_deg": np.where(is_sliding | touching[:, -1], tilt_deg[:, -1], 0),
        }
        self.command[ids] = actions
        self._stride_m[ids] = stride_m
        self._reached_mm[ids] = position_mm
        self._on_part[ids] = touching[:, -1]
        self._first_touch[ids] += touched == 0
        return Step(
            tip_m=tip_m[:, -1],
            wrench=wrench,
            force_n=force_n[:, -1],
            peak_force_n=force_n.max(axis=1),
            regions=touched,
            coverage=coverage,
            success=self.tracing.succeeded(ids),
            fault=fault,
            signals=signals,
        )

    def true_state(self, ids: Array) -> Array:
        """Return the tool's pose on the part and on the path, its contact, and what the rules remember."""
        route = self._route
        tip_mm, axis = self._tip_and_axis(ids)
        place = route.locate((tip_mm + route.tip_radius_mm * axis)[:, None], self.tracing.index[ids])
        low_mm, high_mm = route.points_mm.min(axis=0), route.points_mm.max(axis=0)
        force_n = np.linalg.norm(self.wrench[ids, :3], axis=-1)
        columns = [
            (tip_mm - (low_mm + high_mm) / 2) / ((high_mm - low_mm).max() / 2),
            # Distances also come squashed, which resolves single millimetres.
            np.tanh((tip_mm - route.points_mm[0]) / 8),
            np.tanh(place.left_mm / 2),
            np.tanh(place.height_mm),
            2 * place.along_mm / route.length_mm - 1,
            2 * axis[:, :2],
            np.tanh(10 * (axis - route.normals[place.point[:, 0]])[:, :2]),
            self._on_part[ids],
            np.tanh(force_n / self._force_limits.high_n),
            np.eye(REGIONS + 1)[self.tracing.touched[ids]],
            self.tracing.coverage(ids),
            np.tanh(self.tracing.missed(ids)),
        ]
        return np.column_stack(columns).astype(np.float32)

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        ids = np.arange(len(seeds))
        scripts = []
        for seed, part_m, start in zip(seeds, self.part_m(ids), self.command[ids], strict=True):
            poses = script.demonstration(self.cell, (start[:3] - part_m) / MM, seed, demos)
            poses[..., :3] = part_m + MM * poses[..., :3]
            scripts.append(poses)
        lengths = np.array([len(poses) for poses in scripts])

        def act(active: Array, step: int) -> tuple[Array, Array, Array]:
            actions = np.array([scripts[index][min(step, lengths[index] - 1)] for index in active])
            return actions[:, 0], actions[:, 1], lengths[active] <= step + 1

        return act

    def retreat(self, ids: Array) -> Array:
        command = self.command[ids]
        clear_m = self.part_m(ids)[:, 2] + MM * self._layout.start_mm[2]
        command[:, 2] += np.clip(clear_m - command[:, 2], 0, _RETREAT_MM_PER_STEP * MM)
        return command

    def path_error_mm(self, index: int, tip_m: Array) -> float | None:
        """Return the distance in three dimensions, from the first touch on."""
        path_mm = (tip_m[self._first_touch[index] :] - self.part_m(np.array([index]))) / MM
        return frechet(path_mm, self._route.path_mm) if len(path_mm) else None

    def arrays(self) -> dict[str, Array]:
        own = {
            "command": self.command,
            "stride": self._stride_m,
            "reached": self._reached_mm,
            "on_part": self._on_part,
            "first_touch": self._first_touch,
        }
        return super().arrays() | self.tracing.arrays() | own
