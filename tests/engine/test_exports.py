import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from pacact_engine.core.errors import PacactError
from pacact_engine.inference import load_policy
from pacact_engine.interop.exporting.card import card
from pacact_engine.interop.exporting.history import History, history_in_run
from pacact_engine.interop.exporting.writing import export
from pacact_engine.policies.checkpoint import read_policy, save_policy
from pacact_engine.policies.diffusion.settings import Diffusion
from pacact_engine.policies.limits import Limits
from pacact_engine.policies.normalisation import Scale
from pacact_engine.policies.policy import Policy
from pacact_engine.robots.kinematics import Arm
from tests.samples import denoiser, make_policy, pacact, random_observation


def paced(policy):
    policy = policy.trainable_copy(2, paced=True)
    policy.model.pace_head.fix(2.3)
    torch.nn.init.normal_(policy.model.pace_head[2].weight, std=0.1)
    return policy


def with_increments_force_history_and_depth():
    plain = make_policy(relative=False)
    more = {"observation.force": (6,), "observation.tip_history": (6,)}
    changes = {
        "increments": (True, True, False),
        "inputs": plain.config.inputs | more | {"observation.images.wrist": (16, 16, 1)},
        "shrink": {"observation.images.wrist": 2},
    }
    scales = {
        key: Scale(*np.ones((2, size), np.float32))
        for key, size in {**dict.fromkeys(more, 6), "observation.state": 9}.items()
    }
    scales["observation.images.wrist"] = Scale(*np.full((2, 1), 0.1, np.float32))
    return paced(Policy(plain.config.model_copy(update=changes), plain.scales | scales, plain.device))


def assert_portable(file):
    """TensorRT has no sequences, and a runtime reads opsets only up to its own."""
    model = onnx.load(file)
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
    assert not model.functions
    assert not [node.op_type for node in model.graph.node if "Sequence" in node.op_type]


@pytest.mark.parametrize(
    "make",
    [
        lambda: paced(make_policy(48, vision_backbone="resnet18", pre_norm=False)),
        with_increments_force_history_and_depth,
    ],
)
def test_onnx_runtime_gives_torchs_actions_from_raw_observations(tmp_path, make):
    policy = make()
    policy.config = policy.config.model_copy(update={"limits": Limits()})
    save_policy(policy, tmp_path / "ours")
    export(tmp_path / "ours", "onnx", tmp_path / "out")
    [file] = (tmp_path / "out").iterdir()
    assert b"site-packages" not in file.read_bytes()
    assert_portable(file)
    session = onnxruntime.InferenceSession(file)
    for seed in range(3):
        seen = {
            key: values.astype(np.uint16) * 3 if values.shape[3:] == (1,) else values
            for key, values in random_observation(policy, 1, seed).items()
        }
        np.testing.assert_allclose(
            session.run(["actions"], seen)[0], policy.predict(seen, 2), atol=1e-6, rtol=0
        )


def test_diffusion_in_onnx_gives_the_actions_of_load_policy_with_the_noise_that_its_card_names(tmp_path):
    policy = denoiser(Diffusion(channels=[8, 16], sampling_steps=2, predicts="noise"))
    save_policy(policy, tmp_path / "ours")
    export(tmp_path / "ours", "onnx", tmp_path / "out")
    assert_portable(tmp_path / "out/policy.onnx")
    assert (
        "default_rng([0, call]).normal(size=(1, 1, 16, 3))" in card(policy.config, "onnx", History()).decode()
    )
    session = onnxruntime.InferenceSession(tmp_path / "out/policy.onnx")
    loaded = load_policy(tmp_path / "ours")
    for call in range(3):
        batch = random_observation(policy, 1, call)
        noise = np.random.default_rng([0, call]).normal(size=(1, 1, 16, 3)).astype(np.float32)
        [[actions]] = session.run(["actions"], batch | {"noise": noise})
        expected = loaded.predict_chunk({key: values[0] for key, values in batch.items()})
        np.testing.assert_allclose(actions, expected, atol=1e-6, rtol=0)


def test_a_lerobot_export_reads_back_the_same_or_says_why_there_is_none(tmp_path):
    policy = make_policy(32, relative=False, vision_backbone="resnet18").trainable_copy(3)
    save_policy(policy, tmp_path / "ours")
    export(tmp_path / "ours", "lerobot", tmp_path / "out")
    seen = random_observation(policy, 2)
    np.testing.assert_allclose(
        read_policy(tmp_path / "out", policy.device).predict(seen, 3), policy.predict(seen, 3), atol=1e-7
    )
    save_policy(paced(make_policy()), tmp_path / "other")
    with pytest.raises(PacactError, match=r"not a ResNet.*relative to the tip.*pace.*ONNX instead"):
        export(tmp_path / "other", "lerobot", tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_the_command_writes_a_card_with_inputs_units_rate_lineage_and_results(tiny_run, tmp_path):
    row = tiny_run.outputs().rows[2]
    done = pacact("policy", "export", tiny_run.folder / row["checkpoint"], "--out", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    text = (tmp_path / "README.md").read_text()
    chain = [job.id for job in tiny_run.plan.chain(tiny_run.plan.runs[1].checkpoint_job)]
    for words in (
        "16 × 16 × 3",
        "in radians",
        "in metres",
        "10 Hz",
        *chain,
        f"| {row['max_peak_force_n']:.1f} |",
    ):
        assert words in text
    policy = load_policy(tiny_run.folder / row["checkpoint"])
    seen = random_observation(policy, 1)
    seen["observation.state"] = Arm().joints(np.array([[0, 0, 0.03]])).astype(np.float32)
    [actions] = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, seen)
    np.testing.assert_allclose(
        actions[0], policy.predict_chunk({key: one[0] for key, one in seen.items()}), atol=1e-4
    )
    assert (
        "not empty"
        in pacact("policy", "export", tiny_run.folder / row["checkpoint"], "--out", tmp_path).stderr
    )


@pytest.mark.parametrize(
    ("chosen_step", "words"),
    [(0, "chosen before the first of its control steps"), (320, "chosen after 320 of 748 control steps")],
)
def test_a_card_counts_only_the_training_that_is_in_the_weights(tiny_run, chosen_step, words):
    history = history_in_run(tiny_run.folder / tiny_run.outputs().rows[2]["checkpoint"])
    history.lineage[-1].result.update(chosen_step=chosen_step, environment_steps=748)
    [line] = [
        line
        for line in card(make_policy().config, "pacact", history).decode().splitlines()
        if "| Post" in line
    ]
    assert words in line
    assert ("748" in line) == bool(chosen_step)


def test_a_card_says_where_a_test_ran_the_policy_otherwise(tiny_run):
    history = history_in_run(tiny_run.folder / tiny_run.outputs().rows[0]["checkpoint"])
    history.tests[0].job.arguments["run_settings"] = {"replan_steps": 1}
    assert "nominal, replan_steps = 1" in card(make_policy().config, "pacact", history).decode().replace(
        "\\", ""
    )
