"""A network as an ONNX graph: tracing it, and running it on a CPU with ONNX Runtime."""

import hashlib
import inspect
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx
import onnx_ir
import torch
from platformdirs import user_cache_path
from torch import Tensor, nn

from pacact_engine.core.files import atomic

# ONNX Runtime reports its use to Microsoft unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime


def trace(module: nn.Module, example: Sequence[Tensor], **options: Any) -> "torch.onnx.ONNXProgram":
    """Trace `module` for inputs shaped like `example`. The options are `torch.onnx.export`'s."""
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(module, tuple(example), verbose=False, **options)
    assert program
    for node in program.model.graph:
        node.metadata_props.clear()  # These are stack traces, with the paths of this installation.
    return program


def _without_weights(module: nn.Module, example: Sequence[Tensor]) -> bytes:
    """Return a graph that gives the name and shape of each weight, and leaves its values to the session."""
    # A first call fills the network's caches, which tracing must find full.
    module(*example)
    program = trace(module, example, optimize=False)
    graph = program.model.graph
    state = module.state_dict()
    weights = {name: graph.initializers.pop(name) for name in state if name in graph.initializers}
    # While the optimiser runs the weights are inputs, or it would fold their values into the graph.
    for weight in weights.values():
        weight.const_value = None
        graph.inputs.append(weight)
    program.optimize()
    for name, weight in weights.items():
        graph.inputs.remove(weight)
        if weight.uses():
            assert weight.dtype
            shape = onnx_ir.Shape(state[name].shape)
            weight.const_value = onnx_ir.ExternalTensor(
                "weights", 0, state[name].nbytes, weight.dtype, shape=shape, name=name
            )
            graph.register_initializer(weight)
    return program.model_proto.SerializeToString()


def _source_files(module: nn.Module) -> list[Path]:
    """Return the code of each package, ours or a plugin's, that defines a part of `module`."""
    names = {type(part).__module__.partition(".")[0] for part in module.modules()} - {"torch"}
    files: list[Path] = []
    for name in sorted(names):
        package = sys.modules[name]
        if hasattr(package, "__path__"):
            files += sorted(file for folder in package.__path__ for file in Path(folder).rglob("*.py"))
        else:
            files.append(Path(inspect.getfile(package)))
    return files


def _cache_file(module: nn.Module, architecture: str) -> Path:
    """The name follows from all that shapes a graph: the architecture, its code and the tracer."""
    digest = hashlib.sha256(f"{architecture} {torch.__version__} {version('onnxscript')}".encode())
    for source in _source_files(module):
        digest.update(source.read_bytes())
    return user_cache_path("pacact") / "graphs" / f"{digest.hexdigest()[:32]}.onnx"


def _cached_graph(module: nn.Module, example: Sequence[Tensor], architecture: str) -> bytes:
    path = _cache_file(module, architecture)
    with suppress(OSError):
        return path.read_bytes()
    graph = _without_weights(module, example)
    # A robot's disk may be read-only. Then each start traces again.
    with suppress(OSError), atomic(path) as scratch:
        scratch.write_bytes(graph)
    return graph


class OnnxSession:
    """A module in ONNX Runtime, for inputs shaped like `example`, on as many threads as torch uses.

    Tracing takes seconds, so the graph is kept in the user's cache folder. It holds no weights, and serves every
    module of the same `architecture`: a text that must differ whenever anything but the weights does.
    """

    def __init__(self, module: nn.Module, example: Sequence[Tensor], architecture: str) -> None:
        graph = _cached_graph(module, example, architecture)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Between calls the cores belong to the robot's own program, or to the simulator.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        declared = {tensor.name for tensor in onnx.load_from_string(graph).graph.initializer}
        weights = {
            name: tensor.contiguous().numpy()
            for name, tensor in module.state_dict().items()
            if name in declared
        }
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
        options.add_external_initializers(list(weights), values)
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._input_names = [argument.name for argument in self._session.get_inputs()]

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        feed = {name: values.numpy() for name, values in zip(self._input_names, inputs, strict=True)}
        return [torch.from_numpy(output) for output in self._session.run(None, feed)]
