"""Image augmentation: random changes of brightness, colour and position, for any camera's images."""

import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pacact_engine.core.features import Array, Observation, is_depth, split_key
from pacact_engine.spec.settings import Augment


def _shifted(images: Tensor, shifts_px: Array) -> Tensor:
    """Move each of (n, height, width, channels) images by its (rows, columns). The edge's pixels fill the gap."""
    height, width = images.shape[1:3]
    rows = (np.arange(height) - shifts_px[:, :1]).clip(0, height - 1)
    columns = (np.arange(width) - shifts_px[:, 1:]).clip(0, width - 1)
    first_rows = height * np.arange(len(images))[:, None]
    pixels = width * (first_rows + rows)[:, :, None] + columns[:, None, :]
    order = torch.as_tensor(pixels.ravel(), device=images.device)
    return images.flatten(0, 2).index_select(0, order).view(images.shape)


def _scaled(images: Tensor, gains: Array) -> Tensor:
    """Multiply each colour image by its three gains. Whole rows at a time is several times faster than pixels."""
    row_gains = torch.as_tensor(np.tile(gains, images.shape[2]), dtype=torch.float32, device=images.device)
    scaled = images.flatten(2).float().mul_(row_gains[:, None]).round_().clamp_(max=255)
    return scaled.to(torch.uint8).view(images.shape)


def _augmented(values: Any, settings: Augment, rng: np.random.Generator) -> Any:
    count, height, width = values.shape[:3]
    is_array = isinstance(values, np.ndarray)
    # torch cannot index unsigned 16-bit depth.
    images = torch.as_tensor(values.astype(np.int32) if is_array and is_depth(values.shape[1:]) else values)
    if settings.shift:
        reach_px = np.maximum(np.round(settings.shift * np.array([height, width])), 1).astype(int)
        images = _shifted(images, rng.integers(-reach_px, reach_px + 1, (count, 2)))
    if (settings.brightness or settings.colour) and not is_depth(values.shape[1:]):
        brightness = (1 + settings.brightness) ** rng.uniform(-1, 1, (count, 1))
        colour = (1 + settings.colour) ** rng.uniform(-1, 1, (count, 3))
        images = _scaled(images, brightness * colour)
    return images.numpy().astype(values.dtype, copy=False) if is_array else images


def augment(observation: Observation, settings: Augment, seed: int) -> Observation:
    """Return a batch of observations with its images changed, and all else as it was.

    The changes follow from the seed, the camera and the row alone. So a sample's past and future frames are
    changed as its present frame is, and motion between them is kept.
    """
    changed = dict(observation)
    for key, values in observation.items():
        if values.ndim == 4:
            camera = split_key(key)[0]
            changed[key] = _augmented(
                values, settings, np.random.default_rng([seed, zlib.crc32(camera.encode())])
            )
    return changed
