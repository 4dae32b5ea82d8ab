"""Camera images from MuJoCo's OpenGL renderer: through EGL on Linux, so no display is needed."""

import sys
from functools import cache
from typing import Any

import mujoco
import numpy as np

from pacact_engine.errors import PacactError
from pacact_engine.features import Array
from pacact_engine.sim.cameras import RayCameras, Shots

_MAX_GEOMS = 1000
_CHECK_PX = 64
_MAX_WRONG_SHARE = 0.15
"""The renderers differ along edges, which OpenGL smooths: under a tenth of a 64 px frame."""
_ADVICE = "Install EGL (Debian: libegl1 and libgl1-mesa-dri), or set scene.renderer to rays."


@cache
def _context() -> Any:
    """One for the process. Its own window is never drawn to."""
    try:
        if sys.platform == "linux":
            from mujoco.egl import GLContext
        else:
            from mujoco import GLContext
        return GLContext(1, 1)
    except Exception as error:
        raise PacactError(f"OpenGL could not be started ({error}). {_ADVICE}") from None


class OpenGLCameras:
    def __init__(self, model: mujoco.MjModel, size_px: int) -> None:
        _context().make_current()
        self._model, self._size_px, self._data = model, size_px, mujoco.MjData(model)
        self._scene, self._options = mujoco.MjvScene(model, _MAX_GEOMS), mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._buffers = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50.value)
        self._checked = False

    def _draw(self, shots: Shots, size_px: int) -> Array:
        _context().make_current()
        # Cameras share one OpenGL context, and another may have bound its own buffer, or freed it.
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN.value, self._buffers)
        model, data, viewport = self._model, self._data, mujoco.MjrRect(0, 0, size_px, size_px)
        images = np.empty((model.ncam, len(shots.qpos), size_px, size_px, 3), np.uint8)
        upside_down = np.empty(images.shape[2:], np.uint8)
        camera = mujoco.MjvCamera()
        camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        for row in range(len(shots.qpos)):
            shots.pose(row, model, data)
            for camera.fixedcamid in range(model.ncam):
                mujoco.mjv_updateScene(
                    model, data, self._options, None, camera, mujoco.mjtCatBit.mjCAT_ALL.value, self._scene
                )
                mujoco.mjr_render(viewport, self._scene, self._buffers)
                mujoco.mjr_readPixels(upside_down, None, viewport, self._buffers)
                images[camera.fixedcamid, row] = upside_down[::-1]
        return images

    def _check(self, shot: Shots) -> None:
        """Headless OpenGL can return garbage without an error, so one frame is compared with ray casts."""
        known = RayCameras(self._model, _CHECK_PX).render(shot).astype(np.int16)
        wrong = (np.abs(self._draw(shot, _CHECK_PX) - known).max(axis=-1) > 24).mean(axis=(1, 2, 3)).max()
        if wrong > _MAX_WRONG_SHARE:
            raise PacactError(f"OpenGL drew a known frame wrongly, in {wrong:.0%} of its pixels. {_ADVICE}")

    def render(self, shots: Shots) -> Array:
        """(cameras, n, size, size, 3) uint8 images."""
        if not self._checked:
            self._check(Shots(*(values[:1] for values in shots)))
            self._checked = True
        return self._draw(shots, self._size_px)
