"""Copies of the LeRobot samples, changed or damaged."""

import io
import json
import shutil
import zipfile

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from safetensors.numpy import load_file, save_file

from pacact_engine.core.files import write_json, write_table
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


CAMERA = "observation.images.top"
LISTING = "meta/episodes/chunk-000/file-000.parquet"
_FRAME, _X = np.arange(48)[:, None, None, None], np.arange(32)[None, None, :, None]
COLOURS = np.broadcast_to(4 * _FRAME + _X // 16, (48, 32, 32, 3)).astype(np.uint8)
DEPTHS = np.broadcast_to(400 + _FRAME + 10 * _X, (48, 32, 32, 1)).astype(np.uint16)


def edit_table(path, **columns):
    """A column that is None is dropped."""
    table = pq.read_table(path).to_pydict() | columns
    pq.write_table(pa.table({key: values for key, values in table.items() if values is not None}), path)


def still(frame, kind):
    Image.fromarray(frame.squeeze()).save(file := io.BytesIO(), kind)
    return {"bytes": file.getvalue(), "path": None}


def write_video(path, frames, codec, pixels, options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=30, options=options, width=32, height=32, pix_fmt=pixels)
        for frame in frames:
            source = "rgb24" if frame.ndim == 3 else pixels
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.copy(), format=source)))
        container.mux(stream.encode())


def small_dataset(root, frames=COLOURS, kind="PNG", info=None, keys=("observation.state", "action", CAMERA)):
    """v3.0, with 4 episodes of 12 frames and no statistics. Both vectors hold the frame's number and its negative.

    `kind` is an image format, or for a video its codec, pixel format and options.
    """
    state, action, camera = keys
    index = np.arange(48)
    vectors = [[float(number), -float(number)] for number in index]
    rows = {state: vectors, action: vectors, "timestamp": index % 12 / 30, "frame_index": index % 12}
    rows |= {"episode_index": index // 12, "task_index": index // 24}
    features = {key: {"dtype": "float32", "shape": [2] if key in keys else [1]} for key in rows}
    listing = {
        "episode_index": range(4),
        "length": [12] * 4,
        "data/chunk_index": [0] * 4,
        "data/file_index": [0] * 4,
    }
    if isinstance(kind, str):
        rows[camera] = [still(frame, kind) for frame in frames]
    else:
        write_video(root / f"videos/{camera}/chunk-000/file-000.mp4", frames, *kind)
        places = {"chunk_index": [0] * 4, "file_index": [0] * 4}
        times = {"from_timestamp": np.arange(4) * 0.4, "to_timestamp": np.arange(1, 5) * 0.4}
        listing |= {f"videos/{camera}/{name}": values for name, values in (places | times).items()}
    shape = [32, 32, 3 if frames.shape[-1] == 3 else 1]
    features[camera] = {"dtype": "image" if camera in rows else "video", "shape": shape, "info": info}
    write_table(root / ROWS, rows)
    write_table(root / LISTING, listing)
    write_table(root / "meta/tasks.parquet", {"task_index": [1, 0], "task": ["pull", "push"]})
    file = "chunk-{chunk_index:03d}/file-{file_index:03d}"
    paths = {"data_path": f"data/{file}.parquet", "video_path": f"videos/{{video_key}}/{file}.mp4"}
    about = {"codebase_version": "v3.0", "fps": 30, "total_episodes": 4, "features": features}
    write_json(root / "meta/info.json", about | paths)
    return root
