"""The data of a top-down replay: one episode under several policies, in the frame of the task's drawing."""

from base64 import b64encode
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pacact_engine.analysis.episodes import Columns
from pacact_engine.analysis.outputs import Outputs, Row
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.core.files import read_table
from pacact_engine.core.layout import table_name
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.metal_touch.geometry import HIGH_FORCE_N, MAX_FORCE_N, MIN_FORCE_N


@dataclass(frozen=True)
class Recording:
    """The episodes of one policy, in a job's folder."""

    label: str
    colour: str
    job: str
    folder: Path
    name: str
    """What its tables' file names start with."""

    def table(self, table: str) -> Columns:
        return read_table(self.folder / table_name(self.name, table))


def tested(outputs: Outputs, rows: list[Row]) -> list[Recording]:
    """Of the rows that have the first one's task."""
    colours = variant_colours(outputs.plan)
    return [
        Recording(
            row["variant"],
            colours[row["variant"]],
            outputs.job_of(row),
            path.parent,
            path.name.rpartition("-")[0],
        )
        for row in rows
        if row["task"] == rows[0]["task"] and (path := outputs.locate(row["steps_file"]))
    ]


def episode_path(episodes: Columns, steps: Columns, index: int) -> Columns:
    """The steps of the episode in row `index`, with positions measured from the part unless that moves."""
    chosen = steps["episode"] == episodes["episode"][index]
    path = {name: values[chosen] for name, values in steps.items()}
    if "loose_x_mm" in path:
        return path
    return path | {name: path[name] - episodes[f"part_{name}"][index] for name in ("x_mm", "y_mm", "z_mm")}


def _forecasts(recording: Recording, episode: int) -> dict[str, Any]:
    """FACT's, for each chunk: its first step, the predicted progress, and the predicted frame beside the real one."""
    if not (recording.folder / table_name(recording.name, "forecasts")).exists():
        return {}
    table = recording.table("forecasts")
    rows = zip(
        *(table[name][table["episode"] == episode].tolist() for name in ("step", "progress", "frames")),
        strict=True,
    )
    return {
        "forecasts": [
            {"step": step, "progress": round(progress, 3), "frames": frames and b64encode(frames).decode()}
            for step, progress, frames in rows
        ]
    }


def _track(recording: Recording, episode: int) -> dict[str, Any]:
    episodes = recording.table("episodes")
    seeds = episodes["episode"].tolist()
    track = {
        "variant": recording.label,
        "colour": recording.colour,
        "job": recording.job,
        "recording": recording.name,
        "episodes": {name: episodes[name].tolist() for name in ("episode", "end_reason", "max_peak_force_n")},
    }
    if episode not in seeds:
        return track | {"path": None}
    path = episode_path(episodes, recording.table("steps"), seeds.index(episode))
    return (
        track
        | _forecasts(recording, episode)
        | {"path": {name: values.round(3).tolist() for name, values in path.items() if name != "episode"}}
    )


def replay(task: str, recordings: list[Recording], episode: int | None) -> dict[str, Any]:
    """`episode` is an episode's seed; by default the first. A policy that never ran it has no path."""
    if episode is None:
        episode = int(recordings[0].table("episodes")["episode"][0])
    return {
        "episode": episode,
        "control_hz": TASKS[task].control_hz,
        "drawing": asdict(TASKS[task].drawing),
        "limits_n": {"contact": MIN_FORCE_N, "high": HIGH_FORCE_N, "max": MAX_FORCE_N},
        "tracks": [_track(recording, episode) for recording in recordings],
    }
