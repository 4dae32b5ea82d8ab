"""One observation at a time on a GPU, where launching the kernels takes longer than running them."""

from collections.abc import Callable
from typing import Any

import torch

from pacact_engine.policies.act.network import Inputs

_WARM_UP_CALLS = 3


class Replayed:
    """A call recorded as a CUDA graph. Its outputs are overwritten by the next call."""

    def __init__(self, call: Callable[[Inputs], Any], example: Inputs) -> None:
        self._inputs = {key: values.clone() for key, values in example.items()}
        # Warming up fills every cache, so that nothing is copied from the host during the recording.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(_WARM_UP_CALLS):
                call(self._inputs)
        torch.cuda.current_stream().wait_stream(side)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._outputs = call(self._inputs)

    def __call__(self, inputs: Inputs) -> Any:
        for key, values in inputs.items():
            self._inputs[key].copy_(values)
        self._graph.replay()
        return self._outputs
