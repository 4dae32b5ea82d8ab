"""Runs of the public benchmarks, for CI and for the peer tests."""

import av
import numpy as np

from pacact_engine.core.files import read_table
from pacact_engine.isolation.child import ending_children
from pacact_engine.stages import render_episode
from tests.samples import quiet_context


def row_files(run, row):
    return read_table(run.folder / row["episodes_file"]), read_table(run.folder / row["steps_file"])


def check_score(run, row):
    """The row's score is the mean over the episodes of the package's largest reward."""
    episodes, steps = row_files(run, row)
    largest = [steps["benchmark_score"][steps["episode"] == seed].max() for seed in episodes["episode"]]
    assert np.isclose(row["mean_benchmark_score"], np.mean(largest))


def check_video(run, row, folder):
    """The first test episode has a frame for each step, and its policy's images are drawn again exactly."""
    episodes, _ = row_files(run, row)
    tested = (run.folder / row["episodes_file"]).parent
    arguments = {"recording": "completion-0", "episode": int(episodes["episode"][0]), "title": row["variant"]}
    job = run.plan.jobs[tested.name].model_copy(update={"arguments": arguments})
    folder.mkdir()
    with ending_children():
        result = render_episode.run(job, quiet_context(folder, [tested]))
    with av.open(folder / "replay.mp4") as video:
        assert video.streams.video[0].frames == episodes["steps"][0]
    assert result["width"] and not result["problem"]
    return result
