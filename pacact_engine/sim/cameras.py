"""Flat-shaded camera images from ray casts. Needs no GPU, display or OpenGL."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import mujoco
import numpy as np

from pacact_engine.features import Array
from pacact_engine.sim.arm import UNSEEN_GROUP
from pacact_engine.sim.lighting import AMBIENT, TO_LIGHT

_BACKGROUND = (0.1, 0.12, 0.15)


class Shots(NamedTuple):
    """What to draw. Every array has one row for each shot."""

    qpos: Array
    mocap_pos: Array
    camera_shift_m: Array
    """(n, cameras, 3), in each camera's own frame."""
    camera_turn: Array
    """(n, cameras, 3, 3)."""

    def pose(self, row: int, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        data.qpos, data.mocap_pos = self.qpos[row], self.mocap_pos[row]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
        frames = data.cam_xmat.reshape(-1, 3, 3)
        data.cam_xpos += (frames @ self.camera_shift_m[row, :, :, None])[..., 0]
        frames[:] = frames @ self.camera_turn[row]


def _pixel_rays(fovy_deg: float, size_px: int) -> Array:
    """(size * size, 3) directions in the camera's frame: x right, y up, looking along -z."""
    offsets = ((np.arange(size_px) + 0.5) / size_px * 2 - 1) * np.tan(np.radians(fovy_deg) / 2)
    right, up = np.meshgrid(offsets, -offsets)
    return np.stack([right, up, -np.ones_like(up)], axis=-1).reshape(-1, 3)


class RayCameras:
    def __init__(self, model: mujoco.MjModel, size_px: int, threads: int = 1) -> None:
        self._model, self._size_px = model, size_px
        self._rays = [_pixel_rays(fovy, size_px) for fovy in model.cam_fovy]
        # A miss has the geom id -1, which picks the last row.
        self._colours = (255 * np.vstack([model.geom_rgba[:, :3], _BACKGROUND])).astype(np.float32)
        self._groups = (np.arange(mujoco.mjNGROUP) != UNSEEN_GROUP).astype(np.uint8)
        self._scratch = [mujoco.MjData(model) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(threads)

    def render(self, shots: Shots) -> Array:
        """(cameras, n, size, size, 3) uint8 images."""
        count = len(shots.qpos)
        images = np.empty((len(self._rays), count, self._size_px**2, 3), np.uint8)

        def render_share(thread: int) -> None:
            data = self._scratch[thread]
            for row in range(thread, count, len(self._scratch)):
                shots.pose(row, self._model, data)
                self._cast(data, images[:, row])

        list(self._pool.map(render_share, range(len(self._scratch))))
        return images.reshape(len(self._rays), count, self._size_px, self._size_px, 3)

    def _cast(self, data: mujoco.MjData, out: Array) -> None:
        model, count = self._model, self._size_px**2
        geom, distance, normal = np.empty(count, np.int32), np.empty(count), np.empty(3 * count)
        for camera, rays in enumerate(self._rays):
            world = (rays @ data.cam_xmat[camera].reshape(3, 3).T).ravel()
            origin = data.cam_xpos[camera]
            mujoco.mj_multiRay(
                model, data, origin, world, self._groups, True, -1, geom, distance, normal, count, 10.0
            )
            light = np.maximum(normal.reshape(-1, 3) @ TO_LIGHT, 0).astype(np.float32)
            out[camera] = self._colours.take(geom, axis=0) * (AMBIENT + (1 - AMBIENT) * light)[:, None]
