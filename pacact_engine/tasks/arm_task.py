"""What the bundled tasks share: our arm in MuJoCo, its cameras and its force sensor."""

from abc import abstractmethod

import mujoco
import numpy as np

from pacact_engine.core.features import (
    ENVIRONMENT_STATE,
    FORCE,
    IMAGE_PREFIX,
    STATE,
    WRENCH,
    Array,
    Observation,
)
from pacact_engine.robots.kinematics import Arm
from pacact_engine.sim.arm import JOINTS
from pacact_engine.sim.cameras import RayCameras, Shots
from pacact_engine.sim.force_sensor import ForceSensor
from pacact_engine.sim.opengl import OpenGLCameras
from pacact_engine.sim.physics import Physics
from pacact_engine.tasks.base import Setup, Step, Task
from pacact_engine.tasks.domain_randomizer import DomainRandomizer

_POSE = "qpos"
_RENDERERS: dict[str, type[RayCameras | OpenGLCameras]] = {"rays": RayCameras, "opengl": OpenGLCameras}


class ArmTask(Task):
    """Holds what a policy senses. A subclass gives the scene and the rules."""

    arm = Arm()
    joint_names: tuple[str, ...] = JOINTS
    action_low: Array
    action_high: Array

    def __init__(self, setup: Setup, xml: str, view: mujoco.MjModel | None = None) -> None:
        """`view` is the model that the cameras draw, if not the one in `xml`. Its mocap bodies are the first there."""
        self._scene = setup.recipe.scene
        self.physics = Physics(xml, setup.count, setup.control_hz)
        self.sensor = ForceSensor(self.physics)
        self.randomizer = DomainRandomizer(self.physics, setup.disturbances, setup.randomised)
        self.wrench = np.zeros((setup.count, 6))
        self._view = view or self.physics.model
        self._cameras = None
        if self._scene.observe == "images":
            renderer = _RENDERERS[self._scene.renderer]
            self._cameras = renderer(self._view, self._scene.image_size_px, self.physics.batch.nthread)

    @abstractmethod
    def _start(self, ids: Array, seeds: Array) -> None:
        """Place the scene for new episodes."""

    @abstractmethod
    def _advance(self, ids: Array, actions: Array) -> Step:
        """Execute actions that lie within the limits, and judge the step."""

    def reset(self, ids: Array, seeds: Array) -> None:
        self.randomizer.draw(ids, seeds)
        self.wrench[ids] = 0
        self._start(ids, seeds)

    def step(self, ids: Array, actions: Array) -> Step:
        limited = np.clip(actions, self.action_low, self.action_high)
        step = self._advance(ids, limited)
        step.clipped = self._is_clipped(actions, limited)
        self.wrench[ids] = step.wrench
        return step

    def action_bounds(self) -> tuple[Array, Array]:
        return self.action_low, self.action_high

    def _is_clipped(self, actions: Array, limited: Array) -> Array:
        return (actions != limited).any(axis=1)

    def sense(self, ids: Array) -> Observation:
        sensed = self.sensed_in(self.physics.batch.qpos[ids])
        if self._scene.observe == "true-state":
            sensed[ENVIRONMENT_STATE] = self.true_state(ids)
        if self._scene.force:
            sensed[FORCE] = self.wrench[ids].astype(np.float32)
        return sensed

    def sensed_in(self, poses: Array) -> Observation:
        return {_POSE: poses, STATE: poses[:, : len(self.joint_names)].astype(np.float32)}

    def present(self, ids: Array, sensed: Observation) -> Observation:
        observation = {key: values for key, values in sensed.items() if key != _POSE}
        if self._cameras:
            shots = Shots(
                sensed[_POSE],
                self.physics.batch.mocap_pos[ids, : self._view.nmocap],
                self.randomizer.camera_shift_m[ids],
                self.randomizer.camera_turn[ids],
            )
            for index, images in enumerate(self._cameras.render(shots)):
                observation[IMAGE_PREFIX + self.physics.model.camera(index).name] = images
        return observation

    def observe(self, ids: Array) -> Observation:
        return self.present(ids, self.sense(ids))

    def poses(self, ids: Array) -> Array:
        return self.physics.batch.qpos[ids]

    def unseen(self, ids: Array) -> Observation:
        return {WRENCH: self.wrench[ids].astype(np.float32)}

    def arrays(self) -> dict[str, Array]:
        return {"physics": self.physics.batch.state, "wrench": self.wrench, **self.randomizer.arrays()}
