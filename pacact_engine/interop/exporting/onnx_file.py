"""A policy as one ONNX file, from raw observations to physical actions within its limits."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pacact_engine.core.features import image_dtype
from pacact_engine.core.files import atomic
from pacact_engine.interop.exporting.onnx_names import ACTIONS, NOISE, OPSET, noise_shape
from pacact_engine.policies.limiting import limit_actions
from pacact_engine.policies.limits import Limits
from pacact_engine.policies.onnx_graph import trace
from pacact_engine.policies.policy import Policy


class _WholePolicy(nn.Module):
    """A policy as a module, so that normalisation, kinematics, playback and limits are traced with the network."""

    def __init__(self, policy: Policy, names: list[str]) -> None:
        super().__init__()
        self.policy = policy
        self.model = policy.model
        self._names = names

    def forward(self, *values: Tensor) -> object:
        policy, config = self.policy, self.policy.config
        observation: dict[str, Any] = dict(zip(self._names, values, strict=True))
        if policy.info.samples:
            sampled = policy.sampled(policy.inputs(observation), config.predicted_steps, observation[NOISE])
            chunk = policy.physical(sampled, observation)
        else:
            chunk = policy.predict(observation, config.predicted_steps)
        return limit_actions(config, config.limits or Limits(), chunk, observation, torch)


def write_onnx(policy: Policy, path: Path) -> None:
    """Write the policy to `path`. Inputs have their observations' names and a batch of one; the output is `actions`.

    A policy that samples also takes its `noise`, so that the file itself draws nothing.
    """
    config = policy.config
    example = {
        key: np.zeros((1, *shape), image_dtype(shape) if key in config.cameras else np.float32)
        for key, shape in config.inputs.items()
    }
    # A first call fills the network's caches, which tracing must find full.
    policy.predict(example, config.predicted_steps)
    if policy.info.samples:
        example[NOISE] = np.zeros(noise_shape(config), np.float32)
    program = trace(
        _WholePolicy(policy, list(example)).eval(),
        [torch.from_numpy(values) for values in example.values()],
        input_names=list(example),
        output_names=[ACTIONS],
        opset_version=OPSET,
    )
    with atomic(path) as scratch:
        program.save(scratch, external_data=False)
