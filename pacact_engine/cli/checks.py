"""`python -m pacact_engine.cli.checks NAME`: tries the device or a renderer, and prints what it found.

A process of its own, because a broken driver can crash whatever loads it.
"""

import sys

import numpy as np

from pacact_engine.core import hardware
from pacact_engine.core.errors import PacactError


def device() -> str:
    """Check that torch computes rightly on the device that jobs will use, and name that device."""
    hardware.check_gpu()
    import torch

    from pacact_engine.policies.devices import choose_device

    chosen = choose_device()
    values = torch.rand(64, 64)
    if not torch.allclose((values.to(chosen) @ values.to(chosen)).cpu(), values @ values, atol=1e-2):
        raise PacactError(f"{chosen} multiplies matrices wrongly")
    where = torch.cuda.get_device_name() if chosen.type == "cuda" else "the CPU"
    return (
        f"torch {torch.__version__} on {where}, with {hardware.thread_count()} threads "
        f"and {hardware.memory_bytes() / 1e9:,.1f} GB of memory"
    )


def renderer(name: str) -> str:
    from pacact_engine.spec.recipe import Recipe
    from pacact_engine.tasks.building import make_task

    task, only = (
        make_task("contour", 1, Recipe.model_validate({"scene": {"renderer": name}})),
        np.zeros(1, np.int64),
    )
    task.reset(only, only)
    if not all(np.ptp(values) for values in task.observe(only).values()):
        raise PacactError("a camera's image is blank")
    return "draws the Contour scene"


if __name__ == "__main__":
    try:
        print(device() if sys.argv[1] == "device" else renderer(sys.argv[1]))
    except PacactError as error:
        sys.exit(str(error))
