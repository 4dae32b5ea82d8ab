"""The data of a top-down replay: one episode under several policies, in the frame of the task's drawing."""

from base64 import b64encode
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pacact_engine.analysis.episodes import POSITION, Columns, limits_of
from pacact_engine.analysis.figures.description import json_numbers
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.recordings import read_recorded, task_limits
from pacact_engine.analysis.rows import Row
from pacact_engine.core.features import Array
from pacact_engine.core.files import read_table
from pacact_engine.core.layout import table_name
from pacact_engine.spec.drawing import PARTS_CENTRE
from pacact_engine.spec.task_info import ForceLimits
from pacact_engine.spec.tasks import TASKS

_LISTED = ("episode", "end_reason", "max_peak_force_n")


@dataclass(frozen=True)
class Recording:
    """The episodes of one policy, in a job's folder."""

    label: str
    colour: str
    job: str
    folder: Path
    name: str
    """What its tables' file names start with."""
    limits: ForceLimits | None = None
    """Those by which a test was judged."""

    def path(self, table: str) -> Path:
        """Return where one of its tables is stored."""
        return self.folder / table_name(self.name, table)

    def table(self, table: str) -> Columns:
        """Read one of its tables, as it is stored."""
        return read_table(self.path(table))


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
            limits_of(row),
        )
        for row in rows
        if row["task"] == rows[0]["task"] and (path := outputs.locate(row["steps_file"]))
    ]


def episode_path(task: str, episodes: Columns, steps: Columns, index: int) -> Columns:
    """The steps of the episode in row `index`, with positions measured as the task's drawing has them."""
    chosen = steps["episode"] == episodes["episode"][index]
    path = {name: values[chosen] for name, values in steps.items()}
    from_part = task not in TASKS or TASKS[task].drawing.origin == PARTS_CENTRE
    if not from_part or "loose_x_mm" in path or "x_mm" not in path or "part_x_mm" not in episodes:
        return path
    return path | {name: path[name] - episodes[f"part_{name}"][index] for name in POSITION}


def _forecasts(recording: Recording, episode: int) -> dict[str, Any]:
    """FACT's, for each chunk: its first step, the predicted progress, and the predicted frame beside the real one."""
    if not recording.path("forecasts").exists():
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


def _plain(values: Array) -> list[Any]:
    """Return a column for JSON, with numbers rounded to keep the answer small."""
    return json_numbers(values.round(3)) if values.dtype.kind == "f" else values.tolist()


def _track(task: str, recording: Recording, episode: int) -> dict[str, Any]:
    episodes = read_recorded(recording.path("episodes"), task)
    seeds = episodes["episode"].tolist()
    track = {
        "variant": recording.label,
        "colour": recording.colour,
        "job": recording.job,
        "recording": recording.name,
        "episodes": {name: _plain(episodes[name]) for name in _LISTED if name in episodes},
    }
    if episode not in seeds:
        return track | {"path": None}
    path = episode_path(task, episodes, read_recorded(recording.path("steps"), task), seeds.index(episode))
    columns = {name: _plain(values) for name, values in path.items() if name != "episode"}
    return track | _forecasts(recording, episode) | {"path": columns}


def replay(task: str, recordings: list[Recording], episode: int | None) -> dict[str, Any]:
    """Return one episode under each recording. A policy that never ran it has no path.

    `episode` is an episode's seed, by default the first. A task that is not installed has no drawing or rate.
    """
    if episode is None:
        episode = int(recordings[0].table("episodes")["episode"][0])
    info = TASKS.get(task)
    limits = recordings[0].limits or task_limits(task)
    return {
        "episode": episode,
        "control_hz": info.control_hz if info else None,
        "drawing": asdict(info.drawing) if info and info.drawing else None,
        "limits_n": limits and {"contact": limits.contact_n, "high": limits.high_n, "max": limits.max_n},
        "tracks": [_track(task, recording, episode) for recording in recordings],
    }
