"""A combined dataset, read by the real LeRobot."""

import numpy as np
import pytest

from pacact_engine.data.combined_writer import write_combination
from pacact_engine.data.combining import Combination
from pacact_engine.data.origin import Source
from tests.peers.test_peers import assert_read_alike
from tests.teleoperated import CAMERA, episodes, written

pytestmark = pytest.mark.peers


def test_lerobot_reads_demonstrations_combined_with_corrections_as_we_do(tmp_path):
    recorded = [
        frames | {"observation.images.wrist": 255 - frames[CAMERA]} for frames in episodes(4, camera=True)
    ]
    rollout = recorded.pop()
    rollout["intervention"] = np.arange(len(rollout["action"])) >= 21
    datasets = [
        written(tmp_path / "demos", recorded),
        written(tmp_path / "rollout", [rollout], task="Recover"),
    ]
    sources = [Source(name="demos", leave_out=[0]), Source(name="rollout")]
    write_combination(Combination(datasets, sources, None), tmp_path / "both")
    assert_read_alike(tmp_path / "both", tmp_path, ["Pick and place", "Recover"])
