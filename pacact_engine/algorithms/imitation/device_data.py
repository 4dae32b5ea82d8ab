"""Images that stay on the GPU, where they fit."""

import numpy as np
import torch

from pacact_engine.core.features import Array
from pacact_engine.data.chunks import Chunks

_MEMORY_SHARE = 0.5
_FRAMES_PER_COPY = 256


class DeviceFrames:
    """One camera's frames on a device. torch cannot index uint16 there, so depth is kept as the same bits signed."""

    def __init__(self, frames: Array, device: torch.device) -> None:
        self._is_depth = frames.dtype == np.uint16
        if self._is_depth:
            frames = frames.view(np.int16)
        self._frames = torch.empty(
            frames.shape, dtype=torch.int16 if self._is_depth else torch.uint8, device=device
        )
        for first in range(0, len(frames), _FRAMES_PER_COPY):
            part = slice(first, first + _FRAMES_PER_COPY)
            self._frames[part] = torch.tensor(frames[part])

    def __getitem__(self, indices: Array) -> torch.Tensor:
        frames = self._frames[torch.as_tensor(indices, device=self._frames.device)]
        return frames.int() & 0xFFFF if self._is_depth else frames


def move_images(chunks: Chunks, device: torch.device, free_bytes: int) -> bool:
    """Returns whether they moved. Images that are streamed, or too large, are loaded one batch ahead instead."""
    images = {key: one for key, one in chunks.inputs.items() if isinstance(one, np.ndarray) and one.ndim == 4}
    if not images or sum(one.nbytes for one in images.values()) > _MEMORY_SHARE * free_bytes:
        return False
    chunks.inputs |= {key: DeviceFrames(one, device) for key, one in images.items()}  # type: ignore[misc]
    return True
