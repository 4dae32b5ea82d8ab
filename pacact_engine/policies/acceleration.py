"""The fast path of a deployed network, whose weights are fixed and which sees one observation at a time."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn

from pacact_engine.policies.cuda_graph import CudaGraph
from pacact_engine.policies.devices import is_large
from pacact_engine.policies.network import ChunkNetwork, Inputs

Accelerated = Callable[[Inputs], tuple[Tensor, Tensor | None]]
"""From one normalised observation to what `ChunkNetwork.with_speed` returns."""


class _TensorsOnly(nn.Module):
    """`ChunkNetwork.with_speed` with a row of tensors in and out, as graphs need it."""

    def __init__(self, model: ChunkNetwork, keys: list[str], steps: int) -> None:
        super().__init__()
        self.model = model
        self._keys = keys
        self._steps = steps

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self._keys, values, strict=True))
        chunk, log_speed = self.model.with_speed(inputs, self._steps)
        return (chunk,) if log_speed is None else (chunk, log_speed)


def accelerate(model: ChunkNetwork, example: Inputs, steps: int) -> Accelerated | None:
    """Return a faster `model.with_speed(inputs, steps)`, for inputs shaped like `example`.

    It is a CUDA graph on a GPU, and ONNX Runtime on a CPU. A small network gets None on a CPU, where it takes
    about a millisecond as it is and tracing it would take seconds.
    """
    keys = list(example)
    tensors = list(example.values())
    module = _TensorsOnly(model, keys, steps).eval()
    graph: Callable[..., Sequence[Tensor]]
    if tensors[0].is_cuda:
        graph = CudaGraph(module, tensors)
    elif tensors[0].is_cpu and is_large(model):
        from pacact_engine.policies.onnx_graph import OnnxSession  # Small networks never load ONNX Runtime.

        settings = model.config.model_dump_json(exclude={"trained_on", "limits"})
        graph = OnnxSession(module, tensors, architecture=f"{settings} {steps}")
    else:
        return None

    def call(inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        outputs = graph(*(inputs[key] for key in keys))
        return outputs[0], outputs[1] if model.config.paced else None

    return call
