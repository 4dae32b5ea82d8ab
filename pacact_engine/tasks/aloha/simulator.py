"""gym-aloha's environments, stepped by their own code. As shipped, they draw three cameras at every step."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import mujoco
import numpy as np
from dm_control.mujoco import Physics, wrapper
from dm_control.rl import control
from gym_aloha.constants import DT
from gym_aloha.env import AlohaEnv

from pacact_engine.core.features import ENVIRONMENT_STATE, IMAGE_PREFIX, STATE, Array, Observation
from pacact_engine.tasks.aloha import script
from pacact_engine.tasks.aloha.arms import GRIPPERS, LEFT, RIGHT, Arms, grasp_point_m
from pacact_engine.tasks.isolated.gripping import GripperForces, distance_mm, from_above
from pacact_engine.tasks.isolated.progress import Progress
from pacact_engine.tasks.isolated.simulator import Report, Simulator

_ORIGIN_M = np.array([0.0, 0.5, 0.0])
"""On the table, midway between the arms."""
_STAGES = (1, 2, 3, 4)
"""The package's rewards, of which the last is success."""
_LIFTED_M = 0.1
_SCALE_M = 0.1


@cache
def _shipped(task: str) -> Any:
    """Return the package's own environment, whose model all the copies in this process share."""
    return AlohaEnv(task)


@cache
def _scratch(task: str) -> Any:
    return mujoco.MjData(_shipped(task)._env.physics.model.ptr)


class _FeelingPhysics(Physics):  # type: ignore[misc]
    """Takes the same physics steps as dm_control, and reads the grippers' forces after each."""

    forces: GripperForces

    def _step_with_up_to_date_position_velocity(self, nstep: int = 1) -> None:
        model, data = self.model.ptr, self.data.ptr
        for _ in range(nstep):
            mujoco.mj_step2(model, data)
            self.forces.sample(data)
            mujoco.mj_step1(model, data)


class _BlindEnv(AlohaEnv):  # type: ignore[misc]
    """The package's environment, whose observations hold no images."""

    def _make_env_task(self, task_name: str) -> Any:
        shipped = _shipped(task_name)._env
        physics = _FeelingPhysics(wrapper.MjData(shipped.physics.model))
        physics.forces = GripperForces(physics.model.ptr, GRIPPERS)
        task = type(shipped.task)()
        task.get_observation = lambda physics: {}
        return control.Environment(physics, task, control_timestep=DT)

    def _format_raw_obs(self, raw_obs: Any) -> Any:
        return raw_obs


class _Aloha(Simulator):
    """A pose is MuJoCo's `qpos`."""

    def __init__(
        self, task: str, objects: list[str], demonstrator: Callable[[Arms, Any], Iterator[Array]]
    ) -> None:
        self._env = _BlindEnv(task)
        self._task = self._env._env.task
        self._physics = self._env._env.physics
        self._data = self._physics.data.ptr
        self._objects = [self._data.body(name) for name in objects]
        self._demonstrator = demonstrator
        self._script: Iterator[Array] | None = None

    @abstractmethod
    def _remaining_mm(self, left_m: Array, right_m: Array) -> float:
        """Return the distances that are still to go, given the two grasp points."""

    def _lift_left_mm(self) -> float:
        return 1e3 * sum(max(_LIFTED_M - body.xpos[2], 0) for body in self._objects)

    def reset(self, seed: int) -> Report:
        # The package hands its seed to NumPy's RandomState, which takes 32 bits. Training's seeds are longer,
        # and are folded into the upper half of that range, far from the usual seeds of tests.
        self._env.reset(seed=seed if seed < 2**32 else 2**31 + seed % 2**31)
        self._physics.forces.take()
        self._progress = Progress()
        self._script = None
        return self._report(stage=0)

    def step(self, action: Array) -> Report:
        try:
            _, stage, _, _, _ = self._env.step(action)
        except control.PhysicsError:
            self._physics.reset()
            return self._report(stage=0, fault=True)
        return self._report(stage)

    def demonstrate(self) -> Array:
        if self._script is None:
            arms = Arms(self._physics.model.ptr, _scratch(self._env.task), self._task.get_qpos(self._physics))
            self._script = self._demonstrator(arms, self._data)
        return next(self._script)

    def _true_state(self, joints: Array, grasp_points_m: list[Array]) -> Array:
        """The joints and their speeds, and each object's axes and its place from the origin and each gripper."""
        parts = [joints, self._task.get_qvel(self._physics)]
        for body in self._objects:
            parts += [(body.xpos - point_m) / _SCALE_M for point_m in (_ORIGIN_M, *grasp_points_m)]
            parts.append(body.xmat[:6])
        return np.concatenate(parts)

    def _report(self, stage: int, fault: bool = False) -> Report:
        joints = self._task.get_qpos(self._physics)
        left_m, right_m = grasp_point_m(self._data, LEFT), grasp_point_m(self._data, RIGHT)
        reached = [stage >= number for number in _STAGES]
        signals = self._progress.signals(self._remaining_mm(left_m, right_m), reached, stage)
        force_n, peak_force_n = self._physics.forces.take()
        return Report(
            observation={STATE: joints, ENVIRONMENT_STATE: self._task.get_env_state(self._physics)},
            pose=self._data.qpos.copy(),
            true_state=self._true_state(joints, [left_m, right_m]),
            success=reached[-1],
            fault=fault,
            signals=signals,
            regions=self._progress.milestones,
            coverage=self._progress.milestones / len(reached),
            tip_m=right_m - _ORIGIN_M,
            loose_part=np.concatenate([from_above(body, _ORIGIN_M) for body in self._objects]),
            force_n=force_n,
            peak_force_n=peak_force_n,
        )

    def draw(self, pose: Array) -> Observation:
        self._data.qpos[:] = pose
        mujoco.mj_fwdPosition(self._physics.model.ptr, self._data)
        return {f"{IMAGE_PREFIX}top": self._env._render()}


class Transfer(_Aloha):
    """The right arm hands a cube to the left."""

    def __init__(self) -> None:
        super().__init__("transfer_cube", ["box"], script.transfer)

    def _remaining_mm(self, left_m: Array, right_m: Array) -> float:
        cube_m = self._objects[0].xpos
        return distance_mm(right_m, cube_m) + self._lift_left_mm() + distance_mm(left_m, cube_m)


class Insertion(_Aloha):
    """The right arm puts a peg into a socket that the left holds."""

    def __init__(self) -> None:
        super().__init__("insertion", ["peg", "socket"], script.insertion)

    def _remaining_mm(self, left_m: Array, right_m: Array) -> float:
        peg, socket = self._objects
        reaching_mm = distance_mm(right_m, peg.xpos) + distance_mm(left_m, socket.xpos)
        tip_m = peg.xpos - 0.06 * peg.xmat[::3]
        pin_m = socket.xpos + 0.04 * socket.xmat[::3]
        return reaching_mm + self._lift_left_mm() + distance_mm(tip_m, pin_m)
