"""Images that stay on the GPU, where they fit."""

import numpy as np
import torch

from pacact_engine.core.features import Array
from pacact_engine.data.chunks import Chunks

_MEMORY_SHARE = 0.5
_FRAMES_PER_COPY = 256


class DeviceFrames:
    def __init__(self, frames: Array, device: torch.device) -> None:
        self._frames = torch.empty(frames.shape, dtype=torch.uint8, device=device)
        for first in range(0, len(frames), _FRAMES_PER_COPY):
            self._frames[first : first + _FRAMES_PER_COPY] = torch.tensor(
                frames[first : first + _FRAMES_PER_COPY]
            )

    def __getitem__(self, indices: Array) -> torch.Tensor:
        return self._frames[torch.as_tensor(indices, device=self._frames.device)]


def move_images(chunks: Chunks, device: torch.device, free_bytes: int) -> bool:
    """Returns whether they moved. Images that are streamed, or too large, are loaded one batch ahead instead."""
    images = {key: one for key, one in chunks.inputs.items() if isinstance(one, np.ndarray) and one.ndim == 4}
    if not images or sum(one.nbytes for one in images.values()) > _MEMORY_SHARE * free_bytes:
        return False
    chunks.inputs |= {key: DeviceFrames(one, device) for key, one in images.items()}  # type: ignore[misc]
    return True
