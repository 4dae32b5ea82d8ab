import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from pacact_engine.core.errors import PacactError
from pacact_engine.inference import load_policy
from pacact_engine.interop.exporting.writing import export
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.correction import LINEAR_GAIN, Correction
from pacact_engine.policies.diffusion.network import DiffusionPolicy
from pacact_engine.policies.onnx_graph import onnxruntime
from pacact_engine.runtime.context import StoppedError
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.resolve import resolve
from tests.samples import run_locally, toy

CPU = torch.device("cpu")
LOCAL = toy(methods=["residual", "residual-fact"], plus={"critic_updates": 4})
OBSERVATION = {
    "observation.state": np.array([0.1, -0.2], np.float32),
    "observation.environment_state": np.array([0.5, 0.6], np.float32),
}
BATCH = {key: values[None] for key, values in OBSERVATION.items()}


def checkpoint(run, variant, stage="posttrain"):
    [jobs] = [each.jobs for each in run.plan.runs if each.variant == variant]
    return run.folder / "jobs" / jobs[stage] / "policy"


def keep_the_last(patch):
    """So brief a training may not beat its start, which would then be the checkpoint."""
    patch.setattr("pacact_engine.evaluation.selection.rank", lambda *measures: [0])


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        keep_the_last(patch)
        return run_locally(LOCAL, tmp_path_factory.mktemp("residual"))


@pytest.mark.parametrize("method", ["residual", "residual-fact"])
def test_the_checkpoint_holds_the_base_unchanged_and_a_correction_that_acts(local, method):
    start, corrected = checkpoint(local, method, "pretrain"), checkpoint(local, method)
    before, after = load_file(start / "model.safetensors"), load_file(corrected / "model.safetensors")
    for name, weights in before.items():
        np.testing.assert_array_equal(after[name.replace("model.", "model.base.", 1)], weights)
    own_encoder = "model.encoder_env_state_input_proj.weight"
    assert 0 < np.abs(after[own_encoder] - before[own_encoder]).max() < 0.02
    base_chunk = load_policy(start).predict_chunk(OBSERVATION)
    assert np.abs(load_policy(corrected).predict_chunk(OBSERVATION) - base_chunk).max() > 1e-4
    [run] = [each for each in local.plan.runs if each.variant == method]
    assert run.starts_from == f"{method} (start)"


@pytest.mark.parametrize("method", ["residual", "residual-fact"])
def test_at_the_start_it_acts_as_its_base_does(local, method):
    base = read_policy(checkpoint(local, method, "pretrain"), CPU)
    turns = np.array([3])
    corrected = base.with_correction().predict(BATCH, 2, turns)
    np.testing.assert_allclose(corrected, base.predict(BATCH, 2, turns), atol=1e-6)


def test_the_linear_path_alone_can_cancel_the_base():
    correction = Correction(feature_size=3, chunk_size=16, action_size=2)
    chunk = torch.linspace(0, 1, 16)[None, :, None] * torch.tensor([2.0, -3.0]) + 1
    with torch.no_grad():
        correction.linear -= torch.eye(5)[..., None] / LINEAR_GAIN
        torch.testing.assert_close(correction(torch.ones(1, 3), chunk), -chunk)


def test_updates_never_sample_the_base_and_a_stopped_job_resumes_exactly(local, tmp_path, monkeypatch):
    keep_the_last(monkeypatch)
    batch_sizes = set()
    predict = DiffusionPolicy.predict

    def counted(network, inputs, steps, noise):
        batch_sizes.add(len(noise))
        return predict(network, inputs, steps, noise)

    monkeypatch.setattr(DiffusionPolicy, "predict", counted)
    run = LocalRun(resolve(LOCAL | {"methods": ["residual"]}), tmp_path)
    jobs, stops = run.plan.runs[-1].jobs, 0
    for stage in ("collect", "pretrain"):
        run.run(jobs[stage], lambda event: None, lambda: False)
    while True:
        try:
            run.run(jobs["posttrain"], lambda event: None, lambda: True)
            break
        except StoppedError:
            stops += 1
    assert stops >= 3
    assert max(batch_sizes) == 4  # The environments. An update's batch has 16.
    resumed, unbroken = (checkpoint(each, "residual") / "model.safetensors" for each in (run, local))
    assert resumed.read_bytes() == unbroken.read_bytes()


def test_a_correction_on_fact_is_refused_as_onnx(local, tmp_path):
    with pytest.raises(PacactError, match="does not export to ONNX"):
        export(checkpoint(local, "residual-fact"), "onnx", tmp_path)


@pytest.mark.slow
def test_a_correction_on_diffusion_exports_with_its_base(local, tmp_path):
    export(checkpoint(local, "residual"), "onnx", tmp_path)
    noise = np.random.default_rng([0, 0]).normal(size=(1, 1, 4, 2)).astype(np.float32)
    [actions] = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, BATCH | {"noise": noise})
    wanted = load_policy(checkpoint(local, "residual")).predict_chunk(OBSERVATION)
    np.testing.assert_allclose(actions[0], wanted, atol=1e-5)


LEARNING = {
    "posttrain": {"steps": 6000, "environments": 16, "minibatch": 32, "log_sigma": -1},
    "plus": {"critic_updates": 20},
    "evaluation": {"episodes": 20},
}


def successes(run):
    return [row["successes"] for row in run.outputs().rows if row["protocol"] == "completion"]


@pytest.mark.slow
def test_it_learns_to_succeed_where_its_base_fails(tmp_path):
    start, corrected = successes(run_locally(toy(methods=["residual"], **LEARNING), tmp_path))
    assert start <= 5
    assert corrected >= 18
