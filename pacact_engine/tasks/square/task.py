"""Square Assembly: pick up a nut by its handle, and put it on a peg."""

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.sim.arm import JOINTS
from pacact_engine.spec.settings import Demos, Disturbances
from pacact_engine.tasks.arm_task import ArmTask
from pacact_engine.tasks.base import Demonstrator, Setup, Step
from pacact_engine.tasks.square import geometry
from pacact_engine.tasks.square.scene import FINGER_TRAVEL_M, FINGERS, TOUCHING_NUT, square_scene
from pacact_engine.tasks.square.script import script
from pacact_engine.tasks.square.situation import Situation
from pacact_engine.tasks.square.state import pose_features

_START_M = np.array([-0.1, 0.07, 0.2])
_START_SPREAD_M = 0.01
_OPEN = -1.0
_COMMAND_LOW = np.array([-0.26, 0.02, 0.001, -0.25, -0.25, -np.pi])
_COMMAND_HIGH = np.array([0.34, 0.34, 0.25, 0.25, 0.25, np.pi])
_LEASH_M = 0.015
"""The commanded position stays this near the gripper, so that it cannot run away while the arm is blocked."""
_MILESTONES = len(geometry.DRAWING.milestones)
_PUSH_CHANCE = 0.12
_PUSH_FACTOR = 2.5
"""A push comes seldom, so it is this many times the size of the noise settings."""
_PUSH_RAD_PER_MM = np.array([0.004, 0.004, 0.02])
_LONGEST_SCRIPT = 300


class Square(ArmTask):
    """An action adds to the commanded pose (m; rad about the table's axes), and shuts the gripper if positive."""

    arm = geometry.ARM
    joint_names = (*JOINTS, *FINGERS)
    action_names = ("dx", "dy", "dz", "droll", "dpitch", "dyaw", "grip")
    action_low, action_high = np.array(geometry.ACTION_LIMITS)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, square_scene())
        self._command = np.zeros((setup.count, len(self.action_names)))
        self._stride_m, self._nut_start_m = np.zeros((2, setup.count, 3))
        self._remaining_mm = np.zeros(setup.count)
        self._milestones = np.zeros(setup.count, np.int64)
        self._touching_nut = np.zeros((setup.count, len(TOUCHING_NUT)), bool)
        self._contact_sensors = [self.physics.sensor(name).start for name in TOUCHING_NUT]

    def situation(self, ids: Array) -> Situation:
        raised_mm = 1e3 * self.physics.batch.mocap_pos[ids, 0]
        top_mm = np.array([*geometry.PEG_MM, geometry.PEG_HEIGHT_MM])
        return Situation(self.physics.batch.qpos[ids], top_mm + raised_mm)

    def _servo_targets(self, command: Array, near: Array) -> Array:
        finger = FINGER_TRAVEL_M * (command[:, 6:] <= 0)
        return np.hstack([self.arm.joints_for_pose(command[:, :6], near), finger, finger])

    def _start(self, ids: Array, seeds: Array) -> None:
        draws = np.array([np.random.default_rng(seed).uniform(-1, 1, 6) for seed in seeds])
        self._command[ids] = [0, 0, 0, 0, 0, 0, _OPEN]
        self._command[ids, :3] = _START_M + _START_SPREAD_M * draws[:, 3:]
        self.physics.reset(ids, self._servo_targets(self._command[ids], np.zeros((len(ids), 6))))
        zone_mm = np.array([geometry.NUT_X_MM, geometry.NUT_Y_MM])
        wider_mm = self.randomizer.limits.position_range_mm - Disturbances().position_range_mm
        half_mm = np.maximum(np.diff(zone_mm)[:, 0] / 2 + wider_mm, 0)
        self._nut_start_m[ids, :2] = 1e-3 * (zone_mm.mean(axis=1) + half_mm * draws[:, :2])
        self._nut_start_m[ids, 2] = 1e-3 * geometry.NUT_THICKNESS_MM / 2
        half_yaw, zero = np.pi * draws[:, 2] / 2, np.zeros(len(ids))
        nut = np.column_stack([self._nut_start_m[ids], np.cos(half_yaw), zero, zero, np.sin(half_yaw)])
        self.physics.batch.qpos[ids, len(self.joint_names) :] = nut
        self.physics.batch.mocap_pos[ids, 0, 2] = 1e-3 * self.randomizer.strengths("part_height_mm", seeds)
        for values in (self._stride_m, self._milestones, self._touching_nut):
            values[ids] = 0
        self._remaining_mm[ids] = self.situation(ids).remaining_mm

    def hold(self, ids: Array) -> Array:
        return np.tile([0, 0, 0, 0, 0, 0, _OPEN], (len(ids), 1))

    def _is_clipped(self, actions: Array, limited: Array) -> Array:
        """Only the grip's sign counts, so limiting it changes nothing."""
        return super()._is_clipped(actions[:, :6], limited[:, :6])

    def _move_command(self, ids: Array, actions: Array) -> None:
        tip, pose = self.arm.tip(self.physics.batch.qpos[ids]), self._command[ids, :6]
        pose[:, :3] = np.clip(pose[:, :3], tip - _LEASH_M, tip + _LEASH_M)
        self._command[ids, :6] = np.clip(pose + actions[:, :6], _COMMAND_LOW, _COMMAND_HIGH)
        self._command[ids, 6] = actions[:, 6]

    def _advance(self, ids: Array, actions: Array) -> Step:
        self._move_command(ids, actions)
        before = self.physics.batch.qpos[ids]
        targets = self._servo_targets(self._command[ids], self.physics.batch.ctrl[ids, :6])
        sensors, fault = self.physics.step(ids, targets)
        self.physics.batch.qpos[ids[fault]] = before[fault]
        force_n, wrench = self.sensor.read(sensors)
        self._touching_nut[ids] = sensors[:, -1, self._contact_sensors] > 0
        now = self.situation(ids)
        success = now.success & ~fault
        passed = [
            np.linalg.norm(now.to_handle_mm, axis=-1) < 15,
            now.held & (now.nut_mm[:, 2] > 40),
            (now.off_peg_mm < 15) & (now.nut_mm[:, 2] > 40),
            success,
        ]
        milestones = np.maximum(self._milestones[ids], (np.array(passed).T * [1, 2, 3, 4]).max(axis=1))
        signals = {
            "progress_mm": self._remaining_mm[ids] - now.remaining_mm,
            "new_milestones": milestones - self._milestones[ids],
            "jerk_mm": 1e3 * np.linalg.norm(actions[:, :3] - self._stride_m[ids], axis=-1),
        }
        self._stride_m[ids] = actions[:, :3]
        self._milestones[ids] = milestones
        self._remaining_mm[ids] = now.remaining_mm
        return Step(
            tip_m=1e-3 * now.tip_mm,
            wrench=wrench,
            force_n=force_n[:, -1],
            peak_force_n=force_n.max(axis=1),
            regions=milestones,
            coverage=milestones / _MILESTONES,
            success=success,
            fault=fault,
            signals=signals,
            loose_part=np.column_stack([now.nut_mm, now.nut_yaw]),
        )

    def true_state(self, ids: Array) -> Array:
        """Return the poses of the gripper, the nut and the peg, the nut's contacts, and the milestones reached."""
        milestones = np.eye(_MILESTONES + 1)[self._milestones[ids]]
        poses = pose_features(self.situation(ids), self._command[ids])
        return np.column_stack([poses, self._touching_nut[ids], milestones]).astype(np.float32)

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        generators = [np.random.default_rng([seed, 1]) for seed in seeds]
        paces = np.array([rng.uniform(0.8, 1.2) for rng in generators])
        noise_mm = np.array([demos.noise_xy_mm, demos.noise_xy_mm, demos.noise_z_mm])

        def act(active: Array, step: int) -> tuple[Array, Array, Array]:
            now = self.situation(active)
            plan = script(now, self._command[active], paces[active])
            draws = np.array(
                [generators[i].normal(size=6) * (generators[i].random() < _PUSH_CHANCE) for i in active]
            )
            # Pushes fade near the peg's top and the nut's, where one would drive a part or a finger into it.
            above_nut_mm = now.tip_mm[:, 2] - now.nut_mm[:, 2] - geometry.NUT_THICKNESS_MM / 2
            clearance_mm = np.where(now.held | now.threaded, -now.to_peg_mm[:, 2], above_nut_mm)
            size_mm = noise_mm + np.clip(clearance_mm / 20 - 0.5, 0, 1)[:, None] * demos.noise_approach_mm
            executed = plan.copy()
            executed[:, :6] += (
                _PUSH_FACTOR * draws * np.hstack([1e-3 * size_mm, size_mm[:, :1] * _PUSH_RAD_PER_MM])
            )
            return plan, executed, np.full(len(active), step + 1 >= _LONGEST_SCRIPT)

        return act

    def retreat(self, ids: Array) -> Array:
        """Set the nut down if it is still held, then let go and rise."""
        now = self.situation(ids)
        actions = self.hold(ids)
        actions[:, 2] = np.clip(_START_M[2] - self._command[ids, 2], 0, 0.004)
        is_lowering = now.held & ~now.nut_is_down & (self._command[ids, 6] > 0)
        actions[is_lowering] = script(now, self._command[ids], np.ones(len(ids)))[is_lowering]
        return actions

    def part_m(self, ids: Array) -> Array:
        return self._nut_start_m[ids]

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {
            "command": self._command,
            "stride": self._stride_m,
            "nut_start": self._nut_start_m,
            "remaining": self._remaining_mm,
            "milestones": self._milestones,
            "touching_nut": self._touching_nut,
        }
