import numpy as np
import pytest
from typer.testing import CliRunner

from pacact_engine.cli.app import app
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, FORCE, STATE
from pacact_engine.data.checks import check_dataset
from pacact_engine.data.combined_writer import write_combination
from pacact_engine.data.combining import Combination
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.images import read_all
from pacact_engine.data.older import write_v21
from pacact_engine.data.origin import Source
from tests import lerobot_files
from tests.teleoperated import CAMERA, JOINTS, episodes, written

WRENCH = "observation.wrench"


def combined(root, datasets, sources, inputs=None):
    combination = Combination(
        datasets, [Source(name=f"set {i}", **own) for i, own in enumerate(sources)], inputs
    )
    write_combination(combination, root)
    dataset = Dataset(root)
    check_dataset(dataset, lambda: None)
    assert (dataset.inputs, dataset.lengths.tolist()) == (combination.inputs, combination.lengths)
    return dataset


def with_wrench(recorded):
    return [frames | {WRENCH: frames[STATE][:, :3] + 100} for frames in recorded]


def test_demonstrations_and_corrections_keep_each_frame_with_its_action(tmp_path):
    demos, rollouts = with_wrench(episodes(4, camera=True)), with_wrench(episodes(2, seed=1, camera=True))
    for frames in rollouts:
        frames["intervention"] = np.zeros(len(frames[ACTION]), bool)
    rollouts[1]["intervention"][[*range(11, 20), *range(30, 45)]] = True
    write_v21(written(tmp_path / "new", demos), tmp_path / "old")
    sources = [Dataset(tmp_path / "old"), written(tmp_path / "rollouts", rollouts, task="Recover")]

    inputs = {STATE: STATE, FORCE: WRENCH, CAMERA: CAMERA}
    dataset = combined(tmp_path / "both", sources, [{"leave_out": [1, 2]}, {}], inputs)

    stretches = [
        {key: values[part] for key, values in rollouts[1].items()} for part in (slice(11, 20), slice(30, 45))
    ]
    expected = {
        key: np.concatenate([own[key] for own in (demos[0], demos[3], *stretches)]) for key in demos[0]
    }
    assert np.array_equal(np.stack(list(read_all(dataset, CAMERA))), expected[CAMERA])
    for ours, theirs in ((ACTION, ACTION), (STATE, STATE), (FORCE, WRENCH)):
        assert np.array_equal(dataset.column(ours), expected[theirs])
    assert list(dataset.inputs) == [STATE, FORCE, CAMERA]
    assert dataset.names(ACTION) == list(JOINTS)
    assert dataset.describe()["tasks"] == ["Pick and place", "Recover"]
    assert [dataset.episode(index, "task_index")[0, 0] for index in range(4)] == [0, 0, 1, 1]
    assert dataset.stats()[ACTION]["mean"] == pytest.approx(expected[ACTION].mean(axis=0), abs=1e-3)

    whole = combined(tmp_path / "whole", sources[1:], [{"corrections_only": False}], {CAMERA: CAMERA})
    assert whole.lengths.tolist() == [len(frames[ACTION]) for frames in rollouts]
    assert (list(whole.inputs), whole.observations) == ([CAMERA], [WRENCH, CAMERA])


@pytest.mark.parametrize("frames", [lerobot_files.COLOURS, lerobot_files.DEPTHS])
def test_images_inside_the_rows_are_carried_over(tmp_path, frames):
    source = Dataset(lerobot_files.small_dataset(tmp_path / "stills", frames))
    dataset = combined(tmp_path / "some", [source], [{"leave_out": [0, 2]}])
    kept = np.concatenate([frames[12:24], frames[36:]])
    assert np.array_equal(np.stack(list(read_all(dataset, lerobot_files.CAMERA))), kept)
    assert dataset.describe()["tasks"] == ["push", "pull"]


@pytest.mark.parametrize(
    ("other", "source", "inputs", "words"),
    [
        ({"fps": 30}, {}, None, "set 0 runs at 10 Hz, and set 1 at 30 Hz"),
        ({"names": JOINTS[::-1]}, {}, None, "action is pan, lift, .* in set 0, and gripper, roll"),
        ({}, {"leave_out": [2]}, None, "set 1 has no episode 2"),
        ({}, {"leave_out": [0, 1]}, None, "Nothing of set 1 is left"),
        ({}, {"corrections_only": True}, None, "set 1 marks no corrections"),
        ({}, {}, {FORCE: WRENCH}, f"set 1 has no signal {WRENCH}"),
        ({}, {}, {STATE: ACTION}, "set 0 has no signal action"),
        ({}, {}, {WRENCH: WRENCH}, f"set 0 has no camera {WRENCH}"),
        ({}, {}, {}, "at least one input"),
    ],
)
def test_what_does_not_go_together_is_refused_by_name(tmp_path, other, source, inputs, words):
    datasets = [
        written(tmp_path / "0", with_wrench(episodes(2))),
        written(tmp_path / "1", episodes(2), **other),
    ]
    with pytest.raises(PacactError, match=words):
        combined(tmp_path / "both", datasets, [{}, source], inputs)


def test_the_commands_flag_and_combine_folders(tmp_path):
    recorded = with_wrench(episodes(10))
    recorded[3][ACTION] *= -1
    demos = str(written(tmp_path / "demos", recorded).root)
    run = CliRunner().invoke
    assert run(app, ["dataset", "flags", demos]).output.startswith("Episode 3, unusual actions: ")
    options = ["--out", str(tmp_path / "some"), "--leave-out", "3, 4", "--input", f"{WRENCH}={FORCE}"]
    assert "once for each dataset" in run(app, ["dataset", "combine", demos, demos, *options]).output
    assert "with 8 episodes" in run(app, ["dataset", "combine", demos, *options]).output
    assert Dataset(tmp_path / "some").inputs == {FORCE: (3,)}
