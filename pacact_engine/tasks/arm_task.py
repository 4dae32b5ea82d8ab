"""What the bundled tasks share: our arm in MuJoCo, its cameras and force sensor, and the disturbances."""

from abc import abstractmethod

import numpy as np

from pacact_engine.core.features import (
    ENVIRONMENT_STATE,
    FORCE,
    IMAGE_PREFIX,
    STATE,
    TIP_HISTORY,
    TRUE_STATE,
    WRENCH,
    Array,
    Observation,
)
from pacact_engine.robots.kinematics import Arm
from pacact_engine.robots.tip_history import TipHistory
from pacact_engine.sim.arm import JOINTS
from pacact_engine.sim.cameras import RayCameras, Shots
from pacact_engine.sim.delay import Delay
from pacact_engine.sim.force_sensor import ForceSensor
from pacact_engine.sim.opengl import OpenGLCameras
from pacact_engine.sim.physics import Physics
from pacact_engine.sim.world import World
from pacact_engine.tasks.base import Setup, Step, Task

SPARSE_SUCCESS_REWARD = 12.0


class ArmTask(Task):
    """Holds what a policy senses, and the delays between it and the arm. A subclass gives scene and rules."""

    arm = Arm()
    joint_names: tuple[str, ...] = JOINTS
    action_low: Array
    action_high: Array

    def __init__(self, setup: Setup, xml: str) -> None:
        self._scene = scene = setup.recipe.scene
        self.physics = physics = Physics(xml, setup.count, setup.control_hz)
        self.sensor, self._weights = ForceSensor(physics), setup.recipe.reward
        self.world = World(physics, setup.disturbances, setup.randomised)
        self._cameras: RayCameras | OpenGLCameras | None = None
        if scene.observe == "images" and scene.renderer == "opengl":
            self._cameras = OpenGLCameras(physics.model, scene.image_size_px, physics.batch.nthread)
        elif scene.observe == "images":
            self._cameras = RayCameras(physics.model, scene.image_size_px, physics.batch.nthread)
        self.wrench = np.zeros((setup.count, 6))
        self._age = np.zeros(setup.count, np.int64)
        self._history = TipHistory(setup.count, setup.tip_history) if setup.tip_history else None
        self._actions = Delay(
            setup.disturbances.action_delay_steps, np.zeros((setup.count, len(self.action_names)))
        )
        self._signals: dict[str, Delay] = {}

    @abstractmethod
    def _start(self, ids: Array, seeds: Array) -> Array:
        """Place the scene for new episodes. Returns the actions that hold still."""

    @abstractmethod
    def _advance(self, ids: Array, actions: Array) -> Step: ...

    def reward_terms(
        self,
        progress_mm: Array,
        regions: Array,
        success: Array,
        peak_n: Array,
        jerk_mm: Array,
        **costs: Array,
    ) -> dict[str, Array]:
        """Weigh what one step gained and cost. `costs` are a task's own, named as their weights are."""
        weights = self._weights
        if weights.sparse:
            return {"success": SPARSE_SUCCESS_REWARD * success}
        return {
            "progress": weights.progress * progress_mm,
            "touch": weights.touch * regions,
            "success": weights.success * success,
            "time": np.full(len(success), -weights.time),
            **{name: -getattr(weights, name) * cost for name, cost in costs.items()},
            "force": -weights.force * np.maximum(peak_n - weights.force_threshold_n, 0),
            "jerk": -weights.jerk * jerk_mm,
        }

    def _sense(self, ids: Array) -> Observation:
        """The present, but for the images, which are drawn from `qpos` only when they are asked for."""
        signals = {"qpos": self.physics.batch.qpos[ids]}
        if self._scene.observe == "true-state":
            signals[ENVIRONMENT_STATE] = self.true_state(ids)
        if self._scene.force:
            signals[FORCE] = self.wrench[ids].astype(np.float32)
        if self._history:
            tip = self.arm.tip(signals["qpos"][:, : len(JOINTS)].astype(np.float32))
            self._history.update(ids, tip)
            signals[TIP_HISTORY] = self._history.seen_from(ids, tip)
        return signals

    def reset(self, ids: Array, seeds: Array) -> None:
        self.world.draw(ids, seeds)
        self.wrench[ids], self._age[ids] = 0, 0
        self._actions.fill(ids, self._start(ids, seeds))
        if self._history:
            self._history.reset(ids)
        for key, values in self._sense(ids).items():
            if key not in self._signals:
                self._signals[key] = Delay(
                    self.world.limits.observation_delay_steps, values[np.zeros_like(self._age)]
                )
            self._signals[key].fill(ids, values)

    def step(self, ids: Array, actions: Array) -> Step:
        self._actions.push(ids, actions)
        step = self._advance(ids, self._actions.aged(ids, self.world.strengths["action_delay_steps"][ids]))
        self.wrench[ids] = step.wrench
        self._age[ids] += 1
        for key, values in self._sense(ids).items():
            self._signals[key].push(ids, values)
        return step

    def look(self, ids: Array, qpos: Array, steps: Array) -> Observation:
        """The cameras' images of these environments in these poses, at these steps of their episodes."""
        if not self._cameras:
            return {}
        world, mocap_pos = self.world, self.physics.batch.mocap_pos[ids]
        images = self._cameras.render(
            Shots(qpos, mocap_pos, world.camera_shift_m[ids], world.camera_turn[ids])
        )
        world.degrade(images, ids, steps)
        return {IMAGE_PREFIX + self.physics.model.camera(index).name: one for index, one in enumerate(images)}

    def observe(self, ids: Array) -> Observation:
        delays = self.world.strengths["observation_delay_steps"][ids]
        seen = {key: one.aged(ids, delays) for key, one in self._signals.items()}
        qpos = seen.pop("qpos")
        joints = qpos[:, : len(self.joint_names)].astype(np.float32)
        return {STATE: joints, **seen, **self.look(ids, qpos, self._age[ids])}

    def poses(self, ids: Array) -> Array:
        return self.physics.batch.qpos[ids]

    def unseen(self, ids: Array) -> Observation:
        return {WRENCH: self.wrench[ids].astype(np.float32), TRUE_STATE: self.true_state(ids)}

    def arrays(self) -> dict[str, Array]:
        own = {
            "physics": self.physics.batch.state,
            "wrench": self.wrench,
            "age": self._age,
            "actions": self._actions.past,
        }
        history = {"marks": self._history.marks} if self._history else {}
        return {
            **own,
            **history,
            **self.world.arrays(),
            **{key: one.past for key, one in self._signals.items()},
        }
