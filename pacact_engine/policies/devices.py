"""The device that a policy runs on, and the precision of its arithmetic there."""

import torch
from torch import nn

from pacact_engine.core.errors import PacactError

_LARGE_PARAMETERS = 5_000_000
"""The `quick` preset's network has a twentieth of this, and a ResNet-18 alone has twice as many."""


def choose_device(name: str | None = None) -> torch.device:
    """Return the device called `name`, such as `cpu` or `cuda:1`. By default it is a GPU if there is one.

    Choosing a GPU turns TF32 off in this process. It rounds enough to move a PPO ratio, and to make a GPU's
    actions differ from a CPU's.
    """
    device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise PacactError(
                f"There is no device {device}: torch finds {torch.cuda.device_count()} GPUs here."
            )
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_tf32 = False
    return device


def is_large(model: nn.Module) -> bool:
    """Return whether a CPU spends its time on the network's arithmetic, and not on calling its layers."""
    return sum(parameter.numel() for parameter in model.parameters()) >= _LARGE_PARAMETERS


def cpu_has_bf16() -> bool:
    """Return whether this processor multiplies bf16 numbers itself. Emulated, they are slower than fp32."""
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("amx_bf16") or capabilities.get("avx512_bf16"))


def pretraining_autocast(model: nn.Module) -> torch.autocast:
    """Return the context for computing a pretraining loss: bf16 wherever that is faster, and fp32 elsewhere."""
    device = next(model.parameters()).device
    is_faster = device.type == "cuda" or (cpu_has_bf16() and is_large(model))
    return torch.autocast(device.type, torch.bfloat16, enabled=is_faster)
