"""Peak memory of pretraining the `paper` preset on 800 demonstrations at 512 px: python benchmarks/paper_memory.py

Rendering 800 takes hours without a GPU, so two are collected and listed 400 times. Training reads them as it would
any 800. It runs three updates, and one step of validation with all its episodes.
"""

import resource
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pacact_engine.core.files import read_json, write_json, write_table
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.metadata import INFO
from pacact_engine.planning.memory import least_bytes
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.resolve import resolve

COPIES = 400
SPEC = {
    "task": "contour",
    "preset": "paper",
    "methods": ["act"],
    "demos": {"episodes": 2},
    "pretrain": {"updates": 3, "validations": 1},
    "validation": {"horizon": 1},
}


def multiply(dataset: Dataset) -> None:
    """Make the dataset COPIES times as long. The copies share its videos."""
    rows = []
    for copy in range(COPIES):
        for index, episode in enumerate(dataset.episodes):
            path, first_row, length = dataset.clips()[index]
            table = pq.read_table(path).slice(first_row, length).drop_columns("episode_index")
            place = {"chunk_index": copy + 1, "file_index": index}
            write_table(
                dataset.root / dataset.info.data_path.format(**place),
                table.append_column("episode_index", [[len(rows)] * length]),
            )
            rows.append(episode | {"episode_index": len(rows)} | {f"data/{key}": place[key] for key in place})
    first, *others = sorted(dataset.root.glob("meta/episodes/*/*.parquet"))
    for path in others:
        path.unlink()
    write_table(first, pa.Table.from_pylist(rows))
    write_json(dataset.root / INFO, read_json(dataset.root / INFO) | {"total_episodes": len(rows)})


with tempfile.TemporaryDirectory() as folder:
    run = LocalRun(resolve(SPEC), Path(folder))
    collect, pretrain, _ = run.plan.jobs
    run.run(collect, lambda _: None, lambda: False)
    multiply(Dataset(Path(folder, "jobs", collect, "dataset")))
    run.run(
        pretrain, lambda event: print(event["message"]) if event["type"] == "log" else None, lambda: False
    )
    estimate = sum(least_bytes(run.plan, run.plan.jobs[pretrain]).values())
print(
    f"Peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB. Estimate: {estimate / 1e9:.1f} GB."
)
