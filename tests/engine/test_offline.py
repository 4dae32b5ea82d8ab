"""Offline results, from policies whose actions are known, so that each error can be worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from pacact_engine.core.features import ACTION, STATE
from pacact_engine.core.files import read_table
from pacact_engine.data.chunks import Chunks
from pacact_engine.evaluation.held_out import held_out_error
from pacact_engine.evaluation.offline_report import offline_report
from pacact_engine.runtime.context import Context
from tests.teleoperated import CAMERA, JOINTS, episodes, written

HELD_OUT = [2, 5]
SCALE = np.array([20.0, 30, 25, 1, 10])


def reported(tmp_path, act, kind="targets"):
    """`act` is given each frame's index as the camera and as the state show it, and the dataset's actions."""
    recorded = episodes(6, kind=kind, camera=True)
    dataset = written(
        tmp_path / "dataset", [frames | {"observation.effort": frames[STATE]} for frames in recorded]
    )
    actions = dataset.column(ACTION)
    index = np.arange(len(actions))
    chunks = Chunks({CAMERA: index, STATE: index}, actions, dataset.lengths, 1, np.isin(range(6), HELD_OUT))
    config = SimpleNamespace(
        executed_steps=1, cameras=[CAMERA], inputs=dataset.inputs, action_size=5, arm=None
    )
    policy = SimpleNamespace(
        config=config,
        model=SimpleNamespace(eval=lambda: None),
        action_scale=lambda steps: SimpleNamespace(std=SCALE),
        predict=lambda shown, steps: act(shown[CAMERA], shown[STATE], actions)[:, None].astype(float),
    )
    report = offline_report(
        policy, chunks, dataset, Context(tmp_path, [], tmp_path, lambda _: None, lambda: False)
    )
    assert report.l1.policy == pytest.approx(held_out_error(policy, chunks)["l1"])
    return report, recorded


def test_errors_by_joint_and_by_episode_stand_beside_holding_still_and_the_mean_action(tmp_path):
    offsets = np.array([0.1, 0.2, 0.3, 0, 0.5])
    report, recorded = reported(tmp_path, lambda camera, state, actions: actions[camera] + offsets)
    real, states = (np.concatenate([recorded[index][key] for index in HELD_OUT]) for key in (ACTION, STATE))
    mean = np.concatenate([recorded[index][ACTION] for index in (0, 1, 3, 4)]).mean(axis=0, dtype=float)

    assert [joint.name for joint in report.joints] == list(JOINTS)
    assert [joint.policy for joint in report.joints] == pytest.approx(offsets, abs=1e-5)
    assert [joint.mean_action for joint in report.joints] == pytest.approx(np.abs(real - mean).mean(axis=0))
    moving = [joint for joint in report.joints if joint.name != "roll"]
    assert {joint.hold for joint in moving} == {"present position"}
    assert [joint.hold_still for joint in moving] == pytest.approx(
        np.abs(real - states).mean(axis=0)[[0, 1, 2, 4]], 1e-5
    )
    assert [episode.episode for episode in report.episodes] == HELD_OUT
    assert report.episodes[1].mean_action == pytest.approx(
        (np.abs(recorded[5][ACTION] - mean) / SCALE).mean()
    )
    assert (report.findings, report.unused_inputs) == ([], ["observation.effort"])

    drawn = read_table(tmp_path / "predictions.parquet")
    assert np.array_equal(drawn["real_4"], real[:, 4])
    assert drawn["predicted_4"] == pytest.approx(real[:, 4] + 0.5)


def test_increments_hold_still_at_zero(tmp_path):
    report, recorded = reported(tmp_path, lambda camera, state, actions: actions[camera], "increments")
    real = np.concatenate([recorded[index][ACTION] for index in HELD_OUT])
    assert (report.joints[0].hold, report.joints[0].hold_still) == (
        "zero",
        pytest.approx(np.abs(real[:, 0]).mean()),
    )


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (
            lambda camera, state, actions: 7 + 0.02 * actions[camera],
            "It has collapsed to a constant: its actions vary 2% ",
        ),
        (lambda camera, state, actions: actions[state] + 0.1, "It ignores its cameras: "),
        (lambda camera, state, actions: actions[camera] + 0.3 * SCALE, "It is no better than holding still."),
    ],
)
def test_a_policy_that_has_learnt_too_little_is_named(tmp_path, act, words):
    [finding] = reported(tmp_path, act)[0].findings
    assert finding.startswith(words)
