"""A checkpoint's limits: where they come from, and that tests, `load_policy`, the server and ONNX keep to them."""

import json
import shutil
import threading

import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import load_file
from websockets.sync.client import connect

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, FORCE, STATE
from pacact_engine.core.files import read_table
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import StreamedFrames
from pacact_engine.inference import LoadedPolicy, load_policy
from pacact_engine.interop.exporting.card import card
from pacact_engine.interop.exporting.history import History
from pacact_engine.interop.exporting.writing import export
from pacact_engine.interop.openpi.server import open_server
from pacact_engine.interop.openpi.wire import pack, unpack
from pacact_engine.policies.assumed_limits import read_limited_config
from pacact_engine.policies.checkpoint import read_input_policy, save_policy
from pacact_engine.policies.limit_fitting import demonstrated_limits
from pacact_engine.policies.limiting import limit_actions
from pacact_engine.policies.limits import Limits, Range
from pacact_engine.robots.kinematics import Arm
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import make_task
from tests.samples import DATA, make_policy, random_observation, run_locally, toy

TIP_M = np.array([0.0, 0.0, 0.03])
JOINTS = Arm().joints(TIP_M)
FIRST_RELEASE = DATA / "homes/0.1.0/home/jobs/19ad21476710986dfefb/1/policy"


def config_with(**changes):
    return make_policy().config.model_copy(update=changes)


def observation_at(policy, joints):
    return {key: values[0] for key, values in random_observation(policy, 1).items()} | {STATE: joints}


def test_a_chunk_is_held_to_its_lead_from_the_tip_then_to_its_steps_and_its_range():
    limits = Limits(
        actions=Range(low=(-1, -1, 0.028), high=(1, None, 1)),
        max_step=(0.001,) * 3,
        max_lead=(0.005, None, 0.005),
    )
    chunk = np.array([[[0.5, 7, 0.0], [0.5, 0, 0.03], [0.0055, 7, 0.03]]])
    limited = limit_actions(config_with(), limits, chunk, {STATE: JOINTS[None]})
    np.testing.assert_allclose(limited[0], [[0.005, 7, 0.028], [0.006, 6.999, 0.028], [0.0055, 7, 0.028]])


def test_an_increment_is_limited_in_size_and_a_broken_action_stays_broken():
    config = config_with(increments=(True, True, False))
    limits = Limits(actions=Range.between([-9] * 3, [9] * 3), max_step=(1, 1, 1))
    chunk = np.array([[[5, -0.5, 5], [5, 0.75, 0]], [[np.inf, 0, 0], [0, np.nan, 0]]])
    limited = limit_actions(config, limits, chunk, {STATE: np.zeros((2, 6))})
    assert limited[0].tolist() == [[1, -0.5, 5], [1, 0.75, 4]]
    assert np.isfinite(limited[1]).tolist() == np.isfinite(chunk[1]).tolist()


def test_data_alone_gives_a_range_a_step_and_a_lead_for_the_actions_that_follow_the_state():
    # A joint's target, and a velocity. The jump between episodes is no step, and the last episode is held out.
    state = np.array([[0, 0], [1, 1], [2, 2], [8, 0], [9, 1], [500, 500]], float)
    actions = np.array([[0.5, 1], [1.5, -1], [2, 1], [8.5, 1], [8.5, 1], [900, 900]])
    config = config_with(arm=None, relative_actions=False, inputs={STATE: (2,)}, action_size=2)
    demos = Chunks({STATE: state}, actions, np.array([3, 2, 1]), 2, np.array([False, False, True]))
    assert demonstrated_limits(config, demos, actions) == Limits(
        actions=Range(low=(-1.5, -1.5), high=(10.5, 1.5)),
        max_step=(3, 6),
        max_lead=(1.5, None),
        training_inputs={STATE: Range(low=(0, 0), high=(9, 2))},
    )


def test_a_trained_checkpoint_has_its_tasks_range_and_its_datas_inputs_and_refuses_degrees(tiny_run):
    [dataset] = tiny_run.folder.glob("jobs/*/dataset")
    joints = Dataset(dataset).column(STATE)
    for row in tiny_run.outputs().rows[::2]:
        policy = load_policy(tiny_run.folder / row["checkpoint"])
        assert policy.limits.actions == Range(low=(-0.09, -0.09, -0.01), high=(0.09, 0.09, 0.1))
        assert policy.limits.training_inputs == {STATE: Range.between(joints.min(axis=0), joints.max(axis=0))}
        for call in (policy.predict_chunk, policy.select_action):
            with pytest.raises(ValueError, match=r"'observation\.state' is far outside the training range"):
                call(observation_at(policy, np.degrees(JOINTS)))


def test_the_step_limit_follows_the_chosen_checkpoint_and_a_test_keeps_to_it(tmp_path):
    run = run_locally(toy(methods=["act"]), tmp_path / "first")
    [row] = run.outputs().rows
    job_id = run.plan.runs[0].checkpoint_job
    policy = read_input_policy(run.folder / row["checkpoint"])
    policy.config = policy.config.model_copy(update={"limits": Limits(max_step=(1e-5, 1e-5))})
    save_policy(policy, run.folder / row["checkpoint"])
    (run.folder / "jobs" / job_id / "manifest.json").unlink()

    methods = [{"method": method, "checkpoint": job_id} for method in ("act", "act-fast")]
    again = run_locally(
        toy(methods=methods, pace={"speeds": [2]}, reuse=False), tmp_path / "again", [run.folder]
    )
    outputs = again.outputs()
    retested, faster = outputs.rows

    def largest_step(steps):
        """Chunks have two actions, so each odd step follows one of the same chunk."""
        actions = np.column_stack([steps["action_0"], steps["action_1"]])
        second = np.flatnonzero(steps["step"] % 2)
        return np.abs(actions[second] - actions[second - 1]).max(axis=0)

    np.testing.assert_allclose(largest_step(outputs.table(retested, "steps")), 1e-5)
    folder = again.folder / faster["checkpoint"]
    validated = largest_step(read_table(folder.parent / "validation-0-steps.parquet"))
    assert (validated > 1e-4).all()
    np.testing.assert_allclose(load_policy(folder).limits.max_step, 3 * validated, rtol=0.05)


def test_load_policy_the_server_and_onnx_give_the_same_limited_actions(tmp_path):
    policy = make_policy()
    limits = Limits(
        actions=Range(low=(None, -1, 0.0301), high=(1, 1, 1)),
        max_step=(1e-5,) * 3,
        max_lead=(1e-4,) * 3,
        training_inputs={STATE: Range.between(JOINTS - 0.1, JOINTS + 0.1)},
    )
    policy.config = policy.config.model_copy(update={"limits": limits})
    save_policy(policy, tmp_path / "ours")
    observation = observation_at(policy, JOINTS.astype(np.float32))
    batch = {key: values[None] for key, values in observation.items()}

    chunk = load_policy(tmp_path / "ours").predict_chunk(observation)
    assert np.abs(policy.predict(batch, 4)[0] - chunk).max(axis=0).min() > 1e-4
    np.testing.assert_allclose(np.abs(chunk[0, :2] - TIP_M[:2]), 1e-4, atol=1e-7)
    assert np.abs(np.diff(chunk, axis=0)).max() == pytest.approx(1e-5)
    assert chunk[:, 2].min() == 0.0301

    export(tmp_path / "ours", "onnx", tmp_path / "out")
    [[from_onnx]] = onnxruntime.InferenceSession(tmp_path / "out/policy.onnx").run(["actions"], batch)
    np.testing.assert_allclose(from_onnx, chunk, atol=5e-7, rtol=0)

    with open_server(policy, "127.0.0.1", 0, {}) as server:
        threading.Thread(target=server.serve_forever).start()
        with connect(f"ws://127.0.0.1:{server.socket.getsockname()[1]}", proxy=None) as socket:
            assert Limits.model_validate(unpack(socket.recv())["limits"]) == limits
            socket.send(pack(observation))
            np.testing.assert_array_equal(unpack(socket.recv())["actions"], chunk)
            socket.send(pack(observation | {STATE: np.degrees(JOINTS)}))
            assert "'observation.state' is far outside" in socket.recv()

    text = card(policy.config, "onnx", History()).decode().replace("\\", "")
    assert "| action[2] | 0.0301 | 1 | 1e−05 | 0.0001 |" in text
    assert "| observation.state[3] | −0.1 | 0.1 | −2.1 | 2.1 |" in text


def test_an_action_that_is_not_finite_never_leaves_load_policy():
    policy = make_policy()
    policy.model.action_head.bias.data[0] = np.inf
    with pytest.raises(ValueError, match="action holds NaN or infinity"):
        LoadedPolicy(policy).select_action(observation_at(policy, JOINTS))


@pytest.mark.parametrize("name", ["contour", "square"])
def test_an_arm_that_thrashes_through_its_workspace_is_not_refused(name):
    recipe = resolve(
        {"task": name, "methods": ["act"], "scene": {"observe": "true-state", "force": True}}
    ).recipe
    info, ids = TASKS[name], np.arange(2)
    task = make_task(name, len(ids), recipe)
    task.reset(ids, ids)
    script, playing, shown = task.demonstrator(ids, recipe.demos), ids, []
    while len(playing):
        shown.append(task.observe(playing))
        _, executed, is_last = script(playing, len(shown) - 1)
        playing = playing[~(task.step(playing, executed).ended | is_last)]
    columns = {key: np.concatenate([frame[key] for frame in shown]) for key in shown[0]}
    ranges = {key: Range.between(values.min(axis=0), values.max(axis=0)) for key, values in columns.items()}
    limits = Limits(training_inputs=ranges)

    task.reset(ids, ids)
    rng, largest_force_n = np.random.default_rng(0), 0
    for move in range(30):
        corners = np.where(rng.random((len(ids), info.action_size)) < 0.5, *info.action_limits)
        # Every other move goes part of the way, which is where the part lies.
        actions = corners * ([0.15, 0.15, 1] if move % 2 and name == "contour" else 1)
        for _ in range(8):
            failed = ids[task.step(ids, actions).fault]
            if len(failed):
                task.reset(failed, failed)
            observation = task.observe(ids)
            largest_force_n = max(largest_force_n, np.abs(observation[FORCE]).max())
            for key, values in observation.items():
                low, high = limits.accepted_inputs(key)
                assert ((low < values) & (values < high)).all(), (key, values, low, high)
    assert largest_force_n > 100
    assert (np.degrees(columns[STATE]) > limits.accepted_inputs(STATE)[1]).any(axis=1).all()


def test_a_gripper_in_its_own_units_does_not_hide_degrees():
    limits = Limits(training_inputs={STATE: Range.between([0] * 7, [1] * 6 + [255])})
    assert limits.accepted_inputs(f"{STATE}.past1")[1].tolist() == [11] * 6 + [2805]


def test_a_component_that_only_rounding_moved_gets_the_margin_of_one_that_moved():
    limits = Limits(training_inputs={STATE: Range.between([0] * 3, [1e-13, 1e-13, 2])})
    np.testing.assert_allclose(limits.accepted_inputs(STATE)[0], -20)


def test_a_checkpoint_of_the_first_release_gets_its_tasks_range_and_refuses_degrees():
    policy = load_policy(FIRST_RELEASE)
    beside_the_workspace = Arm().joints(np.array([0.12, 0, 0.03]))
    assert policy.predict_chunk(observation_at(policy, beside_the_workspace))[:, 0].max() == 0.09
    with pytest.raises(ValueError, match=r"observation\.state.*component 1 is -4\d"):
        policy.predict_chunk(observation_at(policy, np.degrees(JOINTS)))


def test_assumed_limits_change_no_action_on_the_frames_of_a_demonstration():
    dataset = Dataset(next(DATA.glob("homes/0.1.0/home/jobs/*/*/dataset")))
    unlimited = read_input_policy(FIRST_RELEASE)
    policy = load_policy(FIRST_RELEASE)
    rows = np.arange(0, dataset.lengths[0], 20)
    frames = {camera: StreamedFrames(dataset, camera)[rows] for camera in dataset.cameras}
    frames[STATE] = dataset.column(STATE)[rows]
    for index, expected in enumerate(unlimited.predict(frames, policy.config.executed_steps)):
        observation = {key: values[index] for key, values in frames.items()}
        np.testing.assert_allclose(policy.predict_chunk(observation), expected, atol=1e-7)


def test_a_lerobot_checkpoint_is_limited_by_its_statistics():
    folder = DATA / "act_checkpoint"
    statistics = load_file(folder / "policy_postprocessor_step_0_unnormalizer_processor.safetensors")
    mean, std = statistics[f"{ACTION}.mean"], statistics[f"{ACTION}.std"]
    np.testing.assert_allclose(
        read_limited_config(folder).limits.actions.arrays(), [mean - 4.5 * std, mean + 4.5 * std], rtol=1e-5
    )
    observation = json.loads((folder / "golden.json").read_text())["input"]
    with pytest.raises(ValueError, match=r"observation\.state"):
        load_policy(folder).predict_chunk(observation | {STATE: np.degrees(observation[STATE])})


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"max_step": [1]}, "max_step has 1 numbers"),
        ({"max_step": [1, 1, -1]}, "max_step"),
        ({"actions": {"low": [0, 0, 2], "high": [1, 1, 1]}}, "no lower than it"),
        ({"training_inputs": {"speed": {"low": [0], "high": [1]}}}, "has speed"),
    ],
)
def test_limits_that_make_no_sense_are_refused(tmp_path, limits, words):
    path = shutil.copytree(FIRST_RELEASE, tmp_path / "policy") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"limits": limits}))
    with pytest.raises(PacactError, match=words):
        load_policy(path.parent)
