"""3 × 3 convolutions as Winograd's F(4 × 4, 3 × 3): a quarter of the multiplications, which is what limits a CPU.

Each 6 × 6 tile of the input gives 4 × 4 outputs, through three matrix products (Lavin and Gray, 2016).
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_IN, _OUT = 6, 4
_POINTS = np.array([0, 1, -1, 0.5, -2])
"""Where the polynomials are evaluated, beside infinity. These round less than the usual 2 and -2."""
_BLOCK_VALUES = 200_000
"""Tiles are taken in blocks that stay in the cache."""


def _evaluation(size: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, size, increasing=True), np.eye(size)[-1]])


_OF_KERNEL, _OF_INPUT, _OF_OUTPUT = (
    torch.tensor(np.kron(one, one), dtype=torch.float32)
    for one in (_evaluation(3), np.linalg.inv(_evaluation(_IN)).T, _evaluation(_OUT).T)
)


def transformed(weight: Tensor) -> Tensor:
    """An (out, in, 3, 3) kernel as (36, in, out)."""
    after, before = weight.shape[:2]
    return (_OF_KERNEL @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(_IN**2, before, after)


@cache
def _tile_pixels(count: int, down: int, across: int) -> Tensor:
    """(36, tiles) indices into the padded pixels."""
    height, width = _OUT * down + 2, _OUT * across + 2
    pixels = torch.arange(count * height * width).view(count, height, width)
    return pixels.unfold(1, _IN, _OUT).unfold(2, _IN, _OUT).reshape(-1, _IN**2).T.contiguous()


def convolve(x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """With stride 1 and padding 1. `kernel` is `transformed`."""
    count, channels, height, width = x.shape
    down, across = -(-height // _OUT), -(-width // _OUT)
    edges = 0, 0, 1, _OUT * across + 1 - width, 1, _OUT * down + 1 - height
    padded = functional.pad(x.permute(0, 2, 3, 1), edges).reshape(-1, channels)
    tiles = _tile_pixels(count, down, across)
    # Each block's gradient would be as large as the whole input, so training takes one.
    size = (
        tiles.shape[1]
        if x.requires_grad
        else across * max(1, max(128, _BLOCK_VALUES // (36 * channels)) // across)
    )
    blocks = []
    for block in tiles.split(size, dim=1):
        spread = _OF_INPUT @ padded.index_select(0, block.flatten()).view(_IN**2, -1)
        mixed = torch.bmm(spread.view(_IN**2, -1, channels), kernel)
        outputs = (_OF_OUTPUT @ mixed.flatten(1)).view(_OUT, _OUT, -1, across, len(bias))
        blocks.append(outputs.permute(2, 0, 3, 1, 4))
    joined = torch.cat(blocks).view(count, _OUT * down, _OUT * across, -1)
    return joined.add_(bias)[:, :height, :width].permute(0, 3, 1, 2)
