"""Setting the servos and the contact so that every arm meets its part with the cell's stiffness.

The two are springs in series. Most of the give is the servos', so the tip stays near the surface, and the joint
angles show where that is.
"""

import mujoco
import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.tasks.cell.layout import MM, Cell, Compliance
from pacact_engine.tasks.cell.scene import IMPEDANCE, physics_scene

_CONTACT_SHARE = 0.25
"""Of a command's depth, this much is the tip sinking into the part."""
_CONTACT_DAMPING_S = 0.02
"""The contact's damping over its stiffness."""
_LEAST_CONTACT_TIME_S = 0.02
"""MuJoCo needs two physics steps, also when a disturbance has made the contact four times as stiff."""
_LEAST_LAG_S = 0.0275
_DAMPING_RATIO = 0.85
_MAX_FREQUENCY_RAD_S = 70.0


def _model(cell: Cell) -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_string(physics_scene(cell))


def servos(cell: Cell, joints: Array) -> Compliance:
    """Return gains that give the tool its stiffness along its axis, in the stiffest of (n, joints) postures.

    Rotor inertia makes every joint equally slow, so that the tool lags along its way and does not stray from it.
    """
    layout, model = cell.layout, _model(cell)
    frames, jacobians = layout.arm.frame_and_jacobian(joints)
    levers_m = np.einsum("ni,nij->nj", frames[:, :3, 2], jacobians[:, :3])
    stiffness_n_per_m = layout.file.stiffness_n_per_mm / MM / (1 - _CONTACT_SHARE)
    gain = stiffness_n_per_m * np.square(levers_m).sum(axis=1).min()

    data = mujoco.MjData(model)
    data.qpos = layout.rest_rad
    mujoco.mj_forward(model, data)
    inertias = np.empty(model.nv)
    for joint, acceleration in enumerate(np.eye(model.nv)):
        torques = np.empty(model.nv)
        mujoco.mj_mulM(model, data, torques, acceleration)
        inertias[joint] = torques[joint] - model.dof_armature[joint]
    inertia = max(1.2 * inertias.max(), gain / _MAX_FREQUENCY_RAD_S**2)
    return Compliance(
        servo_n_m_per_rad=round(gain, 1),
        servo_lag_s=round(max(_LEAST_LAG_S, 2 * _DAMPING_RATIO * np.sqrt(inertia / gain)), 4),
        armatures_kg_m2=(inertia - inertias).round(4).tolist(),
    )


def with_contact(cell: Cell) -> Compliance:
    """Return the cell's servos, with the contact's `solref` for them.

    With impedance d, the tool's inverse mass A, and solref (t, z), MuJoCo's contact has the stiffness
    1 / ((1 - d) A t² z²) and the damping 2 / ((1 - d) A t).
    """
    softness = (1 - IMPEDANCE) * _model(cell).body("tool").invweight0[0]
    stiffness_n_per_m = cell.layout.file.stiffness_n_per_mm / MM / _CONTACT_SHARE
    time_s = max(2 / (softness * stiffness_n_per_m * _CONTACT_DAMPING_S), _LEAST_CONTACT_TIME_S)
    ratio = 1 / (time_s * np.sqrt(softness * stiffness_n_per_m))
    changes = {"contact_time_s": round(float(time_s), 5), "contact_damping_ratio": round(float(ratio), 5)}
    return cell.layout.compliance.model_copy(update=changes)
