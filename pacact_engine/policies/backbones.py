"""Image backbones: (n, 3, height, width) to a feature map with `channels` channels."""

import torch
from torch import Tensor, nn
from torch.nn import functional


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


class _FrozenNorm(nn.Module):
    """Batch norm with fixed statistics, so that an output never depends on the rest of its batch."""

    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        for name, value in (("weight", 1.0), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1.0)):
            self.register_buffer(name, torch.full((channels,), value))

    def forward(self, x: Tensor) -> Tensor:
        return functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)


class _Block(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), _FrozenNorm(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), _FrozenNorm(after)
        shortcut = [nn.Conv2d(before, after, 1, stride, bias=False), _FrozenNorm(after)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


class ResNet18(nn.Sequential):
    """Up to its last feature map, with torchvision's tensor names."""

    channels = 512

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), _FrozenNorm(64)
        self.relu, self.maxpool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        for index, (before, after) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], start=1):
            blocks = _Block(before, after, after // before), _Block(after, after, 1)
            self.add_module(f"layer{index}", nn.Sequential(*blocks))


BACKBONES: dict[str, type[SmallBackbone | ResNet18]] = {"small": SmallBackbone, "resnet18": ResNet18}
