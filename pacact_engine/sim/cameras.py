"""Flat-shaded camera images from ray casts. Needs no GPU, display or OpenGL."""

from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np

from pacact_engine.features import Array
from pacact_engine.sim.arm import UNSEEN_GROUP
from pacact_engine.sim.physics import Physics

_TO_LIGHT = np.array([0.3, -0.4, 0.866])
_AMBIENT = 0.45
_BACKGROUND = (0.1, 0.12, 0.15)


def _pixel_rays(fovy_deg: float, size_px: int) -> Array:
    """(size * size, 3) directions in the camera's frame: x right, y up, looking along -z."""
    offsets = ((np.arange(size_px) + 0.5) / size_px * 2 - 1) * np.tan(np.radians(fovy_deg) / 2)
    right, up = np.meshgrid(offsets, -offsets)
    return np.stack([right, up, -np.ones_like(up)], axis=-1).reshape(-1, 3)


class RayCameras:
    def __init__(self, physics: Physics, size_px: int) -> None:
        self._batch, self._model, self._size_px = physics.batch, physics.model, size_px
        model = physics.model
        self.names = [model.camera(index).name for index in range(model.ncam)]
        self._rays = [_pixel_rays(fovy, size_px) for fovy in model.cam_fovy]
        # A miss has the geom id -1, which picks the last row.
        self._colours = (255 * np.vstack([model.geom_rgba[:, :3], _BACKGROUND])).astype(np.float32)
        self._groups = (np.arange(mujoco.mjNGROUP) != UNSEEN_GROUP).astype(np.uint8)
        self._scratch = [mujoco.MjData(model) for _ in range(physics.batch.nthread)]
        self._pool = ThreadPoolExecutor(len(self._scratch))

    def render(self, ids: Array) -> dict[str, Array]:
        """Each camera's (n, size, size, 3) uint8 images of the simulations `ids`."""
        images = np.empty((len(self.names), len(ids), self._size_px**2, 3), np.uint8)
        qpos, mocap = self._batch.qpos[ids], self._batch.mocap_pos[ids]

        def render_share(thread: int) -> None:
            data = self._scratch[thread]
            for row in range(thread, len(ids), len(self._scratch)):
                data.qpos, data.mocap_pos = qpos[row], mocap[row]
                self._cast(data, images[:, row])

        list(self._pool.map(render_share, range(len(self._scratch))))
        shape = (len(ids), self._size_px, self._size_px, 3)
        return {name: image.reshape(shape) for name, image in zip(self.names, images, strict=True)}

    def _cast(self, data: mujoco.MjData, out: Array) -> None:
        model, count = self._model, self._size_px**2
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
        geom, distance, normal = np.empty(count, np.int32), np.empty(count), np.empty(3 * count)
        for camera, rays in enumerate(self._rays):
            world = (rays @ data.cam_xmat[camera].reshape(3, 3).T).ravel()
            origin = data.cam_xpos[camera]
            mujoco.mj_multiRay(
                model, data, origin, world, self._groups, True, -1, geom, distance, normal, count, 10.0
            )
            light = np.maximum(normal.reshape(-1, 3) @ _TO_LIGHT, 0).astype(np.float32)
            out[camera] = self._colours.take(geom, axis=0) * (_AMBIENT + (1 - _AMBIENT) * light)[:, None]
