"""What `load_policy` computes, in torch and in ONNX Runtime, and the device that it does so on."""

import importlib
import json
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import DEFAULT, MagicMock

import numpy as np
import pytest
import torch

from pacact_engine.core.errors import PacactError
from pacact_engine.inference import LoadedPolicy, load_policy
from pacact_engine.policies import acceleration, devices, onnx_graph
from pacact_engine.policies.act.network import ACT
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.cuda_graph import CudaGraph
from pacact_engine.policies.limits import Limits
from tests.data.record_actions import chunks, write_checkpoint
from tests.samples import DATA, run_locally, toy

RELEASE = json.loads((DATA / "actions_0.1.0.json").read_text())


def drawn(name, folder, seed=0, **changes):
    """Random weights give actions metres away, so these checkpoints store empty limits."""
    record = RELEASE["drawn"][name]
    return write_checkpoint(folder, record["config"] | {"limits": {}} | changes, record["shapes"], seed)


def assert_same(actions, expected):
    assert np.std(expected, axis=0).max() > 1e-3, "These actions hardly depend on the observation."
    np.testing.assert_allclose(actions, expected, atol=1e-5, rtol=0)


def refuse(*_arguments, **_options):
    raise NotImplementedError


@pytest.mark.parametrize("folder", RELEASE["stored"])
def test_a_stored_checkpoint_of_the_first_release_gives_the_same_actions(folder):
    # The recorded joint angles are random, and so beyond any limits. test_limits.py has the sane ones.
    policy = read_policy(DATA / folder, torch.device("cpu"))
    policy.config = policy.config.model_copy(update={"limits": Limits()})
    assert_same(chunks(LoadedPolicy(policy.freeze())), RELEASE["stored"][folder])


@pytest.mark.parametrize("name", RELEASE["drawn"])
def test_each_network_of_the_first_release_gives_the_same_actions_in_torch(name, tmp_path, monkeypatch):
    monkeypatch.setattr(acceleration, "is_large", lambda model: False)
    assert_same(chunks(load_policy(drawn(name, tmp_path))), RELEASE["drawn"][name]["actions"])


def test_a_large_network_runs_in_onnx_runtime_and_is_traced_once_for_all_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_graph, "user_cache_path", lambda name: tmp_path / "cache")
    first = load_policy(drawn("resnet18", tmp_path / "first"), "cpu")
    other_weights = drawn("resnet18", tmp_path / "second", seed=1)
    with monkeypatch.context() as patch:
        patch.setattr(acceleration, "is_large", lambda model: False)
        in_torch = chunks(load_policy(other_weights, "cpu"))

    monkeypatch.setattr(ACT, "encode", refuse)
    assert_same(chunks(first), RELEASE["drawn"]["resnet18"]["actions"])
    assert_same(chunks(load_policy(other_weights, "cpu")), in_torch)
    [graph] = (tmp_path / "cache/graphs").iterdir()
    assert graph.stat().st_size < 1e6

    # Other settings need another graph.
    with pytest.raises(NotImplementedError):
        load_policy(drawn("resnet18", tmp_path / "third", executed_steps=3), "cpu")


PLUGIN = """
import torch

class Layer(torch.nn.Linear):
    def forward(self, x):
        return ({} * super().forward(x),)
"""


def test_an_edited_plugin_is_traced_again_and_an_unwritable_cache_does_no_harm(tmp_path, monkeypatch):
    source = tmp_path / "edited_plugin.py"
    monkeypatch.syspath_prepend(tmp_path)
    x = torch.ones(1, 3)
    # A file stands where the last cache's folder would be.
    for gain, cache in ((2, tmp_path), (30, tmp_path), (400, source)):
        monkeypatch.setattr(onnx_graph, "user_cache_path", lambda name, cache=cache: cache)
        source.write_text(PLUGIN.format(gain))
        monkeypatch.delitem(sys.modules, source.stem, raising=False)
        layer = importlib.import_module(source.stem).Layer(3, 2).eval().requires_grad_(False)
        [output] = onnx_graph.OnnxSession(layer, [x], "the same")(x)
        torch.testing.assert_close(output, gain * (x @ layer.weight.T + layer.bias))


def test_an_evaluation_times_the_path_that_is_deployed(tmp_path, monkeypatch):
    calls = []

    def accelerate(model, example, steps):
        return lambda inputs: calls.append(steps) or model.with_speed(inputs, steps)

    monkeypatch.setattr("pacact_engine.policies.policy.accelerate", accelerate)
    monkeypatch.setattr("pacact_engine.evaluation.latency._CALLS", 300)
    row = run_locally(toy(methods=["act"], evaluation={"episodes": 2}), tmp_path).outputs().rows[0]
    assert len(calls) >= row["latency_calls"] == 300


def test_a_small_network_loads_without_onnx():
    program = (
        "import sys; from pacact_engine.inference import load_policy; load_policy(sys.argv[1], 'cpu');"
        "print([name for name in sys.modules if name.startswith(('onnx', 'torch._dynamo'))])"
    )
    folder = DATA / next(iter(RELEASE["stored"]))
    assert subprocess.check_output([sys.executable, "-c", program, folder], text=True) == "[]\n"


@pytest.mark.parametrize("name", [None, "cuda", "cuda:1"])
def test_choosing_any_gpu_turns_tf32_off(name, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    torch.backends.cudnn.allow_tf32 = True
    torch.backends.cuda.matmul.allow_tf32 = True
    assert devices.choose_device(name) == torch.device(name or "cuda")
    assert not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


def test_a_cuda_graph_is_recorded_and_replayed_on_its_inputs_device(monkeypatch):
    """With a stand-in for torch.cuda. `benchmarks/gpu_check.py` checks a real GPU."""
    current, used = ["another"], []

    @contextmanager
    def on_device(device):
        current.append(device)
        yield
        current.pop()

    cuda = MagicMock(device=on_device)
    for function in (cuda.Stream, cuda.graph, cuda.CUDAGraph().replay):
        function.side_effect = lambda *_, **__: used.append(current[-1]) or DEFAULT
    monkeypatch.setattr(torch, "cuda", cuda)
    x = torch.ones(1, device="meta")
    CudaGraph(torch.nn.Identity(), [x])(x)
    assert used == [x.device] * 3
    # Without one, torch records a stream that it made once, on whichever device was current then.
    assert cuda.graph.call_args.kwargs["stream"] is cuda.Stream.return_value


def test_a_gpu_that_is_not_there_is_refused_by_name():
    with pytest.raises(PacactError, match="no device cuda:99"):
        load_policy(DATA / "act_checkpoint", "cuda:99")


@pytest.mark.parametrize(
    ("capabilities", "width", "expected"),
    [
        ({"amx_bf16": True}, 2500, torch.bfloat16),
        ({"amx_bf16": True}, 64, torch.float32),
        ({"avx512_f": True, "amx_bf16": False}, 2500, torch.float32),
    ],
)
def test_a_cpu_pretrains_in_bf16_only_where_that_is_faster(capabilities, width, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    model = torch.nn.Linear(width, width)
    with devices.pretraining_autocast(model):
        assert model(torch.ones(1, width)).dtype == expected
