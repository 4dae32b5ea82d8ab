"""Many copies of one MuJoCo model, stepped one control step at a time."""

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from pacact_engine.core.features import Array
from pacact_engine.core.hardware import thread_count

# A warning ends its episode as a simulator fault. MuJoCo's own handler would also write a log file
# into the working directory.
mujoco.set_mju_user_warning(lambda _: None)


class Physics:
    def __init__(self, xml: str, count: int, control_hz: int) -> None:
        self.model = mujoco.MjModel.from_xml_string(xml)
        self.batch = Batch(self.model, count, min(count, thread_count()))
        self.substeps = round(1 / control_hz / self.model.opt.timestep)
        self._ramp = (np.arange(1, self.substeps + 1) / self.substeps)[:, None]

    def sensor(self, name: str) -> slice:
        sensor = self.model.sensor(name)
        return slice(sensor.adr[0], sensor.adr[0] + sensor.dim[0])

    def reset(self, ids: Array, joints: Array) -> None:
        """Put the arms at rest at `joints`, with the servos holding them there."""
        self.batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self.batch.qpos[ids, : joints.shape[1]] = joints
        self.batch.ctrl[ids] = joints

    def step(self, ids: Array, targets: Array, mocap_poses: Array | None = None) -> tuple[Array, Array]:
        """Ramp the servo targets to `targets`, (n, servos), over one control step.

        `mocap_poses`, (n, substeps, mocap bodies, 7), gives their positions and quaternions through the step.
        Returns the sensors at each substep, (n, substeps, sensors), and which simulations failed, (n,).
        A failed simulation's sensors read zero.
        """
        start = self.batch.ctrl[ids][:, None]
        control = start + self._ramp * (targets[:, None] - start)
        controlled = mujoco.mjtState.mjSTATE_CTRL.value
        if mocap_poses is not None:
            parts = (mocap_poses[..., :3], mocap_poses[..., 3:])
            control = np.dstack([control, *(part.reshape(len(ids), self.substeps, -1) for part in parts)])
            controlled |= mujoco.mjtState.mjSTATE_MOCAP_POS.value | mujoco.mjtState.mjSTATE_MOCAP_QUAT.value
        sensors = np.zeros((len(ids), self.substeps, self.model.nsensordata))
        try:
            self.batch.rollout(
                self.substeps,
                control,
                controlled,
                record=["sensordata"],
                ids=ids,
                out={"sensordata": sensors},
            )
            failed = np.zeros(len(ids), bool)
        except SimulationError as error:
            failed = np.isin(ids, error.ids)
        failed |= self.batch.warning[ids].reshape(len(ids), -1).any(axis=1)
        sensors[failed] = 0
        return sensors, failed
