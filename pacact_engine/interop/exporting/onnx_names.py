"""What a caller must know of an exported ONNX file. The card reads it too, so it loads no torch."""

from pacact_engine.policies.config import PolicyConfig

OPSET = 18
"""The oldest that torch's exporter writes, and so the one that most runtimes read."""
ACTIONS = "actions"
NOISE = "noise"


def noise_shape(config: PolicyConfig) -> tuple[int, int, int, int]:
    """Return the shape of a sampling policy's noise: one observation, one candidate, and a whole chunk."""
    return 1, 1, config.network.chunk_size, config.action_size
