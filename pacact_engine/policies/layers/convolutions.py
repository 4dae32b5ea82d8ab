"""Ways to compute one convolution, and which is fastest on a CPU. They differ only by rounding."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pacact_engine.policies.layers import winograd

_MIN_TILES = 16
_SPANS = (slice(0, -1), slice(None), slice(1, None))
"""For each tap along an axis, the pixels that it reads. In reverse, those that it adds to."""


class Way(NamedTuple):
    arrange: Callable[[Tensor], Tensor]
    """From torch's kernel to the one that `convolve` takes."""
    convolve: Callable[[nn.Conv2d, Tensor, Tensor, Any], Tensor]


def _plainly(conv: nn.Conv2d, x: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    return functional.conv2d(x, kernel, bias, conv.stride, conv.padding, conv.dilation)


def _by_taps(_: nn.Conv2d, x: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    """On a map of 3 × 3 pixels, two fifths of a plain convolution's products are with padding."""
    x, taps = x.permute(0, 2, 3, 1), kernel.permute(0, 2, 3, 1).flatten(1, 2).unbind(1)
    out = x.new_zeros(*x.shape[:3], len(kernel))
    for (row, column), tap in zip(product(range(3), repeat=2), taps, strict=True):
        read = x[:, _SPANS[row], _SPANS[column]].contiguous()
        out[:, _SPANS[2 - row], _SPANS[2 - column]] += functional.linear(read, tap)
    return (out if bias is None else out + bias).permute(0, 3, 1, 2)


PLAIN = Way(lambda weight: weight, _plainly)
TILED = Way(winograd.transformed, lambda _, x, kernel, bias: winograd.convolve(x, kernel, bias))
BY_TAPS = Way(lambda weight: weight, _by_taps)


def fastest(conv: nn.Conv2d, x: Tensor) -> Way:
    """GPUs and other runtimes have better ways of their own."""
    usual = (conv.kernel_size, conv.stride, conv.dilation) == ((3, 3), (1, 1), (1, 1))
    if not (usual and x.is_cpu) or torch.compiler.is_exporting():
        return PLAIN
    count, _, height, width = x.shape
    if min(height, width) > 4 and count * -(-height // 4) * -(-width // 4) >= _MIN_TILES:
        return TILED
    return BY_TAPS
