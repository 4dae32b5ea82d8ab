"""ImageNet weights for ResNet-18: timm's, or those in the folder PACACT_RESNET18_DIR."""

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from pacact_engine.core.errors import PacactError
from pacact_engine.policies.layers.imagenet_source import IMAGENET_MODEL, own_backbone_file
from pacact_engine.policies.normalisation import Scale

IMAGENET_SCALE = Scale(*np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32))


def load_imagenet(backbone: nn.Module) -> None:
    from huggingface_hub import hf_hub_download  # Slow to load, and most runs never need it.

    try:
        path = own_backbone_file() or hf_hub_download(IMAGENET_MODEL, "model.safetensors")
    except Exception as error:
        raise PacactError(
            f"The ImageNet weights {IMAGENET_MODEL} could not be downloaded ({error}). Without a connection, "
            "set PACACT_RESNET18_DIR to a folder that holds their model.safetensors."
        ) from None
    try:
        weights = load_file(path)
        backbone.load_state_dict({name: weights[name] for name in backbone.state_dict()})
    except (KeyError, RuntimeError, SafetensorError) as error:
        raise PacactError(f"{path} is not a ResNet-18 with torchvision's tensor names: {error}") from None
