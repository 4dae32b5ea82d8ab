import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import atomic
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import StreamedFrames, caching, open_frames
from pacact_engine.data.writer import DatasetWriter, Written
from tests.samples import DATA

CAMERA = "observation.images.front"


def write(root, lengths_by_file, seed=0):
    rng = np.random.default_rng(seed)
    writer = DatasetWriter(root, 10, "trace it", {}, Written())
    episodes = []
    for lengths in lengths_by_file:
        batch = [
            {
                CAMERA: rng.integers(256, size=(length, 17, 17, 3), dtype=np.uint8),
                "action": rng.normal(size=(length, 3)).astype(np.float32),
            }
            for length in lengths
        ]
        writer.append(batch)
        episodes += batch
    return Dataset(root), {key: np.concatenate([episode[key] for episode in episodes]) for key in episodes[0]}


@pytest.mark.parametrize("budget", [0, 10**9], ids=["streamed", "cached"])
def test_frames_come_back_without_loss_in_any_order(tmp_path, budget):
    dataset, written = write(tmp_path / "data", [(11, 1, 23), (9,)])
    frames = open_frames(dataset, tmp_path / "cache", budget)[CAMERA]
    order = np.random.default_rng(0).permutation(44)
    np.testing.assert_array_equal(frames[order], written[CAMERA][order])
    np.testing.assert_array_equal(dataset.column("action"), written["action"])
    assert isinstance(frames, StreamedFrames) if budget == 0 else isinstance(frames.base, np.memmap)


def test_a_dataset_is_decoded_once_and_the_cache_keeps_to_its_budget(tmp_path):
    one, other = (write(tmp_path / str(seed), [(10,)], seed)[0] for seed in (0, 1))
    budget, decoded = 15 * 17 * 17 * 3, []
    for dataset in (one, one, other):
        open_frames(dataset, tmp_path / "cache", budget, lambda dataset=dataset: decoded.append(dataset))
    assert decoded == [one] * 10 + [other] * 10
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_an_entry_that_a_job_has_mapped_is_neither_evicted_nor_replaced(tmp_path):
    first, second = (write(tmp_path / str(seed), [(10,)], seed)[0] for seed in (0, 1))
    cache, budget, held = tmp_path / "cache", 15 * 17 * 17 * 3, []

    def another_job_gets_there_first():
        if not held:
            held.extend([open_frames(first, cache, budget), next(cache.glob("[!.]*")).stat().st_ino])

    open_frames(first, cache, budget, another_job_gets_there_first)
    [entry] = cache.iterdir()
    open_frames(second, cache, budget)
    assert entry.stat().st_ino == held[1]
    held.clear()
    open_frames(second, cache, budget)
    assert not entry.exists()


def test_a_killed_jobs_draft_is_swept_and_a_living_ones_is_not(tmp_path):
    dataset, _ = write(tmp_path / "data", [(10,)])
    (cache := tmp_path / "cache").mkdir()
    script = (
        "import pathlib, sys, numpy; from pacact_engine.data.cache import draft\n"
        "with draft(pathlib.Path(sys.argv[1])) as entry: entry.append(numpy.ones(10**5)); input('ready\\n')"
    )
    with subprocess.Popen([sys.executable, "-c", script, cache], stdin=-1, stdout=-1) as job:
        job.stdout.readline()
        (cache / ".k3x_9ab1").mkdir()
        open_frames(dataset, cache, 10**9)
        assert [path.stat().st_size for path in cache.glob(".*")] == [800_000]
        job.send_signal(signal.SIGKILL)
        job.wait()
    open_frames(dataset, cache, 10**9)
    assert not list(cache.glob(".*"))


def test_two_writers_with_one_process_id_do_not_share_a_scratch_file(tmp_path):
    with atomic(tmp_path / "file") as first, atomic(tmp_path / "file") as second:
        first.write_text("first")
        second.write_text("second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


def test_cameras_whose_names_end_alike_stay_two_images(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(2, 5, 16, 16, 3), dtype=np.uint8)
    episode = {"observation.images.a/rgb": images[0], "observation.images.b/rgb": images[1]}
    with caching(tmp_path / "data", tmp_path / "filled", 10**9) as add:
        DatasetWriter(tmp_path / "data", 10, "look", {}, Written()).append([episode])
        for camera, frames in episode.items():
            add(camera, frames)
    assert len(list((tmp_path / "filled").iterdir())) == 2
    for folder, budget in [("filled", 10**9), ("decoded", 10**9), ("streamed", 0)]:
        frames = open_frames(Dataset(tmp_path / "data"), tmp_path / folder, budget)
        np.testing.assert_equal({camera: frames[camera][np.arange(5)] for camera in frames}, episode)


def test_the_cache_that_collecting_fills_is_what_decoding_gives(tiny_run, tmp_path):
    dataset = Dataset(tiny_run.outputs().folders[tiny_run.plan.runs[0].jobs["collect"]] / "dataset")
    open_frames(dataset, tmp_path, 10**9)
    filled, decoded = (
        {one.name: one.read_bytes() for one in at.iterdir()} for at in (tiny_run.folder / "cache", tmp_path)
    )
    assert len(decoded) == 2
    assert filled == decoded


def test_pooled_statistics_equal_those_of_all_frames(tmp_path):
    dataset, written = write(tmp_path, [(11, 4), (30,)])
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(
            dataset.stats()["action"][name], getattr(written["action"], name)(0), atol=1e-6
        )


def test_we_write_the_layout_that_lerobot_writes(tmp_path):
    ours, theirs = write(tmp_path, [(5,)])[0], Dataset(DATA / "dataset_v3")
    info, their_info = (json.loads((one.root / "meta/info.json").read_text()) for one in (ours, theirs))
    assert info.keys() == their_info.keys()
    assert all(info[key] == their_info[key] for key in ("data_path", "video_path", "codebase_version"))
    assert set(ours.episodes[0]) <= set(theirs.episodes[0])
    rows, their_rows = (
        pq.read_schema(one.root / "data/chunk-000/file-000.parquet") for one in (ours, theirs)
    )
    assert set(rows.names) == set(ours.features) - {CAMERA}
    assert all(field.type == their_rows.field(field.name).type for field in rows if field.name != "action")
    assert pq.read_schema(tmp_path / "meta/tasks.parquet").pandas_metadata["index_columns"] == ["task"]


def test_we_read_what_lerobot_wrote(tmp_path):
    dataset = Dataset(DATA / "dataset_v3")
    facts = dataset.describe()
    assert (facts["episodes"], facts["frames"], facts["fps"]) == (3, 90, 10)
    assert facts["tasks"] == ["move the square", "circle the disc"]
    expected = [np.sin(0.1 * t + e + np.arange(6)) for e in range(3) for t in range(30)]
    np.testing.assert_allclose(dataset.column("observation.state"), expected, atol=1e-6)
    cached, streamed = (open_frames(dataset, tmp_path, budget)[CAMERA] for budget in (10**9, 0))
    some = np.array([89, 0, 31, 30, 29])
    np.testing.assert_array_equal(cached[some], streamed[some])


@pytest.mark.parametrize(
    "file",
    ["meta/info.json", "meta/episodes/chunk-000/file-000.parquet", f"videos/{CAMERA}/chunk-000/file-000.mp4"],
)
def test_a_cut_off_file_is_named_and_leaves_no_partial_cache(tmp_path, file):
    root = shutil.copytree(DATA / "dataset_v3", tmp_path / "data")
    (root / file).write_bytes((root / file).read_bytes()[:2000])
    with pytest.raises(PacactError, match=file):
        open_frames(Dataset(root), tmp_path / "cache", 10**9)
    assert {one.stat().st_size for one in tmp_path.glob("cache/*")} <= {90 * 96 * 96 * 3}


def test_another_version_is_named(tmp_path):
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta/info.json").write_text(json.dumps({"codebase_version": "v1.6"}))
    with pytest.raises(PacactError, match=r"v1\.6"):
        Dataset(tmp_path)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(1, 12))
def test_a_chunk_never_crosses_an_episodes_end(lengths, size):
    labels = np.array([(episode, frame) for episode, length in enumerate(lengths) for frame in range(length)])
    actions, padding = Chunks({}, labels, np.array(lengths), size).actions(np.arange(len(labels)))
    for (episode, frame), chunk, padded in zip(labels, actions, padding, strict=True):
        assert chunk[~padded].tolist() == [
            [episode, t] for t in range(frame, min(frame + size, lengths[episode]))
        ]
        assert (chunk[:, 0] == episode).all()


def test_early_samples_come_from_the_first_quarter_of_their_episode():
    frames = np.concatenate([np.arange(8), np.arange(40)])
    chunks = Chunks({}, frames, np.array([8, 40]), 1)
    assert set(chunks.sample(np.random.default_rng(0), 500, 1.0)) == {0, 1, *range(8, 18)}
    assert set(chunks.sample(np.random.default_rng(0), 2000, 0.0)) == set(range(48))
