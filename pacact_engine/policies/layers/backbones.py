"""Image backbones. Each turns (n, 3, height, width) images into a feature map with `channels` channels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pacact_engine.policies.config import Network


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


class FrozenBatchNorm(nn.Module):
    """Batch norm with fixed statistics, so that an output never depends on the rest of its batch."""

    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.ones(channels))
        self.register_buffer("bias", torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        return functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)


def _conv1x1(in_channels: int, out_channels: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, 1, stride, bias=False)


def _conv3x3(in_channels: int, out_channels: int, stride: int, dilation: int) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, 3, stride, padding=dilation, dilation=dilation, bias=False)


def _shortcut(in_channels: int, out_channels: int, stride: int) -> nn.Module:
    if stride == 1 and in_channels == out_channels:
        return nn.Identity()
    return nn.Sequential(_conv1x1(in_channels, out_channels, stride), FrozenBatchNorm(out_channels))


class _BasicBlock(nn.Module):
    def __init__(self, in_channels: int, width: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.out_channels = width
        self.conv1 = _conv3x3(in_channels, width, stride, dilation)
        self.bn1 = FrozenBatchNorm(width)
        self.conv2 = _conv3x3(width, width, 1, dilation)
        self.bn2 = FrozenBatchNorm(width)
        self.downsample = _shortcut(in_channels, width, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y))
        return y.add_(self.downsample(x)).relu_()


class _Bottleneck(nn.Module):
    def __init__(self, in_channels: int, width: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.out_channels = 4 * width
        self.conv1 = _conv1x1(in_channels, width)
        self.bn1 = FrozenBatchNorm(width)
        self.conv2 = _conv3x3(width, width, stride, dilation)
        self.bn2 = FrozenBatchNorm(width)
        self.conv3 = _conv1x1(width, self.out_channels)
        self.bn3 = FrozenBatchNorm(self.out_channels)
        self.downsample = _shortcut(in_channels, self.out_channels, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        y = self.bn3(self.conv3(y))
        return y.add_(self.downsample(x)).relu_()


_RESNETS: dict[str, tuple[type[_BasicBlock | _Bottleneck], tuple[int, int, int, int]]] = {
    "resnet18": (_BasicBlock, (2, 2, 2, 2)),
    "resnet34": (_BasicBlock, (3, 4, 6, 3)),
    "resnet50": (_Bottleneck, (3, 4, 6, 3)),
    "resnet101": (_Bottleneck, (3, 4, 23, 3)),
    "resnet152": (_Bottleneck, (3, 8, 36, 3)),
}
"""Each ResNet's kind of block, and how many of them each of its four layers has."""


class ResNet(nn.Module):
    """A ResNet (He et al., 2016) up to its last feature map, with torchvision's tensor names.

    The total stride is 32. With `dilated` it is 16: the last layer dilates its kernels and keeps its input's size.
    """

    def __init__(self, name: str, dilated: bool = False) -> None:
        super().__init__()
        self._block, depths = _RESNETS[name]
        self.channels = 64
        self.conv1 = nn.Conv2d(3, self.channels, 7, stride=2, padding=3, bias=False)
        self.bn1 = FrozenBatchNorm(self.channels)
        self.layer1 = self._next_layer(64, depths[0], stride=1)
        self.layer2 = self._next_layer(128, depths[1], stride=2)
        self.layer3 = self._next_layer(256, depths[2], stride=2)
        if dilated:
            self.layer4 = self._next_layer(512, depths[3], stride=1, dilation=2)
        else:
            self.layer4 = self._next_layer(512, depths[3], stride=2)

    def _next_layer(self, width: int, depth: int, stride: int, dilation: int = 1) -> nn.Sequential:
        first = self._block(self.channels, width, stride, dilation=1)
        self.channels = first.out_channels
        rest = [self._block(self.channels, width, 1, dilation) for _ in range(depth - 1)]
        return nn.Sequential(first, *rest)

    def forward(self, x: Tensor) -> Tensor:
        x = self.bn1(self.conv1(x)).relu_()
        x = functional.max_pool2d(x, 3, stride=2, padding=1)
        return self.layer4(self.layer3(self.layer2(self.layer1(x))))


def make_backbone(network: Network) -> SmallBackbone | ResNet:
    """Return the backbone that `network` names, with random weights."""
    if network.vision_backbone == "small":
        return SmallBackbone()
    return ResNet(network.vision_backbone, network.replace_final_stride_with_dilation)
