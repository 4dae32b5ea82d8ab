"""Datasets as other programs leave them: each is read rightly, or refused with its cause."""

import json
import shutil
import stat
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file, save_file

from pacact_engine.core.errors import PacactError
from pacact_engine.data import dataset as dataset_module
from pacact_engine.data import video
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import open_frames
from pacact_engine.data.older import write_v21
from pacact_engine.data.renaming import parse_renaming
from pacact_engine.data.survey import statistics
from pacact_engine.policies.lerobot_config import read_config
from pacact_engine.policies.lerobot_scales import read_scales
from pacact_engine.runtime.context import Context
from pacact_engine.runtime.local import import_into
from pacact_engine.stages import preview
from tests import lerobot_files as files
from tests.lerobot_files import CAMERA, COLOURS, DEPTHS, LISTING, ROWS, small_dataset

LOSSLESS = ("libx264rgb", "rgb24", {"qp": "0"})
FROM, TO = (f"videos/{CAMERA}/{end}_timestamp" for end in ("from", "to"))
CLIP = f"videos/{CAMERA}/chunk-000/file-000.mp4"
EVERY = np.arange(48)


def imported(source, renaming=None):
    store = source.parent / "store"
    return Dataset(store / "jobs" / import_into(store, source, renaming).id / "dataset")


def frames_of(dataset, camera=CAMERA):
    """Every frame, which must be the same whether it is read alone or from the cache."""
    alone, cached = (open_frames(dataset, dataset.root.parent / "cache", room)[camera] for room in (0, 10**9))
    np.testing.assert_array_equal(alone[EVERY], cached[EVERY], strict=True)
    return cached[EVERY]


@pytest.mark.parametrize(("first_moved", "listed"), [(2, [0, 0, 0, 1]), (3, [0, 0, 0, 0])])
def test_rows_are_found_by_their_own_episode_index_when_listed_under_the_file_before(
    tmp_path, first_moved, listed
):
    root = small_dataset(tmp_path / "set")
    table = pq.read_table(root / ROWS)
    pq.write_table(table.slice(0, 12 * first_moved), root / ROWS)
    pq.write_table(table.slice(12 * first_moved), root / "data/chunk-000/file-001.parquet")
    files.edit_table(root / LISTING, **{"data/file_index": listed})
    dataset = imported(root)
    np.testing.assert_array_equal(dataset.column("action")[:, 0], EVERY)
    np.testing.assert_array_equal(dataset.episode(3, "action")[:, 0], EVERY[36:])
    np.testing.assert_array_equal(frames_of(dataset), COLOURS)


def test_v20_is_read_as_v21_is(tmp_path):
    frames = files.image_dataset(root := tmp_path / "set", episodes=4)
    files.edit_json(root / "meta/info.json", codebase_version="v2.0")
    np.testing.assert_array_equal(frames_of(imported(root), "observation.image"), frames)


@pytest.mark.parametrize("kind", ["PNG", LOSSLESS], ids=["images", "video"])
def test_openpis_keys_are_renamed_by_default_and_any_others_on_request(tmp_path, kind):
    root = small_dataset(tmp_path / "set", kind=kind, keys=("state", "actions", "image"))
    usual = imported(root)
    assert usual.inputs == {"observation.state": (2,), "observation.images.front": (32, 32, 3)}
    np.testing.assert_array_equal(usual.column("action")[:, 0], EVERY)
    chosen = imported(root, parse_renaming([f" image = {CAMERA}", "", "state=observation.environment_state"]))
    assert list(chosen.inputs) == ["observation.environment_state", CAMERA]
    np.testing.assert_array_equal(frames_of(chosen), COLOURS)
    assert imported(shutil.copytree(chosen.root, tmp_path / "downloaded")).inputs == chosen.inputs


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        ([], "lists no action. Its signals are: joints, command. .*KEY=action.*--rename"),
        (["comand=action"], "comand cannot be renamed. The dataset's keys are: joints, command, rgb"),
        (["command"], "THEIRS=OURS"),
        (["command=action", "command=other"], "renamed twice"),
        (["command=action", "joints=action"], "Both joints and command would be action"),
        (["rgb=action"], "rgb cannot be action"),
        ([f"joints={CAMERA}"], "not a camera"),
        (["command=timestamp"], "cannot be renamed to"),
    ],
)
def test_a_renaming_that_cannot_hold_is_refused(tmp_path, pairs, words):
    with pytest.raises(PacactError, match=words):
        imported(small_dataset(tmp_path / "set", keys=("joints", "command", "rgb")), parse_renaming(pairs))


def test_a_camera_under_openpis_name_is_not_left_out_for_a_mistyped_dtype(tmp_path):
    path = small_dataset(tmp_path / "set", keys=("state", "actions", "image")) / "meta/info.json"
    path.write_text(path.read_text().replace('"dtype": "image"', '"dtype": "img"'))
    with pytest.raises(PacactError, match="image has the unknown dtype 'img'"):
        imported(tmp_path / "set")


def test_a_run_takes_no_renaming(tmp_path):
    (tmp_path / "plan.json").write_text("{}")
    with pytest.raises(PacactError, match="this is a run"):
        import_into(tmp_path / "store", tmp_path, {"state": "observation.state"})


@pytest.mark.parametrize(
    ("stored", "kind"),
    [(DEPTHS, "PNG"), (DEPTHS, "TIFF"), (DEPTHS / np.float32(1000), "TIFF")],
    ids=["png", "tiff", "metres"],
)
def test_depth_images_are_read_as_millimetres(tmp_path, stored, kind):
    dataset = imported(small_dataset(tmp_path / "set", stored, kind))
    assert dataset.inputs[CAMERA] == (32, 32, 1)
    np.testing.assert_array_equal(frames_of(dataset), DEPTHS, strict=True)


def test_an_8_bit_grey_image_is_not_taken_for_depth(tmp_path):
    dataset = imported(small_dataset(tmp_path / "set", COLOURS[..., :1]))
    np.testing.assert_array_equal(frames_of(dataset), COLOURS, strict=True)


def test_lerobots_12_bit_depth_video_is_read_as_millimetres(tmp_path):
    codes = np.round(4095 * np.log((DEPTHS[..., 0] + 500) / 600) / np.log(2500 / 600)).astype(np.uint16)
    kind = ("libx265", "gray12le", {"x265-params": "lossless=1:log-level=none", "preset": "ultrafast"})
    info = {"video.pix_fmt": "gray12le", "video.depth_min": 0.1, "video.depth_max": 2, "video.shift": 0.5}
    np.testing.assert_array_equal(
        frames_of(imported(small_dataset(tmp_path / "set", codes, kind, info))), DEPTHS
    )
    with pytest.raises(PacactError, match="holds gray12le depth"):
        imported(small_dataset(tmp_path / "unsaid", codes, kind))


def test_a_preview_draws_depth_from_yellow_to_purple_and_no_reading_black(tmp_path):
    depths = DEPTHS.copy()
    depths[:, :8] = 0
    job = import_into(tmp_path / "store", small_dataset(tmp_path / "set", depths))
    context = Context(tmp_path, [tmp_path / "store/jobs" / job.id], tmp_path, lambda _: None, lambda: False)
    preview.run(job.model_copy(update={"arguments": {"episode": 1}}), context)
    [frame] = video.decode(tmp_path / "preview.mp4", 5, 1, 30)
    np.testing.assert_allclose(
        frame[[200, 200, 200, 20], [2, 120, 237, 120]],
        [(253, 231, 37), (33, 145, 140), (68, 1, 84), (0, 0, 0)],
        atol=16,
    )


def test_every_frame_of_an_open_gop_video_can_be_read_alone(tmp_path):
    options = {"x265-params": "keyint=10:scenecut=0:bframes=3:b-adapt=0:qp=4:log-level=none"}
    frames = frames_of(imported(small_dataset(tmp_path / "set", kind=("libx265", "yuv420p", options))))
    np.testing.assert_allclose(frames.mean((1, 2, 3)), 4 * EVERY + 0.5, atol=1.9)


def test_v21_gets_tasks_and_statistics_from_the_rows_where_the_episodes_list_none(tmp_path):
    write_v21(Dataset(small_dataset(tmp_path / "set")), old := tmp_path / "old")
    episodes, stats = (
        list(map(json.loads, (old / f"meta/{name}.jsonl").read_text().splitlines()))
        for name in ("episodes", "episodes_stats")
    )
    assert [episode["tasks"] for episode in episodes] == [["push"], ["push"], ["pull"], ["pull"]]
    assert stats[1]["stats"]["action"]["mean"] == [17.5, -17.5]
    assert np.shape(stats[1]["stats"][CAMERA]["mean"]) == (3, 1, 1)
    np.testing.assert_array_equal(frames_of(imported(old)), COLOURS)


def test_statistics_that_lerobots_migration_renamed_are_found(tmp_path):
    root = files.copy("act_checkpoint", tmp_path / "given")
    config = read_config(root)[0].model_copy(update={"inputs": {"observation.images.left_wrist": (8, 8, 3)}})
    given = {"observation.images.left.wrist.mean": [1, 2, 3], "observation.images.left.wrist.std": [4, 5, 6]}
    stored = {key: np.array(values, np.float32) for key, values in given.items()}
    save_file(load_file(root / files.STATISTICS) | stored, root / files.STATISTICS)
    np.testing.assert_allclose(
        read_scales(root, config)["observation.images.left_wrist"], list(given.values())
    )


def test_statistics_over_many_batches_equal_those_of_all_finite_values(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(1e6, 1, (48, 2))
    values[5, 0], values[:, 1] = np.inf, np.nan
    files.edit_table(small_dataset(tmp_path) / ROWS, action=values.tolist())
    monkeypatch.setattr(dataset_module, "_BATCH_VALUES", 14)
    first, second = (row for row in statistics(Dataset(tmp_path)) if row.signal == "action")
    finite = np.delete(values[:, 0], 5)
    assert first[2:] == pytest.approx((finite.min(), finite.mean(), finite.max(), finite.std()), rel=1e-8)
    assert second[2:] == (None,) * 4


@pytest.mark.parametrize("wrapper", [".cache/huggingface/lerobot/me/set/", "home/me/.cache/huggingface/x/"])
def test_a_zip_of_hugging_faces_cache_is_the_same_dataset(tmp_path, wrapper):
    root = small_dataset(tmp_path / "set")
    litter = {f"{wrapper}.cache/huggingface/download/meta/info.json": "", f"{wrapper}.git/x.bin": ""}
    (tmp_path / "set.zip").write_bytes(files.zipped(root, wrapper, litter))
    assert imported(tmp_path / "set.zip").root == imported(root).root


def test_links_in_a_zip_are_followed_only_to_its_own_entries(tmp_path):
    root = small_dataset(tmp_path / "set")
    link = zipfile.ZipInfo(f"snapshot/{ROWS}")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for path in root.glob("meta/**/*.*"):
            archive.write(path, f"snapshot/{path.relative_to(root)}")
        archive.writestr(link, "../../../blobs/abc")
    with pytest.raises(PacactError, match="is a link to a file that the archive lacks"):
        imported(tmp_path / "set.zip")
    with zipfile.ZipFile(tmp_path / "set.zip", "a") as archive:
        archive.write(root / ROWS, "blobs/abc")
    assert imported(tmp_path / "set.zip").root == imported(root).root


def listing(**columns):
    return lambda root: files.edit_table(root / LISTING, **columns)


def rows(**columns):
    return lambda root: files.edit_table(root / ROWS, **columns)


def keep_rows(chosen):
    return lambda root: pq.write_table(pq.read_table(root / ROWS).take(chosen), root / ROWS)


def repeat_text(root):
    """One text of 1 MB, in each of 1,000 rows."""
    words = pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 10**6])
    table = pa.table({"task_index": range(1000), "task": words})
    pq.write_table(table, root / "meta/tasks.parquet", store_schema=False, dictionary_pagesize_limit=10**7)


def repeat_episodes(root):
    table = pa.table(dict.fromkeys(pq.read_schema(root / LISTING).names, np.zeros(10**6, np.int8)))
    pq.write_table(table, root / LISTING)


def rename_in_info(root):
    path = root / "meta/info.json"
    path.write_text(path.read_text().replace('"task_index"', '"task\\ud800"'))


PARTLY = ".*only partly downloaded"
CONTRADICTIONS = [
    (listing(**{FROM: [0, 0, 0, 0]}), "episodes 0 and 1 the same frames"),
    (listing(**{FROM: [0, 0.5, 0.8, 1.2]}), "episodes 1 and 2 the same frames"),
    (listing(**{TO: [0.2, 0.8, 1.2, 1.6]}), "Episode 0 has 12 rows, and 6 frames"),
    (listing(length=[10, 14, 12, 12]), "12 rows of episode 0, and meta/episodes lists 10"),
    (listing(episode_index=[0, 1, 1, 3]), "lists episode 1 more than once"),
    (listing(episode_index=[0, 1, 2, 4]), "holds episode 3, which meta/episodes does not list"),
    (
        lambda root: files.edit_json(root / "meta/info.json", fps=29),
        "it has 30 frames a second, and .* says 29",
    ),
    (keep_rows([*range(13), 14, 13, *range(15, 48)]), "frame_index is 2 in episode 1, frame 1"),
    (keep_rows([*range(11), 12, 11, *range(13, 48)]), "other episodes' rows among those of episode 0"),
    (rows(timestamp=EVERY % 12 / 30 + 0.1), "timestamp is 0.100 s, not 0.000 s, in episode 0, frame 0"),
    (lambda root: (root / CLIP).unlink(), f"{CLIP} is missing .1 of the 2 {PARTLY}"),
    (lambda root: (root / ROWS).write_bytes(b""), f"{ROWS} is empty{PARTLY}"),
    (lambda root: (root / CLIP).write_text("version https://git-lfs.github.com/spec/v1"), f"LFS{PARTLY}"),
    (lambda root: (root / LISTING).unlink(), f"lists 0 episodes{PARTLY}"),
    (keep_rows(EVERY[:36]), f"episode 3, which no data file holds{PARTLY}"),
    (lambda root: files.edit_json(root / "meta/info.json", total_episodes=3), "more episodes than the 3 of"),
    (repeat_text, "tasks.parquet expands to 1,001 MB"),
    (repeat_episodes, f"{LISTING} expands to 64 MB"),
    (rename_in_info, "lone surrogate"),
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return small_dataset(tmp_path_factory.mktemp("sound"), kind=LOSSLESS)


@pytest.mark.parametrize(("damage", "words"), CONTRADICTIONS, ids=[words for _, words in CONTRADICTIONS])
def test_a_dataset_that_contradicts_itself_or_is_incomplete_is_refused(tmp_path, sound, damage, words):
    damage(shutil.copytree(sound, tmp_path / "set"))
    with pytest.raises(PacactError, match=words):
        imported(tmp_path / "set")


def test_contradictions_that_pair_nothing_wrongly_are_let_through(tmp_path, sound):
    root = shutil.copytree(sound, tmp_path / "set")
    files.edit_json(root / "meta/info.json", total_frames=7)
    files.edit_table(root / ROWS, timestamp=EVERY % 12 / 30 + 0.01)
    files.edit_table(root / LISTING, dataset_from_index=[0] * 4, **{TO: [0.4, 0.8, 1.2, 1.63]})
    np.testing.assert_array_equal(frames_of(imported(root)), COLOURS)


def test_a_v21_video_that_is_much_longer_than_its_episode_is_refused(tmp_path, sound):
    write_v21(Dataset(sound), old := tmp_path / "old")
    shutil.copyfile(sound / CLIP, old / f"videos/chunk-000/{CAMERA}/episode_000002.mp4")
    with pytest.raises(PacactError, match="Episode 2 has 12 rows, and 48 frames"):
        imported(old)
