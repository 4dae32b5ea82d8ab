"""Copies of the LeRobot samples, changed or damaged."""

import io
import json
import shutil
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from safetensors.numpy import load_file, save_file

from tests.samples import DATA

ROWS = "data/chunk-000/file-000.parquet"
VIDEO = "videos/observation.images.wrist/chunk-000/file-000.mp4"
STATISTICS = "policy_preprocessor_step_3_normalizer_processor.safetensors"


def copy(sample, folder):
    return shutil.copytree(DATA / sample, folder)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def zipped(folder, prefix="", extra=()):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, prefix + path.relative_to(folder).as_posix())
        for name, content in dict(extra).items():
            archive.writestr(name, content)
    return file.getvalue()


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def with_nan(root):
    table = pq.read_table(root / ROWS)
    actions = table["action"].to_pylist()
    actions[34][2] = float("nan")
    pq.write_table(
        table.set_column(table.column_names.index("action"), "action", pa.array(actions)), root / ROWS
    )


def without_tensor(path, name):
    save_file({key: value for key, value in load_file(path).items() if key != name}, path)


def image_dataset(root, episodes=3, length=12):
    """v2.1, with one channels-first camera of 20 × 36 px inside the Parquet files. Returns its frames."""
    frames = np.random.default_rng(0).integers(256, size=(episodes, length, 20, 36, 3), dtype=np.uint8)
    (root / "meta").mkdir(parents=True)
    (root / "data").mkdir()
    features = {
        "observation.image": {"dtype": "image", "shape": [3, 20, 36]},
        "action": {"dtype": "float32", "shape": [2], "names": {"motors": ["left", "right"]}},
    }
    info = {"codebase_version": "v2.1", "fps": 12.5, "total_episodes": episodes, "features": features}
    (root / "meta/info.json").write_text(json.dumps(info | {"data_path": "data/{episode_index:03d}.parquet"}))
    (root / "meta/tasks.jsonl").write_text('{"task_index": 0, "task": "Öffne die Tür"}\n')
    lines = [json.dumps({"episode_index": index, "length": length}) for index in range(episodes)]
    (root / "meta/episodes.jsonl").write_text("\n".join(lines))
    for index, images in enumerate(frames):
        cells = []
        for image in images:
            Image.fromarray(image).save(file := io.BytesIO(), "PNG")
            cells.append({"bytes": file.getvalue(), "path": None})
        actions = [[100.0 * index, step] for step in range(length)]
        table = pa.table({"observation.image": cells, "action": actions, "episode_index": [index] * length})
        pq.write_table(table, root / f"data/{index:03d}.parquet", row_group_size=5)
    return frames.reshape(-1, 20, 36, 3)
