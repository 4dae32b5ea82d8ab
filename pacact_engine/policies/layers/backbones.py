"""Image backbones: (n, 3, height, width) to a feature map with `channels` channels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pacact_engine.policies.config import Network
from pacact_engine.policies.layers import convolutions

_EPSILON = 1e-5


class SmallBackbone(nn.Sequential):
    """Three convolutions with a total stride of 16, for images of about 48 px."""

    channels = 64

    def __init__(self) -> None:
        super().__init__(
            nn.Conv2d(3, 16, 4, stride=4),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, 32, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, self.channels, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
        )
        for layer in self:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")


class FrozenNorm(nn.Module):
    """Batch norm with fixed statistics, so that an output never depends on the rest of its batch."""

    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        for name, value in (("weight", 1.0), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1.0)):
            self.register_buffer(name, torch.full((channels,), value))
        self.folded: dict[convolutions.Way, tuple[Tensor, Tensor]] | None = None
        """If the weights will never change again: the kernel and bias for each way of convolving."""

    def forward(self, conv: nn.Conv2d, x: Tensor) -> Tensor:
        """The norm of the convolution, as one convolution wherever that is less work."""
        way = convolutions.fastest(conv, x)
        if way != convolutions.TILED and self.folded is None:
            y = way.convolve(conv, x, conv.weight, None)
            return functional.batch_norm(y, self.running_mean, self.running_var, self.weight, self.bias)
        kept = {} if self.folded is None else self.folded
        if way not in kept:
            gain = self.weight * (self.running_var + _EPSILON).rsqrt()
            kept[way] = (
                way.arrange(conv.weight * gain[:, None, None, None]),
                self.bias - self.running_mean * gain,
            )
        return way.convolve(conv, x, *kept[way])


class _Block(nn.Module):
    def __init__(self, before: int, width: int, stride: int, bottleneck: bool, dilation: int) -> None:
        super().__init__()
        after = 4 * width if bottleneck else width
        layers = [(before, width, 3, stride), (width, width, 3, 1)]
        if bottleneck:
            layers = [(before, width, 1, 1), (width, width, 3, stride), (width, after, 1, 1)]
        self.depth = len(layers)
        for index, (one, other, kernel, step) in enumerate(layers, start=1):
            spread = dilation if kernel == 3 else 1
            conv = nn.Conv2d(one, other, kernel, step, spread * (kernel // 2), spread, bias=False)
            self.add_module(f"conv{index}", conv)
            self.add_module(f"bn{index}", FrozenNorm(other))
        changes = stride > 1 or before != after
        self.downsample = nn.Sequential(
            *([nn.Conv2d(before, after, 1, stride, bias=False), FrozenNorm(after)] if changes else [])
        )

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for index in range(1, self.depth + 1):
            y = getattr(self, f"bn{index}")(getattr(self, f"conv{index}"), y.relu_() if index > 1 else y)
        return y.add_(self.downsample[1](self.downsample[0], x) if self.downsample else x).relu_()


_RESNETS = {
    "resnet18": ((2, 2, 2, 2), False),
    "resnet34": ((3, 4, 6, 3), False),
    "resnet50": ((3, 4, 6, 3), True),
    "resnet101": ((3, 4, 23, 3), True),
    "resnet152": ((3, 8, 36, 3), True),
}
"""The blocks of each layer, and whether they are bottlenecks."""


class ResNet(nn.Module):
    """Up to its last feature map, with torchvision's tensor names."""

    def __init__(self, name: str, dilated: bool = False) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), FrozenNorm(64)
        (counts, bottleneck), self.channels = _RESNETS[name], 64
        for index, count in enumerate(counts):
            width, blocks, dilates = 64 << index, [], dilated and index == 3
            for block in range(count):
                stride = 2 if index and not block and not dilates else 1
                blocks.append(_Block(self.channels, width, stride, bottleneck, 2 if dilates and block else 1))
                self.channels = 4 * width if bottleneck else width
            self.add_module(f"layer{index + 1}", nn.Sequential(*blocks))

    def forward(self, x: Tensor) -> Tensor:
        # The two commute, and pooling first leaves a quarter of the values.
        x = functional.max_pool2d(self.bn1(self.conv1, x), 3, 2, 1).relu()
        for layer in list(self.children())[2:]:
            x = layer(x)
        return x


def make_backbone(network: Network) -> SmallBackbone | ResNet:
    if network.vision_backbone == "small":
        return SmallBackbone()
    return ResNet(network.vision_backbone, network.replace_final_stride_with_dilation)
