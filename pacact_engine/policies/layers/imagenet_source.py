"""Where ResNet-18's ImageNet weights come from. The planner asks too, so this loads no torch."""

import os
from pathlib import Path

IMAGENET_MODEL = "timm/resnet18.a1_in1k"


def own_backbone_file() -> Path | None:
    """Return the weights in PACACT_RESNET18_DIR, which take the place of the download."""
    folder = os.environ.get("PACACT_RESNET18_DIR")
    return Path(folder, "model.safetensors").expanduser() if folder else None
