"""The six-axis sensor at the site `sensor`, between the flange and the body `tool`."""

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.sim.physics import Physics

SENSORS = """
<force name="force" site="sensor"/>
<torque name="torque" site="sensor"/>
<framezaxis name="up" objtype="xbody" objname="world" reftype="site" refname="sensor"/>"""


class ForceSensor:
    def __init__(self, physics: Physics) -> None:
        model, tool = physics.model, physics.model.body("tool")
        self._weight_n = tool.subtreemass[0] * -model.opt.gravity[2]
        self._centre_m = tool.ipos.copy()
        self._force, self._torque, self._up = map(physics.sensor, ("force", "torque", "up"))

    def read(self, sensors: Array) -> tuple[Array, Array]:
        """Less the tool's weight: the force's size at each substep, (n, substeps), and the last wrench, (n, 6)."""
        weight = self._weight_n * sensors[..., self._up]
        force = sensors[..., self._force] - weight
        torque = sensors[:, -1, self._torque] - np.cross(self._centre_m, weight[:, -1])
        return np.linalg.norm(force, axis=-1), np.hstack([force[:, -1], torque])
