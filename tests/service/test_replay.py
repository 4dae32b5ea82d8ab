"""The replay's API, on a toy run and on what release 0.1.0 stored."""

import io
import shutil
from urllib.parse import unquote

import numpy as np
from PIL import Image

from pacact_backend.settings import Settings
from pacact_engine.analysis.figures import movie
from pacact_engine.analysis.replay import replay
from pacact_engine.analysis.replay import tested as recordings
from pacact_engine.core.files import read_table
from pacact_engine.spec.tasks import TASKS
from tests import made_up
from tests.running import run_queued
from tests.samples import DATA, toy
from tests.service.store_lab import API, on_sqlite
from tests.service.test_upkeep import opened


def once_ready(client, database, path, **params):
    assert client.get(path, params=params).status_code == 202
    run_queued(database)
    return client.get(path, params=params).raise_for_status()


@on_sqlite
def test_each_policy_gets_a_video_that_names_it_and_the_images_at_its_own_replans(
    client, database, monkeypatch
):
    titles = []
    draw = movie.frames
    monkeypatch.setattr(movie, "frames", lambda *given: titles.append(given[1:3]) or draw(*given))
    slow = {"method": "act", "label": "a+", "overrides": {"act": {"replan_steps": 4}}}
    spec = toy(task="toy-camera", methods=[{"method": "act", "label": "a"}, slow], seeds=[3])
    client.post(f"{API}/experiments", json=spec).raise_for_status()
    run_queued(database)

    shown = client.get(f"{API}/experiments/1/replay", params={"pair": True, "right": "a"}).json()
    assert [track["variant"] for track in shown["tracks"]] == ["a+", "a"]
    assert shown["protocols"][-1] == "validation"
    assert [(signal["label"], signal["unit"]) for signal in shown["signals"]] == [
        ("Reward", ""),
        ("Action clipped", ""),
        ("Distance", "m"),
        ("Action 0", ""),
        ("Action 1", ""),
    ]
    names = []
    for track, replan_steps in zip(shown["tracks"], (4, 2), strict=True):
        assert (track["renders"], track["demos_job"]) == (
            {"video": True, "cameras": True, "observed": True},
            None,
        )
        folder = f"{API}/jobs/{track['job']}/recordings/{track['recording']}/{shown['episode']}"
        video = once_ready(client, database, f"{folder}/replay.mp4", variant=track["run_variant"])
        names.append(unquote(video.headers["Content-Disposition"].split("''")[1]))
        assert titles.pop() == (
            f"{track['variant']}, seed 3 · nominal, completion protocol",
            f"Toy with a camera, episode {shown['episode']}: {track['outcome']}",
        )
        observed = client.get(f"{folder}/cameras.json").json()["observed"]
        assert (observed["steps"], observed["inexact_steps"]) == (track["path"]["step"][::replan_steps], [])
        sheet = Image.open(io.BytesIO(client.get(f"{folder}/observed-0.png").content))
        assert sheet.size == (16, 16 * len(observed["steps"]))
        for refused in ("observed-1.png", "replay.mp4?variant=other"):
            assert client.get(f"{folder}/{refused}").status_code == 404
        assert client.get(f"{API}/jobs/{track['job']}/demonstrations.json").status_code == 404
    assert len(set(names)) == 2
    assert all(name.startswith("a-seed-3-nominal-completion-protocol-episode-") for name in names)


def test_a_success_under_the_force_protocol_is_dated_and_small_actions_keep_their_digits(tmp_path):
    def succeeded_early(raw):
        raw.episodes["counted_steps"][:] = 8
        raw.steps["action_0"] = np.full(len(raw.steps["step"]), 0.00012345)
        return raw

    outputs = made_up.outputs(tmp_path, lambda run: {"change": succeeded_early})
    shown = replay("contour", recordings(outputs, outputs.select(None, None, "force")), None)
    track = shown["tracks"][0]
    assert (track["outcome"], track["success_step"]) == ("success after 8 steps, of 20 recorded", 8)
    assert track["path"]["action_0"][0] == 0.00012345
    assert {"name": "action_0", "label": "Action 0: x", "unit": "m"} in shown["signals"]


def test_the_first_releases_demonstrations_lie_on_the_reference_path_and_no_images_are_promised(tmp_path):
    home = shutil.copytree(DATA / "homes/0.1.0/home", tmp_path / "old")
    with opened(Settings(home=home)) as (client, database):
        track = client.get(f"{API}/experiments/1/replay").json()["tracks"][0]
        assert track["renders"] == {"video": True, "cameras": True, "observed": False}
        paths = once_ready(client, database, f"{API}/jobs/{track['demos_job']}/demonstrations.json").json()
    listed = read_table(next(home.glob(f"jobs/{track['demos_job']}/1/dataset/meta/episodes/*/*")))
    assert len(paths["paths_mm"]) == len(listed["length"])
    regions = [shape for shape in TASKS["contour"].drawing.shapes if shape["role"] == "region"]
    for stored in map(np.array, paths["paths_mm"]):
        # The last region is touched in the last step, whose end a dataset does not hold.
        path = np.vstack([stored, 2 * stored[-1] - stored[-2]])
        for region in regions:
            assert np.linalg.norm(path - (region["x"], region["y"]), axis=1).min() < region["radius"]
