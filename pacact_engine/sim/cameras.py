"""Flat-shaded camera images from ray casts. Needs no GPU, display or OpenGL."""

import copy
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.sim.arm import UNSEEN_GROUP
from pacact_engine.sim.lighting import AMBIENT, TO_LIGHT

_BACKGROUND = (0.1, 0.12, 0.15)
_TO_LIGHT = np.array(TO_LIGHT)
_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_BACKDROP_BYTES = 30e6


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
    """A fixed camera sees the same backdrop all through an episode, so only the pixels near what moves are cast."""

    def __init__(self, model: mujoco.MjModel, size_px: int, threads: int = 1) -> None:
        self._model, self._size_px = model, size_px
        self._rays = [_pixel_rays(fovy, size_px).reshape(size_px, size_px, 3) for fovy in model.cam_fovy]
        self._pixel_slopes = [float(rays[0, 1, 0] - rays[0, 0, 0]) for rays in self._rays]
        # A miss has the geom id -1, which picks the last colour.
        self._colours = (255 * np.vstack([model.geom_rgba[:, :3], _BACKGROUND])).astype(np.float32).T.copy()
        self._groups = (np.arange(mujoco.mjNGROUP) != UNSEEN_GROUP).astype(np.uint8)
        self._scratch = [mujoco.MjData(model) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(threads)

        jointed = model.body_dofnum > 0
        for body, parent in enumerate(model.body_parentid):
            jointed[body] |= jointed[parent]
        self._moving = np.flatnonzero(jointed[model.geom_bodyid] & (model.geom_group != UNSEEN_GROUP))
        boxes = model.geom_aabb[self._moving, None]
        self._corners = boxes[..., :3] + _CORNERS * boxes[..., 3:]
        self._emptied = copy.copy(model)
        self._emptied.geom_group[self._moving] = UNSEEN_GROUP
        self._backdrops: dict[bytes, Array] = {}

    def render(self, shots: Shots) -> Array:
        """(cameras, n, size, size, 3) uint8 images."""
        count = len(shots.qpos)
        images = np.empty((len(self._rays), count, self._size_px, self._size_px, 3), np.uint8)
        if len(self._backdrops) * 3 * self._size_px**2 > _BACKDROP_BYTES:
            self._backdrops.clear()

        def render_share(thread: int) -> None:
            data = self._scratch[thread]
            for row in range(thread, count, len(self._scratch)):
                shots.pose(row, self._model, data)
                for camera, image in enumerate(images[:, row]):
                    self._draw(data, camera, image)

        list(self._pool.map(render_share, range(len(self._scratch))))
        return images

    def _draw(self, data: mujoco.MjData, camera: int, out: Array) -> None:
        window = slice(None), slice(None)
        if not self._model.cam_bodyid[camera]:
            key = b"".join(
                one.tobytes() for one in (data.cam_xpos[camera], data.cam_xmat[camera], data.mocap_pos)
            )
            if key not in self._backdrops:
                self._backdrops[key] = self._cast(self._emptied, data, camera, window)
            out[:], window = self._backdrops[key], self._window(data, camera)
        out[window] = self._cast(self._model, data, camera, window)

    def _window(self, data: mujoco.MjData, camera: int) -> tuple[slice, slice]:
        """The rows and columns around the bounding boxes of all that moves."""
        frames = data.geom_xmat[self._moving].reshape(-1, 3, 3).transpose(0, 2, 1)
        offsets = self._corners @ frames + (data.geom_xpos[self._moving, None] - data.cam_xpos[camera])
        corners = data.cam_xmat[camera].reshape(3, 3).T @ offsets.reshape(-1, 3).T
        if corners[2].max() >= 0:
            return slice(None), slice(None)
        slopes = corners[:2] / corners[2]
        (right, top), (left, bottom) = slopes.min(axis=1).tolist(), slopes.max(axis=1).tolist()
        return self._span(camera, top, bottom), self._span(camera, -left, -right)

    def _span(self, camera: int, least_slope: float, most_slope: float) -> slice:
        """Return the pixels along one axis of the image that lie between two slopes."""
        size, step = self._size_px, self._pixel_slopes[camera]
        first, last = (int(min(max(slope / step + size / 2, 0), size)) for slope in (least_slope, most_slope))
        return slice(first, last + 1)

    def _cast(
        self, model: mujoco.MjModel, data: mujoco.MjData, camera: int, window: tuple[slice, slice]
    ) -> Array:
        rays = self._rays[camera][window]
        count = rays.size // 3
        geom, distance, normal = np.empty(count, np.int32), np.empty(count), np.empty(3 * count)
        world, origin = (
            (rays.reshape(-1, 3) @ data.cam_xmat[camera].reshape(3, 3).T.copy()).ravel(),
            data.cam_xpos[camera],
        )
        if count:
            mujoco.mj_multiRay(
                model, data, origin, world, self._groups, True, -1, geom, distance, normal, count, 10.0
            )
        shade = (normal.reshape(-1, 3) @ _TO_LIGHT).astype(np.float32)
        np.maximum(shade, 0, out=shade)
        shade *= 1 - AMBIENT
        shade += AMBIENT
        # Channel by channel: broadcasting over a last axis of 3 is several times slower.
        image = np.empty((count, 3), np.uint8)
        np.multiply(self._colours.take(geom, axis=1), shade, out=image.T, casting="unsafe")
        return image.reshape(rays.shape)
