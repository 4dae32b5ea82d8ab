"""An ACT as one ONNX file, from raw observations to physical actions."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from pacact_engine.core.files import atomic
from pacact_engine.policies.policy import Policy


class _Whole(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy, self.model = policy, policy.model

    def forward(self, *values: Tensor) -> object:
        config = self.policy.config
        return self.policy.predict(dict(zip(config.inputs, values, strict=True)), config.predicted_steps)  # type: ignore[arg-type]


def write_onnx(policy: Policy, path: Path) -> None:
    """Inputs have their observations' names and a batch of one. The output is `actions`."""
    shapes = policy.config.inputs
    example = {
        key: torch.zeros(1, *shape, dtype=torch.uint8 if shape[1:] else torch.float32)
        for key, shape in shapes.items()
    }
    # A first call fills the network's caches, which tracing must find full.
    policy.predict({key: values.numpy() for key, values in example.items()}, policy.config.predicted_steps)
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), atomic(path) as scratch:
        program = torch.onnx.export(
            _Whole(policy).eval(),
            tuple(example.values()),
            input_names=list(shapes),
            output_names=["actions"],
            verbose=False,
        )
        assert program
        for node in program.model.graph:
            node.metadata_props.clear()  # Stack traces, with the paths of this installation.
        program.save(scratch, external_data=False)
