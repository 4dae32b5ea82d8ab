"""An ACT as one ONNX file, from raw observations to physical actions."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pacact_engine.core.features import image_dtype
from pacact_engine.core.files import atomic
from pacact_engine.policies.onnx_graph import trace
from pacact_engine.policies.policy import Policy


class _WholePolicy(nn.Module):
    """`Policy.predict` as a module, so that normalisation, kinematics and playback are traced with the network."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.model = policy.model

    def forward(self, *values: Tensor) -> object:
        config = self.policy.config
        observation: dict[str, Any] = dict(zip(config.inputs, values, strict=True))
        return self.policy.predict(observation, config.predicted_steps)


def write_onnx(policy: Policy, path: Path) -> None:
    """Write the policy to `path`. Inputs have their observations' names and a batch of one; the output is `actions`."""
    config = policy.config
    example = {
        key: torch.from_numpy(
            np.zeros((1, *shape), image_dtype(shape) if key in config.cameras else np.float32)
        )
        for key, shape in config.inputs.items()
    }
    # A first call fills the network's caches, which tracing must find full.
    policy.predict({key: values.numpy() for key, values in example.items()}, config.predicted_steps)
    program = trace(
        _WholePolicy(policy).eval(),
        list(example.values()),
        input_names=list(example),
        output_names=["actions"],
    )
    with atomic(path) as scratch:
        program.save(scratch, external_data=False)
