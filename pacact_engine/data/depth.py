"""Depth images. However a dataset stores them, they are read as (height, width, 1) uint16 millimetres."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from pacact_engine.core.features import Array

_LARGEST_CODE = 4095
_FAR_TO_NEAR = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
"""Five stops of the viridis colour map."""


def millimetres(depths: Array, mm_per_unit: float) -> Array:
    """Convert (height, width) depths. What is not finite becomes 0, which stands for no reading."""
    scaled = np.nan_to_num(depths * float(mm_per_unit), nan=0, posinf=0, neginf=0)
    return scaled.round().clip(0, np.iinfo(np.uint16).max).astype(np.uint16)[..., None]


class Quantisation(BaseModel):
    """How LeRobot packs depth into a 12-bit video, as a camera's `info` says. Lengths are in metres."""

    near_m: float = Field(0.01, alias="video.depth_min")
    far_m: float = Field(10.0, alias="video.depth_max")
    shift_m: float = Field(3.5, alias="video.shift")
    logarithmic: bool = Field(True, alias="video.use_log")

    def depths(self, codes: Array) -> Array:
        """Codes step evenly from near to far: in depth, or if `logarithmic` in log(depth + shift)."""
        near, far = self.near_m + self.shift_m, self.far_m + self.shift_m
        share = codes / _LARGEST_CODE
        shifted = near * (far / near) ** share if self.logarithmic else near + (far - near) * share
        return millimetres(shifted - self.shift_m, 1000)


def from_video(values: Array, info: dict[str, Any]) -> Array:
    """Convert a grey frame: 16 bits are millimetres, and 12 bits are LeRobot's codes."""
    if str(info.get("video.pix_fmt")).startswith("gray16"):
        return values[..., None]
    return Quantisation.model_validate(info).depths(values)


def coloured(depths: Array, near_mm: float, far_mm: float) -> Array:
    """Draw depths as uint8 RGB, from yellow at `near_mm` to purple at `far_mm`. No reading is black."""
    stops = np.linspace(near_mm, max(far_mm, near_mm + 1), len(_FAR_TO_NEAR))
    channels = [np.interp(depths[..., 0], stops, channel[::-1]) for channel in _FAR_TO_NEAR.T]
    return np.where(depths > 0, np.stack(channels, axis=-1), 0).round().astype(np.uint8)
