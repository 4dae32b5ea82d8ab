"""What the Metal Touch tasks share: resets, touches, the force sensor, the signals and the script's form."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.spec.settings import Demos
from pacact_engine.tasks.arm_task import ArmTask
from pacact_engine.tasks.base import Demonstrator, Setup, Step
from pacact_engine.tasks.metal_touch import geometry
from pacact_engine.tasks.metal_touch.paths import frechet, line, smooth_noise
from pacact_engine.tasks.metal_touch.scene import MM, touch_scene

START_HEIGHT_MM = 30.0
START_SPREAD_MM = 2.0
HOVER_MM = 3.0
FREE_SPACE_WEIGHT = 0.5
"""Of progress. The demonstrator is twice as fast in free space, so progress then cancels the time penalty all
along its path, which leaves the critic little to learn and the advantages little noise."""
_RETREAT_MM_PER_STEP = 1.0
_FUNNEL_MM = 10.0
_REFERENCE_STRIDE_MM = 0.5


@cache
def _reference_mm(task: str) -> Array:
    corners = np.array(geometry.REFERENCE_MM[task])
    return np.vstack(
        [corners[:1], *(line(start, end, _REFERENCE_STRIDE_MM) for start, end in pairwise(corners))]
    )


@dataclass(frozen=True)
class Verdict:
    """What a task's rules make of one control step of n environments."""

    off_path_mm: Array
    lost_contact: Array
    """The share of substeps that should have been in contact, and were not."""
    coverage: Array
    success: Array


class MetalTouch(ArmTask):
    """Actions are absolute tip positions in metres. The rules work in mm from the centre of the disc's top."""

    name: str
    action_names = ("tip_x", "tip_y", "tip_z")
    action_low, action_high = np.array(geometry.ACTION_LIMITS_M)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, touch_scene(self.arm, setup.recipe.scene.probe_radius_mm))
        self._at = {name: self.physics.sensor(name) for name in ("tip", "on_disc")}
        self.waypoints_mm = np.array([(x, y, 0.0) for x, y in geometry.WAYPOINTS_MM[self.name]])
        self.touched = np.zeros(setup.count, np.int64)
        """Waypoints, in order."""
        self.command_m = np.zeros((setup.count, 3))
        self._stride_m = np.zeros((setup.count, 3))
        self._reached_mm = np.zeros(setup.count)
        self._coverage = np.zeros(setup.count)
        self._first_touch = np.zeros(setup.count, np.int64)
        self._on_disc = np.zeros(setup.count, bool)
        self._traces = "newly_traced" in setup.info.signals

    @abstractmethod
    def _restart(self, ids: Array) -> None:
        """Forget the last episodes."""

    @abstractmethod
    def _judge(self, ids: Array, tip_mm: Array, touching: Array) -> Verdict:
        """Advance `touched`, from the tip at each substep, (n, substeps, 3), and its contact with the disc."""

    @abstractmethod
    def _position_mm(self, ids: Array, tip_mm: Array) -> Array:
        """Place along the reference, never past the next waypoint. Its change is the progress."""

    @abstractmethod
    def _own_state(self, ids: Array) -> Array:
        """Return the (n,) value that the task's rules remember beside the touches and the coverage."""

    @abstractmethod
    def _plan(self, start_mm: Array, pace: float, press_mm: float) -> Array:
        """The demonstrator's (steps, 3) path. `pace` is its mm per step in free space; half that in contact."""

    def target_mm(self, ids: Array) -> Array:
        return self.waypoints_mm[np.minimum(self.touched[ids], len(self.waypoints_mm) - 1)]

    def _touch(self, ids: Array, tip_mm: Array, counts: Array) -> Array:
        """Take the next waypoint where the tip is on it at a substep that `counts`. Returns those substeps."""
        near = (
            np.linalg.norm(tip_mm[..., :2] - self.target_mm(ids)[:, None, :2], axis=-1)
            <= geometry.TOLERANCE_MM
        )
        hits = near & counts & (self.touched[ids, None] < len(self.waypoints_mm))
        self.touched[ids] += hits.any(axis=1)
        return hits

    def _regions(self, ids: Array) -> Array:
        return self.touched[ids] * len(geometry.REGIONS_MM) // len(self.waypoints_mm)

    def _start(self, ids: Array, seeds: Array) -> None:
        draws = np.array([np.random.default_rng(seed).uniform(-1, 1, 5) for seed in seeds])
        start_mm = START_SPREAD_MM * draws[:, 2:] + [0, 0, geometry.DISC_HEIGHT_MM + START_HEIGHT_MM]
        self.physics.reset(ids, self.arm.joints(start_mm * MM))
        self.physics.batch.mocap_pos[ids, 0, :2] = (
            self.randomizer.limits.position_range_mm * MM * draws[:, :2]
        )
        self.physics.batch.mocap_pos[ids, 0, 2] = self.randomizer.strengths("part_height_mm", seeds) * MM
        for values in (self.touched, self._stride_m, self._coverage, self._first_touch, self._on_disc):
            values[ids] = 0
        self.command_m[ids] = start_mm * MM
        self._restart(ids)
        self._reached_mm[ids] = self._position_mm(ids, start_mm - self.part_m(ids) / MM)

    def hold(self, ids: Array) -> Array:
        return self.command_m[ids]

    def part_m(self, ids: Array) -> Array:
        return self.physics.batch.mocap_pos[ids, 0] + [0, 0, geometry.DISC_HEIGHT_MM * MM]

    def true_state(self, ids: Array) -> Array:
        """Return the tip's place on the part, its contact, the waypoints touched, and the task's own progress.

        The servos are stiff and every command is a position, so the arm's speed says nothing more.
        """
        tip_mm = (self.arm.tip(self.physics.batch.qpos[ids]) - self.part_m(ids)) / MM
        radius_mm = np.linalg.norm(tip_mm[:, :2], axis=-1)
        force_n = np.linalg.norm(self.wrench[ids, :3], axis=-1)
        columns = [
            tip_mm / geometry.PATH_RADIUS_MM,
            radius_mm / geometry.PATH_RADIUS_MM,
            # Each coordinate also comes squashed, which resolves single millimetres.
            np.tanh(tip_mm[:, :2] / 4),
            np.tanh(tip_mm[:, 2]),
            np.tanh((radius_mm - geometry.PATH_RADIUS_MM) / 2),
            self._on_disc[ids],
            np.tanh(force_n / geometry.FORCE_LIMITS.high_n),
            np.eye(len(self.waypoints_mm) + 1)[self.touched[ids]],
            self._coverage[ids],
            self._own_state(ids),
        ]
        return np.column_stack(columns).astype(np.float32)

    def _advance(self, ids: Array, actions: Array) -> Step:
        command = actions
        sensors, fault = self.physics.step(ids, self.arm.joints(command))
        force_n, wrench = self.sensor.read(sensors)
        tip = np.where(fault[:, None, None], self.command_m[ids, None], sensors[..., self._at["tip"]])
        tip_mm = (tip - self.part_m(ids)[:, None]) / MM
        touching = (sensors[..., self._at["on_disc"].start] > 0) & (
            force_n >= geometry.FORCE_LIMITS.contact_n
        )

        touched_before = self.touched[ids]
        verdict = self._judge(ids, tip_mm, touching)
        self._first_touch[ids] += self.touched[ids] == 0
        position = self._position_mm(ids, tip_mm[:, -1])
        stride = command - self.command_m[ids]
        signals = {
            "progress_mm": position - self._reached_mm[ids],
            "new_milestones": self.touched[ids] - touched_before,
            "jerk_mm": np.linalg.norm(stride - self._stride_m[ids], axis=-1) / MM,
            "off_path_mm": verdict.off_path_mm,
            "lost_contact": verdict.lost_contact,
        }
        if self._traces:
            signals["newly_traced"] = verdict.coverage - self._coverage[ids]
        self._on_disc[ids] = touching[:, -1]
        self.command_m[ids] = command
        self._stride_m[ids] = stride
        self._reached_mm[ids] = position
        self._coverage[ids] = verdict.coverage
        return Step(
            tip_m=tip[:, -1],
            wrench=wrench,
            force_n=force_n[:, -1],
            peak_force_n=force_n.max(axis=1),
            regions=self._regions(ids),
            coverage=verdict.coverage,
            success=verdict.success,
            fault=fault,
            signals=signals,
        )

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        ids = np.arange(len(seeds))
        noise_mm = np.array([demos.noise_xy_mm, demos.noise_xy_mm, demos.noise_z_mm])
        scripts = []
        for seed, part, start in zip(seeds, self.part_m(ids), self.command_m[ids], strict=True):
            rng = np.random.default_rng([seed, 1])
            plan = self._plan((start - part) / MM, pace=rng.uniform(0.8, 1.2), press_mm=rng.uniform(0.3, 0.5))
            high = np.clip(plan[:, 2:] / _FUNNEL_MM, 0, 1)
            offset = (noise_mm + high * demos.noise_approach_mm) * smooth_noise(rng, len(plan))
            scripts.append(part + MM * np.stack([plan, plan + offset], axis=1))
        lengths = np.array([len(script) for script in scripts])

        def act(active: Array, step: int) -> tuple[Array, Array, Array]:
            actions = np.array([scripts[index][min(step, lengths[index] - 1)] for index in active])
            return actions[:, 0], actions[:, 1], lengths[active] <= step + 1

        return act

    def retreat(self, ids: Array) -> Array:
        command = self.command_m[ids]
        clear = self.part_m(ids)[:, 2] + START_HEIGHT_MM * MM
        command[:, 2] = np.minimum(command[:, 2] + _RETREAT_MM_PER_STEP * MM, clear)
        return command

    def path_error_mm(self, index: int, tip_m: Array) -> float | None:
        """In the plane, from the first touch on."""
        path = (tip_m[self._first_touch[index] :] - self.part_m(np.array([index]))) / MM
        return frechet(path[:, :2], _reference_mm(self.name)) if len(path) else None

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {
            "touched": self.touched,
            "command": self.command_m,
            "stride": self._stride_m,
            "reached": self._reached_mm,
            "coverage": self._coverage,
            "first_touch": self._first_touch,
            "on_disc": self._on_disc,
        }
