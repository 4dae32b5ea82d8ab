import json
import pickle

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import open_frames
from pacact_engine.data.older import write_v21
from pacact_engine.inference import load_policy
from pacact_engine.interop.exporting.card import card
from pacact_engine.interop.exporting.history import history_in_run
from pacact_engine.interop.importing.archives import unpack
from pacact_engine.planning.derive import from_import
from pacact_engine.planning.planner import make_plan
from pacact_engine.policies.checkpoint import read_input_policy, save_policy
from pacact_engine.runtime.local import import_into
from pacact_engine.spec.resolve import resolve
from tests import lerobot_files as files
from tests.samples import DATA, make_policy, run_locally, stored_in, tiny


def test_both_versions_hold_the_same_rows_and_frames(tmp_path):
    new, old = Dataset(DATA / "dataset_v3"), Dataset(DATA / "dataset_v21")
    expected = np.sin(0.1 * np.arange(30)[None, :, None] + np.arange(3)[:, None, None] + np.arange(6))
    np.testing.assert_allclose(old.column("observation.state"), expected.reshape(90, 6), atol=1e-6)
    np.testing.assert_allclose(old.episode(2, "observation.state"), new.episode(2, "observation.state"))
    assert old.describe()["tasks"] == new.describe()["tasks"]
    rows = np.array([0, 29, 30, 89])
    for camera, frames in open_frames(old, tmp_path, 10**9).items():
        np.testing.assert_array_equal(frames[rows], open_frames(old, tmp_path, 0)[camera][rows])
        assert np.abs(frames[rows] - open_frames(new, tmp_path, 0)[camera][rows].astype(int)).mean() < 3


def test_a_dataset_written_as_v21_holds_the_same_and_has_the_files_of_lerobots_own(tmp_path):
    write_v21(new := Dataset(DATA / "dataset_v3"), tmp_path / "old")
    old, rows = Dataset(tmp_path / "old"), np.arange(90)
    assert old.describe() == new.describe() | {"version": "v2.1"}
    np.testing.assert_array_equal(old.column("action"), new.column("action"))
    ours, theirs = (
        {key: one[rows] for key, one in open_frames(d, tmp_path, 10**9).items()} for d in (old, new)
    )
    np.testing.assert_equal(ours, theirs)
    written, sample = (
        {path.relative_to(root) for path in root.rglob("*")} for root in (old.root, DATA / "dataset_v21")
    )
    assert written == sample


def test_a_cameras_type_is_read_in_any_case_and_an_unknown_one_is_refused(tmp_path):
    path = files.copy("dataset_v3", tmp_path / "set") / "meta/info.json"
    path.write_text(path.read_text().replace('"video"', '"Video "', 1), encoding="utf-8-sig")
    assert len(Dataset(tmp_path / "set").cameras) == 2
    path.write_bytes(path.read_bytes().replace(b"Video ", b"video."))
    with pytest.raises(PacactError, match=r"observation\.images\.front has the unknown dtype 'video\.'"):
        Dataset(tmp_path / "set")


@pytest.mark.parametrize("budget", [0, 10**9])
def test_images_inside_parquet_are_read_exactly(tmp_path, budget):
    frames, rows = files.image_dataset(tmp_path / "set"), np.array([35, 0, 4, 5, 17])
    read = open_frames(Dataset(tmp_path / "set"), tmp_path, budget)["observation.image"]
    np.testing.assert_array_equal(read[rows], frames[rows])


def test_a_zip_from_macos_with_a_wrapping_folder_is_the_same_dataset(tmp_path):
    litter = {
        "__MACOSX/a/meta/._info.json": "x",
        "a/b/.DS_Store": "x",
        "a/b/meta/episodes/chunk-000/._file-000.parquet": "x",
    }
    (tmp_path / "dataset_v3.zip").write_bytes(files.zipped(DATA / "dataset_v3", "a/b/", litter))
    assert import_into(tmp_path / "one", tmp_path / "dataset_v3.zip") == import_into(
        tmp_path / "two", DATA / "dataset_v3"
    )


DAMAGE = [
    (
        "dataset_v3",
        lambda root: files.cut(root / files.VIDEO),
        f"{files.VIDEO} (cannot be decoded|has no frame)",
    ),
    ("dataset_v3", lambda root: files.cut(root / files.ROWS), f"{files.ROWS} cannot be read"),
    (
        "dataset_v3",
        lambda root: (root / files.VIDEO).unlink(),
        f"{files.VIDEO} is missing",
    ),
    ("dataset_v3", lambda root: (root / "meta/info.json").unlink(), "meta/info.json is missing"),
    ("dataset_v3", lambda root: (root / "meta/tasks.parquet").unlink(), "meta/tasks.parquet is missing"),
    ("dataset_v21", lambda root: (root / "meta/episodes.jsonl").unlink(), "meta/episodes.jsonl is missing"),
    ("dataset_v3", files.with_nan, f"{files.ROWS}: action is NaN or infinite in episode 1, frame 4"),
    ("dataset_v3", lambda root: files.edit_json(root / "meta/info.json", fps=30), ".*mp4 has no frame"),
    ("dataset_v3", lambda root: files.edit_json(root / "meta/info.json", fps=5), ".*mp4 .* frames a second"),
    (
        "dataset_v3",
        lambda root: files.edit_json(root / "meta/info.json", codebase_version="v1.6"),
        "meta/info.json: codebase_version",
    ),
    (
        "dataset_v3",
        lambda root: files.edit_json(root / "meta/info.json", data_path="../x.parquet"),
        "meta/info.json.* leads out",
    ),
    ("dataset_v3", lambda root: (root / "extra.pkl").write_bytes(pickle.dumps(1)), "extra.pkl is a pickle"),
    (
        "act_checkpoint",
        lambda root: (root / "model.safetensors").rename(root / "model.pt"),
        "model.pt is a pickle",
    ),
    (
        "act_checkpoint",
        lambda root: torch.save({}, root / "model.safetensors"),
        "model.safetensors .* pickle",
    ),
    ("act_checkpoint", lambda root: (root / "model.safetensors").unlink(), "model.safetensors is missing"),
    ("act_checkpoint", lambda root: (root / files.STATISTICS).unlink(), f"{files.STATISTICS} is missing"),
    (
        "act_checkpoint",
        lambda root: (root / "policy_preprocessor.json").unlink(),
        "policy_preprocessor.json is missing",
    ),
    (
        "act_checkpoint",
        lambda root: files.without_tensor(root / "model.safetensors", "model.action_head.bias"),
        "model.safetensors has no 'model.action_head.bias'",
    ),
    (
        "act_checkpoint",
        lambda root: files.without_tensor(root / files.STATISTICS, "observation.state.std"),
        ".* has no 'observation.state.std'",
    ),
    (
        "act_checkpoint",
        lambda root: files.edit_json(root / "config.json", type="unheard_of"),
        "config.json names code outside LeRobot",
    ),
]


@pytest.mark.parametrize(("sample", "damage", "words"), DAMAGE, ids=[case[2] for case in DAMAGE])
def test_bad_input_is_refused_with_its_file_and_cause_and_leaves_nothing(tmp_path, sample, damage, words):
    damage(files.copy(sample, tmp_path / "given"))
    with pytest.raises(PacactError, match=f"^{words}"):
        import_into(tmp_path / "store", tmp_path / "given")
    assert list((tmp_path / "store").iterdir()) == []


@pytest.mark.parametrize(
    ("name", "size", "words"),
    [
        ("../outside", 1, "outside the archive's folder"),
        ("a\\..\\..\\outside", 1, "outside the archive's folder"),
        ("{folder}/outside", 1, "outside the archive's folder"),
        ("zeros", 2_000_000, "past the limit of 0.001 GB. Its largest file is zeros"),
    ],
)
def test_an_archive_that_escapes_or_expands_too_far_is_refused_before_anything_is_written(
    tmp_path, name, size, words
):
    (tmp_path / "a.zip").write_bytes(
        files.zipped(DATA / "dataset_v3", extra={name.format(folder=tmp_path): bytes(size)})
    )
    (tmp_path / "into").mkdir()
    with pytest.raises(PacactError, match=words):
        unpack(tmp_path / "a.zip", tmp_path / "into", 1e6)
    assert {path.name for path in tmp_path.rglob("*")} == {"a.zip", "into"}


@pytest.mark.parametrize(("mode", "names"), [("MIN_MAX", ("min", "max")), ("QUANTILES", ("q01", "q99"))])
def test_range_normalisation_maps_the_range_to_plus_and_minus_one(tmp_path, mode, names):
    root = files.copy("act_checkpoint", tmp_path / "given")
    steps = json.loads((root / "policy_preprocessor.json").read_text())["steps"]
    steps[-1]["config"]["norm_map"]["STATE"] = mode
    files.edit_json(root / "policy_preprocessor.json", steps=steps)
    ends = np.array([[2] * 6, [10] * 6], np.float32)
    save_file(
        {f"observation.state.{name}": end for name, end in zip(names, ends, strict=True)},
        root / files.STATISTICS,
    )
    mean, std = read_input_policy(root).scales["observation.state"]
    np.testing.assert_allclose((ends - mean) / std, [[-1] * 6, [1] * 6])


def test_act_pretrains_on_a_dataset_that_fits_no_task_with_whole_episodes_held_out(tmp_path):
    frames = files.image_dataset(tmp_path / "set")
    job = import_into(tmp_path / "store", tmp_path / "set")
    raw = from_import(stored_in(tmp_path / "store")(job.id)) | {"preset": "smoke", "pretrain": {"updates": 4}}
    outputs = run_locally(raw, tmp_path / "run", [tmp_path / "store"]).report()
    [row] = outputs.summary()["offline"]
    [held_out] = row["held_out_episodes"]
    policy = load_policy(tmp_path / "run" / row["checkpoint"])
    # The first action is 100 times the episode's number, so its mean shows which episodes were trained on.
    assert read_input_policy(tmp_path / "run" / row["checkpoint"]).scales["action"].mean[0] == pytest.approx(
        100 * (3 - held_out) / 2
    )
    errors = [
        np.abs(
            policy.predict_chunk({"observation.image": frames[12 * held_out + step]})[ahead]
            - [100 * held_out, step + ahead]
        )
        for step in range(12)
        for ahead in range(min(8, 12 - step))
    ]
    assert (raw["task"], outputs.rows, row["error"]) == (
        "offline",
        [],
        pytest.approx(np.mean(errors), rel=1e-4),
    )
    text = card(policy.config, "pacact", history_in_run(tmp_path / "run" / row["checkpoint"])).decode()
    assert f"| {row['l1']:.3f} | {np.mean(errors):.3g} | 1 |" in text
    assert "| action | 2 | left, right |" in text


def test_a_mismatch_is_refused_with_each_difference_named(tmp_path):
    dataset, checkpoint = (import_into(tmp_path, DATA / name) for name in ("dataset_v3", "act_checkpoint"))
    find = stored_in(tmp_path)
    with pytest.raises(
        SpecError,
        match=r"front is 96 × 96 in it, and 16 × 16 in contour.*it has 6 numbers, and contour takes 3",
    ):
        make_plan(resolve(tiny(dataset=dataset.id)), find)
    with pytest.raises(SpecError, match=r"joints: observation\.state is 6 in it, and 8 in square"):
        make_plan(
            resolve(tiny(task="square", methods=[{"method": "act", "checkpoint": checkpoint.id}])), find
        )


def test_imports_that_fit_a_task_are_trained_and_tested_on_it(tmp_path, tiny_run):
    save_policy(
        make_policy(32, relative=False, vision_backbone="resnet18"), tmp_path / "theirs", for_lerobot=True
    )
    checkpoint = import_into(tmp_path / "store", tmp_path / "theirs")
    with pytest.raises(SpecError, match=r"scene\.image_size_px: must be 32 for this checkpoint"):
        run_locally(
            tiny(methods=from_import(stored_in(tmp_path / "store")(checkpoint.id))["methods"]),
            tmp_path / "no",
            [tmp_path / "store"],
        )
    posttrain = {
        "steps": 16,
        "environments": 2,
        "rollout_chunks": 2,
        "minibatch": 4,
        "critic_warmup": 0,
        "epochs": 1,
    }
    brief = {
        "validation": {"horizon": 8},
        "evaluation": {"episodes": 1, "protocols": "force", "conditions": []},
    }
    raw = tiny(**from_import(stored_in(tmp_path / "store")(checkpoint.id)), **brief)
    raw["posttrain"] |= posttrain
    rows = run_locally(raw, tmp_path / "a", [tmp_path / "store"]).outputs().rows
    assert [(row["method"], row["environment_steps"] >= 16) for row in rows] == [
        ("act", False),
        ("pac-act", True),
    ]

    dataset = import_into(
        tmp_path / "store", tiny_run.outputs().folders[tiny_run.plan.runs[0].jobs["collect"]]
    )
    run = run_locally(
        tiny(**from_import(stored_in(tmp_path / "store")(dataset.id)), **brief),
        tmp_path / "b",
        [tmp_path / "store"],
    )
    assert {"validation/l1", "validation/success"} <= set(
        run.outputs().curves(run.plan.runs[0].checkpoint_job)
    )
