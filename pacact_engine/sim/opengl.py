"""Camera images from MuJoCo's OpenGL renderer: through EGL on Linux, so no display is needed."""

import sys
import weakref
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import mujoco
import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.sim.cameras import RayCameras, Shots

_MAX_GEOMS = 1000
_CHECK_PX = 64
_MAX_WRONG_SHARE = 0.15
"""The renderers differ along edges, which OpenGL smooths: under a tenth of a 64 px frame."""
_ADVICE = "Install EGL (Debian: libegl1 and libgl1-mesa-dri), or set scene.renderer to rays."
_FREED: dict[ThreadPoolExecutor, list[Any]] = defaultdict(list)
"""Buffers that are no longer used, for their own thread to free."""


def _start() -> Any:
    """A context for the calling thread. Its own window is never drawn to."""
    try:
        if sys.platform == "linux":
            from mujoco.egl import GLContext
        else:
            from mujoco import GLContext
        context = GLContext(1, 1)
        context.make_current()
    except Exception as error:
        raise PacactError(f"OpenGL could not be started ({error}). {_ADVICE}") from None
    return context


@cache
def _drawing_thread(_number: int) -> tuple[ThreadPoolExecutor, Any]:
    """With its context. They last as long as the process, and all cameras share them."""
    thread = ThreadPoolExecutor(1)
    return thread, thread.submit(_start).result()


class _Canvas:
    """What one thread draws with."""

    def __init__(self, model: mujoco.MjModel, thread: ThreadPoolExecutor) -> None:
        self.thread, self._model, self._data = thread, model, mujoco.MjData(model)
        self._scene, self._options = mujoco.MjvScene(model, _MAX_GEOMS), mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._buffers = thread.submit(
            mujoco.MjrContext, model, mujoco.mjtFontScale.mjFONTSCALE_50.value
        ).result()
        # Freed in any other thread, the buffers' numbers would stand for that context's own.
        weakref.finalize(self, _FREED[thread].append, self._buffers)

    def draw(self, shots: Shots, rows: range, images: Array) -> None:
        while _FREED[self.thread]:
            _FREED[self.thread].pop().free()
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN.value, self._buffers)
        model, data, viewport = self._model, self._data, mujoco.MjrRect(0, 0, *images.shape[2:4])
        upside_down, camera = np.empty(images.shape[2:], np.uint8), mujoco.MjvCamera()
        camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        for row in rows:
            shots.pose(row, model, data)
            for camera.fixedcamid in range(model.ncam):
                mujoco.mjv_updateScene(
                    model, data, self._options, None, camera, mujoco.mjtCatBit.mjCAT_ALL.value, self._scene
                )
                mujoco.mjr_render(viewport, self._scene, self._buffers)
                mujoco.mjr_readPixels(upside_down, None, viewport, self._buffers)
                images[camera.fixedcamid, row] = upside_down[::-1]


class OpenGLCameras:
    def __init__(self, model: mujoco.MjModel, size_px: int, threads: int = 1) -> None:
        self._model, self._size_px, self._checked = model, size_px, False
        self._canvases = [_Canvas(model, _drawing_thread(number)[0]) for number in range(threads)]

    def _draw(self, shots: Shots, size_px: int) -> Array:
        count, threads = len(shots.qpos), len(self._canvases)
        images = np.empty((self._model.ncam, count, size_px, size_px, 3), np.uint8)
        shares = [
            canvas.thread.submit(canvas.draw, shots, range(number, count, threads), images)
            for number, canvas in enumerate(self._canvases)
        ]
        for share in shares:
            share.result()
        return images

    def _check(self, shot: Shots) -> None:
        """Headless OpenGL can return garbage without an error, so each thread's first frame meets ray casts."""
        known = RayCameras(self._model, _CHECK_PX).render(shot).astype(np.int16)
        wrong = (np.abs(self._draw(shot, _CHECK_PX) - known).max(axis=-1) > 24).mean(axis=(1, 2, 3)).max()
        if wrong > _MAX_WRONG_SHARE:
            raise PacactError(f"OpenGL drew a known frame wrongly, in {wrong:.0%} of its pixels. {_ADVICE}")

    def render(self, shots: Shots) -> Array:
        """(cameras, n, size, size, 3) uint8 images."""
        if not self._checked:
            self._check(Shots(*(values[:1].repeat(len(self._canvases), axis=0) for values in shots)))
            self._checked = True
        return self._draw(shots, self._size_px)
