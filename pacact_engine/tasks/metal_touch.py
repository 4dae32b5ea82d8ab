"""What the Metal Touch tasks share: resets, observations, the force sensor and the reward's form."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from pacact_engine.features import IMAGE_PREFIX, STATE, Array, Observation
from pacact_engine.kinematics import Arm
from pacact_engine.sim.arm import JOINTS
from pacact_engine.sim.cameras import RayCameras
from pacact_engine.sim.physics import Physics
from pacact_engine.spec import touch_geometry as geometry
from pacact_engine.spec.settings import Condition, Recipe
from pacact_engine.tasks.base import Step, Task
from pacact_engine.tasks.touch_scene import MM, touch_scene

START_HEIGHT_MM = 30.0
START_SPREAD_MM = 2.0
_RETREAT_MM_PER_STEP = 1.0


@dataclass(frozen=True)
class Verdict:
    """What a task's rules make of one control step of n environments."""

    progress_mm: Array
    off_path_mm: Array
    lost_contact: Array
    """The share of substeps that should have been in contact, and were not."""
    coverage: Array
    success: Array


class MetalTouch(Task):
    """Actions are absolute tip positions in metres. The rules work in mm from the centre of the disc's top."""

    arm = Arm()
    joint_names = JOINTS
    action_names = ("tip_x", "tip_y", "tip_z")
    action_low = np.array([-0.09, -0.09, -0.01])
    action_high = np.array([0.09, 0.09, 0.1])

    def __init__(self, count: int, recipe: Recipe, condition: Condition, control_hz: int) -> None:
        self.physics = Physics(touch_scene(self.arm), count, control_hz)
        self._cameras = RayCameras(self.physics, recipe.scene.image_size_px)
        self._weights, self._condition = recipe.reward, condition
        model, tool = self.physics.model, self.physics.model.body("tool")
        self._tool_weight_n = tool.mass[0] * -model.opt.gravity[2]
        self._tool_centre_m = tool.ipos.copy()
        self._at = {name: self.physics.sensor(name) for name in ("force", "torque", "up", "tip", "on_disc")}
        self.regions = np.zeros(count, np.int64)
        self.command_m = np.zeros((count, 3))
        self._stride_m = np.zeros((count, 3))

    @abstractmethod
    def _restart(self, ids: Array, tip_mm: Array) -> None:
        """Forget the last episodes. `tip_mm` is (n, 3)."""

    @abstractmethod
    def _judge(self, ids: Array, tip_mm: Array, touching: Array) -> Verdict:
        """Advance `regions`, from the tip at each substep, (n, substeps, 3), and its contact with the disc."""

    def reset(self, ids: Array, seeds: Array) -> None:
        draws = np.array([np.random.default_rng(seed).uniform(-1, 1, 5) for seed in seeds])
        start_mm = START_SPREAD_MM * draws[:, 2:] + [0, 0, geometry.DISC_HEIGHT_MM + START_HEIGHT_MM]
        self.physics.reset(ids, self.arm.joints(start_mm * MM))
        self.physics.batch.mocap_pos[ids, 0, :2] = self._condition.position_range_mm * MM * draws[:, :2]
        self.physics.batch.mocap_pos[ids, 0, 2] = self._condition.part_height_mm * MM
        self.regions[ids] = 0
        self.command_m[ids] = start_mm * MM
        self._stride_m[ids] = 0
        self._restart(ids, start_mm - self.part_m(ids) / MM)

    def part_m(self, ids: Array) -> Array:
        return self.physics.batch.mocap_pos[ids, 0] + [0, 0, geometry.DISC_HEIGHT_MM * MM]

    def observe(self, ids: Array) -> Observation:
        images = {IMAGE_PREFIX + name: image for name, image in self._cameras.render(ids).items()}
        return {STATE: self.physics.batch.qpos[ids].astype(np.float32), **images}

    def step(self, ids: Array, actions: Array) -> Step:
        command = np.clip(actions, self.action_low, self.action_high)
        sensors, fault = self.physics.step(ids, self.arm.joints(command))
        weight = self._tool_weight_n * sensors[..., self._at["up"]]
        force = sensors[..., self._at["force"]] - weight
        torque = sensors[:, -1, self._at["torque"]] - np.cross(self._tool_centre_m, weight[:, -1])
        force_n = np.linalg.norm(force, axis=-1)
        peak_n = force_n.max(axis=1)
        tip = np.where(fault[:, None, None], self.command_m[ids, None], sensors[..., self._at["tip"]])
        touching = (sensors[..., self._at["on_disc"].start] > 0) & (force_n >= geometry.MIN_FORCE_N)

        regions_before = self.regions[ids]
        verdict = self._judge(ids, (tip - self.part_m(ids)[:, None]) / MM, touching)
        stride = command - self.command_m[ids]
        jerk_mm = np.linalg.norm(stride - self._stride_m[ids], axis=-1) / MM
        self.command_m[ids], self._stride_m[ids] = command, stride

        weights = self._weights
        return Step(
            tip_m=tip[:, -1],
            wrench=np.hstack([force[:, -1], torque]),
            force_n=force_n[:, -1],
            peak_force_n=peak_n,
            regions=self.regions[ids],
            coverage=verdict.coverage,
            success=verdict.success,
            fault=fault,
            reward_terms={
                "progress": weights.progress * verdict.progress_mm,
                "touch": weights.touch * (self.regions[ids] - regions_before),
                "success": weights.success * verdict.success,
                "time": np.full(len(ids), -weights.time),
                "off_path": -weights.off_path * verdict.off_path_mm,
                "lost_contact": -weights.lost_contact * verdict.lost_contact,
                "force": -weights.force * np.maximum(peak_n - weights.force_threshold_n, 0),
                "jerk": -weights.jerk * jerk_mm,
            },
        )

    def retreat(self, ids: Array) -> Array:
        command = self.command_m[ids]
        clear = self.part_m(ids)[:, 2] + START_HEIGHT_MM * MM
        command[:, 2] = np.minimum(command[:, 2] + _RETREAT_MM_PER_STEP * MM, clear)
        return command

    def arrays(self) -> dict[str, Array]:
        return {
            "physics": self.physics.batch.state,
            "regions": self.regions,
            "command": self.command_m,
            "stride": self._stride_m,
        }
