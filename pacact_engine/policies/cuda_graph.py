"""A network as a CUDA graph. For one observation, launching a GPU's kernels takes longer than running them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

_WARM_UP_CALLS = 3


class CudaGraph:
    """A module's kernels, recorded once on the device of `example` and replayed for inputs of the same shapes.

    Each call overwrites the outputs of the one before.
    """

    @torch.no_grad()
    def __init__(self, module: nn.Module, example: Sequence[Tensor]) -> None:
        self._module = module  # The graph reads its weights in place.
        self._device = example[0].device
        self._inputs = [values.clone() for values in example]
        self._graph = torch.cuda.CUDAGraph()
        # A graph records one stream of one device, and kernels on any other would be left out of it.
        with torch.cuda.device(self._device):
            stream = torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            # Warming up fills every cache, so that nothing is copied from the host during the recording.
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UP_CALLS):
                    module(*self._inputs)
            with torch.cuda.graph(self._graph, stream=stream):
                self._outputs: Sequence[Tensor] = module(*self._inputs)

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        with torch.cuda.device(self._device):
            for recorded, values in zip(self._inputs, inputs, strict=True):
                recorded.copy_(values)
            self._graph.replay()
        return self._outputs
