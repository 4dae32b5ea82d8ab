"""Depth, from an imported dataset to a deployed policy."""

import numpy as np
import pytest
import torch

from pacact_engine.algorithms.imitation.device_data import DeviceFrames
from pacact_engine.core.errors import PacactError
from pacact_engine.inference import load_policy
from pacact_engine.interop.exporting.card import card
from pacact_engine.interop.exporting.history import History
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.lerobot_config import check_exportable
from pacact_engine.runtime.local import import_into
from tests import lerobot_files as files
from tests.lerobot_files import CAMERA, DEPTHS
from tests.samples import run_locally

STATE = "observation.state"


def test_depths_reach_the_network_and_a_loaded_policy_takes_millimetres(tmp_path):
    root = files.small_dataset(tmp_path / "set", DEPTHS)
    info = root / "meta/info.json"
    info.write_text(
        info.read_text().replace('"dtype": "float32"', '"names": ["hip", "knee"], "dtype": "float32"', 1)
    )
    job = import_into(tmp_path / "store", root)
    raw = {
        "task": "offline",
        "dataset": job.id,
        "methods": ["act"],
        "preset": "smoke",
        "pretrain": {"updates": 2},
    }
    [row] = run_locally(raw, tmp_path / "run", [tmp_path / "store"]).outputs().offline
    checkpoint = tmp_path / "run" / row["checkpoint"]

    policy = read_policy(checkpoint, torch.device("cpu"))
    [mean_m], [std_m] = policy.scales[CAMERA]
    assert (mean_m, std_m) == pytest.approx((DEPTHS.mean() / 1000, DEPTHS.std() / 1000), rel=0.06)
    normalised = policy.image(CAMERA, DEPTHS).numpy()
    assert normalised.shape == (48, 3, 32, 32)
    for channel in normalised.transpose(1, 0, 2, 3):
        np.testing.assert_allclose(1000 * (channel * std_m + mean_m), DEPTHS[..., 0], atol=0.01)

    loaded = load_policy(checkpoint)
    near, far = (loaded.predict_chunk({STATE: np.zeros(2), CAMERA: DEPTHS[frame]}) for frame in (0, 47))
    assert np.abs(near - far).max() > 1e-4
    with pytest.raises(ValueError, match="depth must be uint16, in mm"):
        loaded.predict_chunk({STATE: np.zeros(2), CAMERA: DEPTHS[0] / 1000})
    with pytest.raises(PacactError, match="it observes depth"):
        check_exportable(policy.config, "lerobot")
    alone = card(policy.config, "pacact", History()).decode()
    assert "depth in mm, uint16" in alone
    assert "hip, knee" in alone


def test_depths_kept_on_a_device_keep_all_16_bits():
    depths = np.array([0, 400, 40_000, 65_535], np.uint16).reshape(4, 1, 1, 1)
    assert DeviceFrames(depths, torch.device("cpu"))[np.array([3, 2, 1])].ravel().tolist() == [
        65_535,
        40_000,
        400,
    ]
