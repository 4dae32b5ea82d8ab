import numpy as np
import pytest

from pacact_engine.data import video
from pacact_engine.data.camera_changes import camera_changes
from pacact_engine.data.flags import camera_flags, signal_flags
from tests.teleoperated import CAMERA, FPS, episode, episodes, written

WRONG = [7, 8, 31]
INVERSIONS = {
    "negated": lambda actions: -actions,
    "mirrored in their range": lambda actions: 2 * actions.mean(axis=0) - actions,
    "one joint": lambda actions: actions * np.float32([-1, 1, 1, 1, 1]),
    "played backwards": lambda actions: actions[::-1].copy(),
}


def flagged(flags):
    return [(flag.episode, flag.kind) for flag in flags]


@pytest.mark.parametrize("kind", ["targets", "increments"])
@pytest.mark.parametrize("inversion", INVERSIONS)
def test_three_episodes_with_inverted_actions_among_fifty_are_found(tmp_path, kind, inversion):
    recorded = episodes(50, kind=kind)
    for index in WRONG:
        recorded[index]["action"] = INVERSIONS[inversion](recorded[index]["action"])
    flags = signal_flags(written(tmp_path, recorded))
    assert flagged(flags) == [(index, "unusual actions") for index in WRONG]
    if inversion == "one joint":
        assert all(flag.reason.endswith("in pan.") for flag in flags)


@pytest.mark.parametrize("state", ["inverted too", "absent"])
def test_they_are_found_where_the_state_cannot_tell(tmp_path, state):
    recorded = episodes(50)
    for index in WRONG:
        recorded[index] = {key: -values for key, values in recorded[index].items()}
    if state == "absent":
        recorded = [{"action": frames["action"]} for frames in recorded]
    assert flagged(signal_flags(written(tmp_path, recorded))) == [
        (index, "unusual actions") for index in WRONG
    ]


def test_under_one_clean_episode_in_a_hundred_is_flagged(tmp_path):
    flags = [
        signal_flags(written(tmp_path / f"{kind}{seed}", episodes(50, seed, kind=kind)))
        for kind in ("targets", "increments")
        for seed in range(1, 5)
    ]
    assert sum(map(len, flags)) < 4


def test_a_long_a_short_and_an_idle_episode_are_flagged_with_their_times(tmp_path):
    recorded, rng = episodes(30), np.random.default_rng(1)
    recorded[2] = episode(rng, slowness=3)
    recorded[5] = {key: values[:20] for key, values in recorded[5].items()}
    recorded[9] = episode(rng, idle_s=3)
    reasons = {(flag.episode, flag.kind): flag.reason for flag in signal_flags(written(tmp_path, recorded))}
    assert {index for index, _ in reasons} == {2, 5, 9}
    assert reasons[2, "length"].startswith(f"It takes {len(recorded[2]['action']) / FPS:.1f} s")
    assert reasons[5, "length"].startswith("It takes 2.0 s")
    assert reasons[9, "idle start"].startswith("The robot starts after 3.")


@pytest.mark.parametrize("lossless", [True, False])
def test_a_camera_that_freezes_is_flagged_and_one_that_watches_a_resting_robot_is_not(tmp_path, lossless):
    recorded = episodes(12, camera=True)
    recorded[1] = episode(np.random.default_rng(1), idle_s=4, camera=True)
    recorded[3][CAMERA][25:50] = recorded[3][CAMERA][25]
    recorded[6][CAMERA][:] = recorded[6][CAMERA][0]
    dataset = written(tmp_path, recorded)
    frames = np.concatenate([frames[CAMERA] for frames in recorded])
    video.encode(dataset.clips(CAMERA)[0].path, frames, frames.shape[1:], FPS, lossless)
    flags = camera_flags(dataset, camera_changes(dataset, lambda _: None))
    assert flagged(flags) == [(3, "frozen camera"), (6, "frozen camera")]
    if lossless:
        assert flags[1].reason == f"{CAMERA} never changes."
        assert "to 5.0 s" in flags[0].reason
