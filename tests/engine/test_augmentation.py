"""Image augmentation, and randomisation to both sides of nominal."""

import numpy as np
import pytest
import torch

from pacact_engine.algorithms.augmentation import augment
from pacact_engine.spec.settings import Augment, Disturbances
from pacact_engine.tasks.randomisation import strengths

CAMERA = "observation.images.top"
NONE = {"brightness": 0, "colour": 0, "shift": 0}


def images(channels=3, dtype=np.uint8, count=40):
    return np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(count, 10, 20, channels), dtype=dtype)


@pytest.mark.parametrize(("channels", "dtype"), [(3, np.uint8), (1, np.uint16)])
def test_a_shift_is_a_crop_of_the_image_with_its_edges_repeated(channels, dtype):
    plain = images(channels, dtype, 200)
    shifted = augment({CAMERA: plain}, Augment(**NONE | {"shift": 0.1}), 1)[CAMERA]
    padded = np.pad(plain, [(0, 0), (1, 1), (2, 2), (0, 0)], "edge")
    crops = [padded[:, row : row + 10, column : column + 20] for row in range(3) for column in range(5)]
    matches = np.array([(crop == shifted).all(axis=(1, 2, 3)) for crop in crops])
    assert shifted.dtype == dtype
    assert (matches.sum(axis=0) == 1).all()
    assert matches.any(axis=1).all()


def test_brightness_goes_both_ways_saturates_and_leaves_depth_and_the_original_alone():
    grey = np.full((500, 4, 4, 3), 100, np.uint8)
    grey[:, 0] = 250
    observation = {
        CAMERA: grey,
        "observation.images.depth": images(1, np.uint16),
        "observation.state": grey[:, 0, 0],
    }
    changed = augment(observation, Augment(**NONE | {"brightness": 1}), 1)
    levels = changed[CAMERA][:, 1, 0, 0]
    assert (levels.min(), np.median(levels), levels.max()) == pytest.approx((50, 100, 200), rel=0.08)
    assert (changed[CAMERA][levels > 105, 0] == 255).all()
    assert (grey[:, 1] == 100).all()
    for key in observation.keys() - {CAMERA}:
        np.testing.assert_array_equal(changed[key], observation[key])


def test_a_cameras_frames_change_alike_on_any_device_and_other_cameras_and_seeds_differ():
    plain = images()
    observation = {CAMERA: plain, f"{CAMERA}.past1": torch.tensor(plain), "observation.images.side": plain}
    present, past, side = augment(observation, Augment(), 1).values()
    np.testing.assert_array_equal(past, present)
    assert (side != present).any()
    assert (augment(observation, Augment(), 2)[CAMERA] != present).any()


@pytest.mark.parametrize(
    ("name", "limit", "expected"),
    [
        ("lighting_scale", 0.5, (0.5, 1, 2)),
        ("friction_scale", 2, (0.5, 1, 2)),
        ("part_height_mm", 1, (-1, 0, 1)),
        ("camera_shift_mm", 2, (0, 1, 2)),
    ],
)
def test_training_draws_to_both_sides_of_nominal_and_a_test_gets_the_limit(name, limit, expected):
    limits, seeds = Disturbances(**{name: limit}), np.arange(1000)
    assert np.quantile(strengths(limits, True, name, seeds), [0, 0.5, 1]) == pytest.approx(expected, abs=0.08)
    assert set(strengths(limits, False, name, seeds)) == {limit}
