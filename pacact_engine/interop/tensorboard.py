"""An experiment's curves as TensorBoard event files."""

import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

import google_crc32c
import numpy as np

from pacact_engine.analysis.outputs import JOBS
from pacact_engine.analysis.timed_curves import TimedCurve, logged_rows, timed_curves_of
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import read_json, reading
from pacact_engine.core.layout import METRICS, PLAN
from pacact_engine.planning.plan import Plan

NO_CURVES = "No stage has logged a curve yet."
_MAX_NAME_BYTES = 200
_MAX_STEP = 2**53
_CRC_MASK = 0xA282EAD8


def _masked_crc(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + _CRC_MASK) & 0xFFFFFFFF)


def _record(data: bytes) -> bytes:
    """Frame one event as a TFRecord: its length and its bytes, each followed by a checksum."""
    length = struct.pack("<Q", len(data))
    return length + _masked_crc(length) + data + _masked_crc(data)


def event_file(curves: dict[str, TimedCurve]) -> bytes:
    """Return a job's curves as one event file, in the order of their steps. An unknown wall time is written as 0."""
    # Its package takes a while to load, and the web process seldom needs it.
    from tensorboardX.proto.event_pb2 import Event

    events: dict[tuple[int, float], Event] = {}
    for name, curve in curves.items():
        steps = np.nan_to_num(curve.steps).clip(0, _MAX_STEP).astype(np.int64).tolist()
        wall_times = np.nan_to_num(curve.wall_times).tolist()
        for step, wall_time, value in zip(steps, wall_times, curve.values.tolist(), strict=True):
            if (step, wall_time) not in events:
                events[step, wall_time] = Event(step=step, wall_time=wall_time)
            events[step, wall_time].summary.value.add(tag=name, simple_value=value)
    started = min(wall_time for _, wall_time in events)
    ordered = [
        Event(wall_time=started, file_version="brain.Event:2"),
        *(events[key] for key in sorted(events)),
    ]
    return b"".join(_record(event.SerializeToString()) for event in ordered)


def _folder_name(text: str) -> str:
    """Return users' text as one harmless part of a path."""
    name = re.sub(r"[^\w=.+-]+", "_", text).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    return name.strip("._") or "unnamed"


def _folders(plan: Plan) -> dict[str, str]:
    """Return `variant/seed-N/stage` for each job. One that several runs share is under the first of them."""
    variants: dict[str, str] = {}
    taken: set[str] = set()
    folders: dict[str, str] = {}
    for run in plan.runs:
        if run.variant not in variants:
            name = _folder_name(run.variant)
            while name.casefold() in taken:
                name += f"-{len(variants) + 1}"
            variants[run.variant] = name
            taken.add(name.casefold())
        for stage, job_id in run.jobs.items():
            folders.setdefault(job_id, f"{variants[run.variant]}/seed-{run.seed}/{_folder_name(stage)}")
    return folders


def event_files(
    plan: Plan, read_curves: Callable[[str], dict[str, TimedCurve]]
) -> Iterator[tuple[str, bytes]]:
    """Yield the path and the content of an event file for each job that has curves, whether finished or not."""
    for job_id, folder in _folders(plan).items():
        if curves := read_curves(job_id):
            yield f"{folder}/events.out.tfevents.0.pacact", event_file(curves)


def export_run_folder(run: Path, out: Path) -> None:
    """Write the curves of a `pacact run` folder under `out`."""
    if not (run / PLAN).is_file():
        raise PacactError(f"{run} is not the folder of a run: it has no {PLAN}.")
    with reading(run / PLAN) as path:
        plan = Plan.model_validate(read_json(path))

    def read_curves(job_id: str) -> dict[str, TimedCurve]:
        with reading(run / JOBS / job_id / METRICS) as path:
            return timed_curves_of(logged_rows(path))

    written = 0
    for name, content in event_files(plan, read_curves):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)
        written += 1
    if not written:
        raise PacactError(NO_CURVES)
