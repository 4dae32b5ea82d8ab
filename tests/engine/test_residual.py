import threading
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.numpy import load_file

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.layout import table_name
from pacact_engine.inference import load_policy
from pacact_engine.interop.exporting.card import card
from pacact_engine.interop.exporting.history import History
from pacact_engine.interop.exporting.writing import export
from pacact_engine.interop.openpi.server import open_server
from pacact_engine.interop.openpi.wire import pack
from pacact_engine.planning.planner import make_plan
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.correction import LINEAR_GAIN, Correction
from pacact_engine.policies.diffusion.network import DiffusionPolicy
from pacact_engine.policies.onnx_graph import onnxruntime
from pacact_engine.runtime.context import StoppedError
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.catalog import ALGORITHMS
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.servers import Server
from pacact_engine.tasks.building import make_task
from tests.mock_policy import mock_server
from tests.samples import run_locally, stored_in, tiny, toy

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
    "posttrain": {
        "environments": 32,
        "epochs": 4,
        "log_sigma": -0.5,
        "gamma": 0.5,
        "steps": 8000,
        "rollout_chunks": 4,
        "minibatch": 32,
        "actor_learning_rate": 0.0001,
    },
    "plus": {"critic_updates": 20, "noise_factor": 1},
    "evaluation": {"episodes": 20},
}


def successes(run):
    return [row["successes"] for row in run.outputs().rows if row["protocol"] == "completion"]


@pytest.mark.slow
def test_it_learns_to_succeed_where_its_base_fails(tmp_path):
    start, corrected = successes(run_locally(toy(methods=["residual"], **LEARNING), tmp_path))
    assert start <= 5
    assert corrected >= 18


def test_a_stored_base_is_sampled_in_training_as_in_its_own_test(local):
    entry = {"method": "residual", "checkpoint": checkpoint(local, "residual", "pretrain").parent.name}
    raw = toy(methods=[entry], diffusion={"sampling_steps": 1, "replan_steps": 1})
    plan = make_plan(resolve(raw), stored_in(local.folder))
    assert plan.jobs[plan.runs[-1].checkpoint_job].arguments == {"run_settings": {"sampling_steps": 1}}


def test_only_a_residual_method_trains_a_corrected_checkpoint(local, monkeypatch):
    entry = {"method": "residual", "checkpoint": checkpoint(local, "residual").parent.name}
    spec = resolve(toy(methods=[entry]))
    assert make_plan(spec, stored_in(local.folder)).runs[0].method == "residual"
    monkeypatch.setitem(ALGORITHMS, "residual", replace(ALGORITHMS["residual"], trains_correction=False))
    with pytest.raises(SpecError, match="with a correction, which residual cannot train"):
        make_plan(spec, stored_in(local.folder))


REMOTE = toy(methods=[{"method": "residual-remote", "server": "box"}], plus={"critic_updates": 4})


def veering(observation):
    """Three actions, which head 70 degrees to the left of the goal."""
    x, y = observation["observation.environment_state"]
    angle = np.arctan2(y, x) + np.radians(70)
    return np.tile([0.8 * np.cos(angle), 0.8 * np.sin(angle)], (3, 1))


def answer_veering(socket, observation, number):
    socket.send(pack({"actions": veering(observation)}))


def run_on_server(raw, folder, answer=answer_veering):
    with mock_server(answer, api_key="secret") as address:
        return run_locally(raw, folder, servers={"box": Server(address=address, api_key="secret")})


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    """The run, and the observations that each connection sent."""
    heard = defaultdict(list)

    def answer(socket, observation, number):
        heard[number].append(observation)
        answer_veering(socket, observation, number)

    with pytest.MonkeyPatch.context() as patch:
        keep_the_last(patch)
        return run_on_server(REMOTE, tmp_path_factory.mktemp("remote"), answer), heard


def test_a_server_hears_one_episode_on_each_connection_and_no_true_state(remote):
    _, heard = remote
    assert len(heard) > 30
    for observations in heard.values():
        assert all(set(observation) == set(OBSERVATION) for observation in observations)
        goals = [sum(observation.values()) for observation in observations]
        np.testing.assert_allclose(goals, [goals[0]] * len(goals), atol=1e-5)


def test_a_servers_correction_starts_as_the_server_and_deploys_as_it_was_tested(remote):
    run, _ = remote
    outputs = run.outputs()
    start, corrected = (row for row in outputs.rows if row["protocol"] == "completion")
    assert (start["method"], start["variant"]) == ("remote", "box (start)")
    assert (corrected["method"], corrected["latency_device"]) == ("residual-remote", "remote")
    folder = run.folder / corrected["checkpoint"]
    assert not [name for name in load_file(folder / "model.safetensors") if name.startswith("model.base.")]
    assert "base_actions | 3 × 2" in card(load_policy(folder).config, "pacact", History()).decode().replace(
        "\\", ""
    )

    def first_observation(seed):
        task = make_task("toy", 1, resolve(REMOTE).recipe)
        task.reset(np.arange(1), [seed])
        return {key: values[0] for key, values in task.observe(np.arange(1)).items()}

    def first_action(steps):
        return [steps["action_0"][0], steps["action_1"][0]]

    at_start = pq.read_table(folder.parent / table_name("validation-0", "steps")).to_pydict()
    wanted = veering(first_observation(at_start["episode"][0]))[0]
    np.testing.assert_allclose(first_action(at_start), wanted, atol=1e-5)

    tested = outputs.table(corrected, "steps")
    observation = first_observation(tested["episode"][0])
    deployed = load_policy(folder).predict_chunk(observation | {"base_actions": veering(observation)})
    np.testing.assert_allclose(first_action(tested), deployed[0], atol=1e-5)
    assert np.abs(deployed[0] - veering(observation)[0]).max() > 1e-4
    with pytest.raises(ValueError, match="no 'base_actions'"):
        load_policy(folder).predict_chunk(observation)


def test_a_servers_correction_is_no_checkpoint_for_another_experiment(remote):
    run, _ = remote
    entry = {"method": "lerobot", "checkpoint": run.plan.runs[-1].checkpoint_job}
    with pytest.raises(SpecError, match="cannot be run without that server"):
        make_plan(resolve(toy(methods=[entry])), stored_in(run.folder))


def test_a_server_that_fails_in_training_fails_the_job_which_then_carries_on(remote, tmp_path, monkeypatch):
    keep_the_last(monkeypatch)
    is_down = False

    def answer(socket, observation, number):
        if is_down:
            socket.send("out of memory")
        else:
            answer_veering(socket, observation, number)

    with mock_server(answer) as address:
        run = LocalRun(resolve(REMOTE), tmp_path, servers={"box": Server(address=address)})
        jobs = run.plan.runs[-1].jobs
        run.run(jobs["connect"], lambda event: None, lambda: False)
        with pytest.raises(StoppedError):
            run.run(jobs["posttrain"], lambda event: None, lambda: True)
        is_down = True
        with pytest.raises(PacactError, match=r"failed in training: .*out of memory"):
            run.run(jobs["posttrain"], lambda event: None, lambda: False)
        is_down = False
        run.run(jobs["posttrain"], lambda event: None, lambda: False)
    resumed, unbroken = (checkpoint(each, "box") / "model.safetensors" for each in (run, remote[0]))
    assert resumed.read_bytes() == unbroken.read_bytes()


def test_a_server_whose_chunks_are_too_short_is_refused(tmp_path):
    with pytest.raises(PacactError, match="chunk_steps is 4, and the server's chunks have only 3"):
        run_on_server(REMOTE | {"posttrain": {"chunk_steps": 4}}, tmp_path)


@pytest.mark.slow
def test_it_learns_to_correct_a_server_that_veers(tmp_path):
    start, corrected = successes(run_on_server(REMOTE | LEARNING, tmp_path))
    assert start == 0
    assert corrected >= 18


@pytest.mark.slow
def test_a_servers_correction_sees_an_arm_and_its_cameras_and_exports(tiny_run, tmp_path):
    served = read_policy(tiny_run.folder / tiny_run.outputs().rows[0]["checkpoint"], CPU)
    with open_server(served, "127.0.0.1", 0, {}) as server:
        threading.Thread(target=server.serve_forever).start()
        servers = {"box": Server(address=f"127.0.0.1:{server.socket.getsockname()[1]}")}
        raw = tiny(methods=REMOTE["methods"], evaluation={"episodes": 1, "protocols": "force"})
        run = run_locally(raw, tmp_path / "run", servers=servers)
    policy = read_policy(checkpoint(run, "box"), CPU)
    assert policy.config.relative_actions
    assert len(policy.config.cameras) == 2
    task = make_task("contour", 1, resolve(raw).recipe)
    task.reset(np.arange(1), np.zeros(1, np.int64))
    batch = task.observe(np.arange(1))
    batch["base_actions"] = served.predict(batch, policy.config.network.chunk_size).astype(np.float32)
    export(checkpoint(run, "box"), "onnx", tmp_path)
    [actions] = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, batch)
    wanted = load_policy(checkpoint(run, "box")).predict_chunk(
        {key: values[0] for key, values in batch.items()}
    )
    np.testing.assert_allclose(actions[0], wanted, atol=1e-5)
