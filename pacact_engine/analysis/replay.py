"""The data of a top-down replay: one episode under several policies, in the frame of the task's drawing."""

from base64 import b64encode
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from pacact_engine.analysis.episodes import POSITION, SUCCESS, Columns, limits_of
from pacact_engine.analysis.figures.description import json_numbers
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.recordings import read_recorded, task_limits
from pacact_engine.analysis.rows import Row
from pacact_engine.core.features import Array
from pacact_engine.core.files import Fetch, at_hand, read_table
from pacact_engine.core.layout import table_name
from pacact_engine.spec.drawing import PARTS_CENTRE
from pacact_engine.spec.task_info import ForceLimits, TaskInfo
from pacact_engine.spec.tasks import TASKS

_LISTED = ("episode", "end_reason", "max_peak_force_n")
_SIGNIFICANT_DIGITS = 5
_MEASURED = {
    "peak_force_n": ("Peak force in each step", "N"),
    "force_n": ("Force reading", "N"),
    "reward": ("Reward", ""),
    "z_mm": ("Height", "mm"),
    "regions": ("Milestones reached", ""),
    "coverage": ("Coverage", "share of the task"),
    "clipped": ("Action clipped", ""),
}
"""The label and unit of the columns that are not a task's own, in the order in which they are offered."""


class Signal(TypedDict):
    """A column of the steps that can be traced over time."""

    name: str
    label: str
    unit: str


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
    starts_from: str | None = None
    """The label of the policy from which this one was post-trained."""
    fetch: Fetch = at_hand

    def path(self, table: str) -> Path:
        """Fetch one of its tables, if it has that, and return where it lies."""
        return self.fetch(self.folder / table_name(self.name, table))

    def table(self, table: str) -> Columns:
        """Read one of its tables, as it is stored."""
        return read_table(self.path(table))


def tested(outputs: Outputs, rows: list[Row]) -> list[Recording]:
    """Return the recordings of the rows that have the first row's task."""
    colours = variant_colours(outputs.plan)
    return [
        Recording(
            row["variant"],
            colours[row["variant"]],
            outputs.job_of(row),
            outputs.folders[outputs.job_of(row)],
            Path(row["steps_file"]).name.rpartition("-")[0],
            limits_of(row),
            row["starts_from"],
            outputs.fetch,
        )
        for row in rows
        if row["task"] == rows[0]["task"]
    ]


def pair(recordings: list[Recording], left: str | None, right: str | None) -> list[Recording]:
    """Return the two recordings to show side by side, which are never the same one.

    The right is by default the last. The left is by default the one that the right started from, or the first.
    """
    by_label = {recording.label: recording for recording in recordings}
    if len(by_label) < 2:
        return list(by_label.values())
    if right not in by_label:
        right = next(label for label in reversed(by_label) if label != left)
    candidates = left, by_label[right].starts_from, *by_label
    left = next(label for label in candidates if label in by_label and label != right)
    return [by_label[left], by_label[right]]


def is_centred_on_part(task: str) -> bool:
    """Return whether the task's drawing measures positions from where each episode's part lies."""
    if task not in TASKS:
        return True
    return TASKS[task].drawing.origin == PARTS_CENTRE and not TASKS[task].drawing.moving


def outcome(episodes: Columns, index: int) -> str:
    """Say how the episode in row `index` ended, and when. The force protocol records on after a success."""
    reason, recorded = episodes["end_reason"][index], episodes["steps"][index]
    ended = episodes["counted_steps"][index] if reason == SUCCESS else recorded
    words = f"{reason} after {ended} {'step' if ended == 1 else 'steps'}"
    return words if ended == recorded else f"{words}, of {recorded} recorded"


def episode_path(task: str, episodes: Columns, steps: Columns, index: int) -> Columns:
    """Return the steps of the episode in row `index`, with positions measured as the task's drawing has them."""
    chosen = steps["episode"] == episodes["episode"][index]
    path = {name: values[chosen] for name, values in steps.items()}
    if (
        not is_centred_on_part(task)
        or "loose_x_mm" in path
        or "x_mm" not in path
        or "part_x_mm" not in episodes
    ):
        return path
    return path | {name: path[name] - episodes[f"part_{name}"][index] for name in POSITION}


def _forecasts(recording: Recording, episode: int) -> dict[str, Any]:
    """Return FACT's forecast of each chunk: its first step, the progress, and the frame beside the real one."""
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
    if values.dtype.kind != "f":
        return values.tolist()
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    decimals = max(3, _SIGNIFICANT_DIGITS - 1 - int(np.floor(np.log10(largest))))
    return json_numbers(values.astype(float).round(decimals))


def _renderable(info: TaskInfo | None, recording: Recording, episode: int, path: Columns) -> dict[str, bool]:
    """Return what a worker can draw of the episode: a video, the cameras, and what the policy was given."""
    if not info or not len(path["step"]) or not recording.path("poses").exists():
        return {"video": False, "cameras": False, "observed": False}
    poses = recording.table("poses")
    video = "q0" in poses or "action_0" in path
    has_images = (
        bool(info.cameras) or info.has_view or any(shape[2:] == (3,) for shape in info.inputs.values())
    )
    looked = "frames_seen" in poses and poses["frames_seen"][poses["episode"] == episode].any()
    return {"video": video, "cameras": video and has_images, "observed": bool(looked)}


def _signals(info: TaskInfo | None, recorded: list[str]) -> list[Signal]:
    """Return what can be traced. The first is the default: the peak force, or else the reward."""
    described = {name: words for name, words in _MEASURED.items() if name in recorded}
    units = info.signals if info else {}
    axes = dict(zip(info.position_axes, "xyz", strict=True)) if info and info.position_axes else {}
    for name in recorded:
        if name in (*described, "step", *POSITION) or name.startswith("loose_"):
            continue
        index = name.removeprefix("action_")
        if not index.isdecimal():
            unit = units.get(name, "")
            described[name] = name.removesuffix(f"_{unit.lower()}").replace("_", " ").capitalize(), unit
        elif int(index) in axes:
            described[name] = f"Action {index}: {axes[int(index)]}", "m"
        else:
            described[name] = f"Action {index}", ""
    return [Signal(name=name, label=label, unit=unit) for name, (label, unit) in described.items()]


def _track(task: str, recording: Recording, episode: int) -> dict[str, Any]:
    episodes = read_recorded(recording.path("episodes"), task)
    seeds = episodes["episode"].tolist()
    track: dict[str, Any] = {
        "variant": recording.label,
        "colour": recording.colour,
        "job": recording.job,
        "recording": recording.name,
        "episodes": {name: _plain(episodes[name]) for name in _LISTED if name in episodes},
    }
    if episode not in seeds:
        return track | {
            "path": None,
            "outcome": "did not run this episode",
            "success_step": None,
            "renders": {},
        }
    index = seeds.index(episode)
    path = episode_path(task, episodes, read_recorded(recording.path("steps"), task), index)
    return track | {
        "path": {name: _plain(values) for name, values in path.items() if name != "episode"},
        "outcome": outcome(episodes, index),
        "success_step": int(episodes["counted_steps"][index]) if episodes["success"][index] else None,
        "renders": _renderable(TASKS.get(task), recording, episode, path),
        **_forecasts(recording, episode),
    }


def replay(task: str, recordings: list[Recording], episode: int | None) -> dict[str, Any]:
    """Return one episode under each recording. A policy that never ran it has no path.

    `episode` is an episode's seed, by default the first. A task that is not installed has no drawing or rate.
    """
    if episode is None:
        episode = int(recordings[0].table("episodes")["episode"][0])
    info = TASKS.get(task)
    limits = recordings[0].limits or task_limits(task)
    tracks = [_track(task, recording, episode) for recording in recordings]
    recorded = list(dict.fromkeys(name for track in tracks for name in track["path"] or ()))
    return {
        "episode": episode,
        "control_hz": info.control_hz if info else None,
        "drawing": asdict(info.drawing) if info and info.drawing else None,
        "limits_n": limits and {"contact": limits.contact_n, "high": limits.high_n, "max": limits.max_n},
        "action": info.action if info else None,
        "signals": _signals(info, recorded),
        "tracks": tracks,
    }
