"""robosuite's NutAssemblySquare, stepped by its own code, and drawn apart from the steps."""

import logging
from typing import Any

import mujoco
import numpy as np

from pacact_engine.core.features import ENVIRONMENT_STATE, IMAGE_PREFIX, STATE, Array, Observation
from pacact_engine.tasks.isolated.gripping import GripperForces, distance_mm, from_above
from pacact_engine.tasks.isolated.progress import Progress
from pacact_engine.tasks.isolated.simulator import Report, Simulator
from pacact_engine.tasks.robosuite.script import (
    GRIP_SITE,
    HANDLE_SITE,
    NUT_BODY,
    OVER_PEG_M,
    PEG_M,
    TABLE_M,
    Script,
)

# As it is imported, robosuite warns of extras that we do not use, and it logs a line for each robot that it builds.
logging.disable(logging.WARNING)

from robosuite.environments.manipulation.nut_assembly import NutAssemblySquare  # noqa: E402
from robosuite.utils.binding_utils import MjSim  # noqa: E402

_CAMERAS = {f"{IMAGE_PREFIX}front": "agentview", f"{IMAGE_PREFIX}wrist": "robot0_eye_in_hand"}
_IMAGE_SIZE_PX = 84
_HAND_BODY = "robot0_right_hand"
_SCALE_M = 0.1
_AT_HANDLE_MM = 15.0
_LIFTED_M = 0.06
_AROUND_PEG_MM = 15.0
_PEG_HEIGHT_M = 0.13


class _FeelingSquare(NutAssemblySquare):  # type: ignore[misc]
    """The package's environment, without its sensors, which cost more than its physics."""

    _shared_model: Any = None
    """The compiled model takes over 100 MB, and no episode changes it."""
    forces: GripperForces | None = None
    shown_qpos: Array
    """The package reads positions and cameras after a step without refreshing them, so they show this state."""

    sim: MjSim

    def _initialize_sim(self, xml_string: str | None = None) -> None:
        if _FeelingSquare._shared_model is None:
            super()._initialize_sim(xml_string)
            _FeelingSquare._shared_model = self.sim.model._model
            return
        self.sim = MjSim(_FeelingSquare._shared_model)
        self.sim.forward()
        self.initialize_time(self.control_freq)

    def _pre_action(self, action: Array, policy_step: bool = False) -> None:
        self.shown_qpos = self.sim.data.qpos.copy()
        super()._pre_action(action, policy_step)

    def _setup_observables(self) -> dict[str, Any]:
        self.nut_id_to_sensors: dict[int, list[str]] = {}
        return {}

    def _update_observables(self, force: bool = False) -> None:
        if self.forces and not force:
            self.forces.sample(self.sim.data._data)


def _environment(can_draw: bool) -> Any:
    return _FeelingSquare(
        robots="Panda",
        has_offscreen_renderer=can_draw,
        use_camera_obs=False,
        hard_reset=False,
        ignore_done=True,
    )


class Square(Simulator):
    """A pose is MuJoCo's `qpos`."""

    demonstration_noise = np.array([0.05, 0.05, 0.05, 0.02, 0.02, 0.02, 0.0])

    def __init__(self) -> None:
        self._env: Any = None

    def reset(self, seed: int) -> Report:
        """Start the episode that `robosuite.make(..., seed=seed)` and one `reset` give."""
        if self._env is None:
            self._env = _environment(can_draw=False)
        env = self._env
        # The samplers share this generator. The package's constructor draws one episode from it, before any reset.
        env.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        env._reset_internal()
        env.reset()
        self._data = env.sim.data._data
        env.forces = GripperForces(env.sim.model._model, [_HAND_BODY])
        env.shown_qpos = self._data.qpos.copy()
        self._progress = Progress()
        self._script = Script(self._data).actions()
        return self._report(reward=0.0)

    def step(self, action: Array) -> Report:
        _, reward, _, _ = self._env.step(action)
        return self._report(reward)

    def demonstrate(self) -> Array:
        return next(self._script)

    def _remaining_mm(self, to_handle_mm: float, nut_m: Array) -> float:
        """The way leads to the handle, over the peg's top, and down the peg."""
        if distance_mm(nut_m[:2], PEG_M[:2]) < _AROUND_PEG_MM:
            return distance_mm(nut_m, PEG_M)
        return to_handle_mm + distance_mm(nut_m, OVER_PEG_M) + distance_mm(OVER_PEG_M, PEG_M)

    def _report(self, reward: float) -> Report:
        data, robot = self._data, self._env.robots[0]
        grip, handle, nut = data.site(GRIP_SITE), data.site(HANDLE_SITE), data.body(NUT_BODY)
        fingers_m = data.qpos[robot._ref_gripper_joint_pos_indexes["right"]]
        to_handle_mm = distance_mm(grip.xpos, handle.xpos)
        height_m = nut.xpos[2] - TABLE_M[2]
        is_over_peg = distance_mm(nut.xpos[:2], PEG_M[:2]) < _AROUND_PEG_MM
        reached = (
            to_handle_mm < _AT_HANDLE_MM,
            height_m > _LIFTED_M,
            is_over_peg,
            is_over_peg and height_m < _PEG_HEIGHT_M - 0.02,
            reward > 0,
        )
        signals = self._progress.signals(self._remaining_mm(to_handle_mm, nut.xpos), reached, reward)
        force_n, peak_force_n = self._env.forces.take()
        places_m = np.concatenate(
            [grip.xpos - TABLE_M, handle.xpos - grip.xpos, nut.xpos - PEG_M, 4 * fingers_m]
        )
        speeds = data.qvel[robot._ref_joint_vel_indexes]
        return Report(
            # robosuite writes quaternions as x, y, z, w.
            observation={
                STATE: np.concatenate([grip.xpos, np.roll(data.body(_HAND_BODY).xquat, -1), fingers_m]),
                ENVIRONMENT_STATE: np.concatenate([nut.xpos, np.roll(nut.xquat, -1)]),
            },
            pose=self._env.shown_qpos,
            true_state=np.concatenate([places_m / _SCALE_M, grip.xmat[:6], nut.xmat[:6], speeds]),
            success=reward > 0,
            fault=bool(data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number),
            signals=signals,
            regions=self._progress.milestones,
            coverage=self._progress.milestones / len(reached),
            tip_m=grip.xpos - TABLE_M,
            loose_part=from_above(nut, TABLE_M),
            force_n=force_n,
            peak_force_n=peak_force_n,
        )

    def draw(self, pose: Array) -> Observation:
        if self._env is None:
            self._env = _environment(can_draw=True)
            self._env.reset()
        sim = self._env.sim
        sim.data.qpos[:] = pose
        mujoco.mj_fwdPosition(sim.model._model, sim.data._data)
        # OpenGL's rows run from the bottom up.
        return {
            key: sim.render(camera_name=camera, width=_IMAGE_SIZE_PX, height=_IMAGE_SIZE_PX)[::-1]
            for key, camera in _CAMERAS.items()
        }
