"""Checking the output of one job of an uploaded run, without torch and within bounded memory."""

import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator
from safetensors import SafetensorError, safe_open

from pacact_engine.analysis.episodes import END_REASONS, SUCCESS, Columns, Episodes, summarise
from pacact_engine.analysis.offline import OfflineReport
from pacact_engine.analysis.timed_curves import timed_curves_of
from pacact_engine.cells.report import CellReport
from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.features import ACTION
from pacact_engine.core.files import reading
from pacact_engine.core.layout import JOB, METRICS, POLICY, RESULT, table_name
from pacact_engine.data.bounded import (
    check_compression,
    check_size,
    open_parquet,
    read_checked_json,
    read_checked_lines,
)
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.in_lerobot.checkpoint import read_foreign
from pacact_engine.policies.lerobot_config import CONFIG, WEIGHTS, read_config
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.checking import validated
from pacact_engine.spec.tasks import TASKS

_BYTES_PER_STEP = 1000
"""Room for over a hundred columns."""
_LEAST_HORIZON = 1000
_MAX_TABLE_BYTES = 400_000_000
_PICTURES = "frames"
"""The column of predicted frames, which only a replay reads."""

Amount = Annotated[float, Field(ge=0)]
Tally = Annotated[int, Field(ge=0)]


class _Result(BaseModel):
    """What the pages read of any job's result."""

    model_config = ConfigDict(strict=True)

    seconds: Amount
    episodes: Tally = 0
    updates: Tally = 0
    environment_steps: Tally = 0
    teacher_steps: Tally = 0
    software: dict[str, Any] = {}


class _Trained(_Result):
    chosen_step: Tally | None
    device: str
    speed: Amount | None = None
    offline: Annotated[OfflineReport | None, Field(strict=False)] = None


class _Inference(BaseModel):
    model_config = ConfigDict(strict=True)

    latency_device: str
    latency_calls: Tally
    latency_over_period: Tally
    latency_mean_ms: Amount | None
    latency_sd_ms: Amount | None
    latency_p95_ms: Amount | None
    latency_p99_ms: Amount | None
    memory_weights_mb: Amount | None
    memory_process_mb: Amount | None
    memory_gpu_mb: Amount | None

    @model_validator(mode="after")
    def _timed(self) -> "_Inference":
        """Only a server that failed while it was timed has no latency."""
        latencies = (self.latency_mean_ms, self.latency_sd_ms, self.latency_p95_ms, self.latency_p99_ms)
        if None in latencies and (self.latency_calls or self.latency_device != "remote"):
            raise ValueError("lacks a latency")
        return self


class _Tested(_Result):
    inference: _Inference


def _measured_columns(path: Path) -> list[str]:
    with open_parquet(path) as file:
        return [name for name in file.schema_arrow.names if name != _PICTURES]


def _check_table_sizes(job: StageJob, folder: Path) -> None:
    """Pages read a table whole, so none may be larger than the job's episodes can make it."""
    settings = job.recipe.evaluation if job.stage == "evaluate" else job.recipe.validation
    horizon = max(TASKS[job.task].horizon if job.task in TASKS else 0, _LEAST_HORIZON)
    limit_bytes = min(settings.episodes * horizon * _BYTES_PER_STEP, _MAX_TABLE_BYTES)
    for path in folder.glob("*.parquet"):
        check_compression(path)
        check_size(path, limit_bytes, _measured_columns(path))


def _read_measures(path: Path) -> Columns:
    with open_parquet(path) as file:
        table = file.read(_measured_columns(path), use_threads=False)
        return {name: table[name].to_numpy() for name in table.column_names}


def _recording(job: StageJob, folder: Path, name: str, count: int) -> Episodes:
    """Read one protocol and condition, which must hold the `count` episodes that the job was to play."""
    settings = job.recipe.evaluation
    with reading(folder / table_name(name, "episodes")) as path:
        episodes = _read_measures(path)
        if not np.array_equal(episodes["episode"], settings.first_seed + np.arange(count)):
            raise PacactError(f"{path} does not hold the job's {count} test episodes")
        reasons = episodes["end_reason"]
        if not np.isin(reasons, END_REASONS).all() or (episodes["success"] != (reasons == SUCCESS)).any():
            raise PacactError(f"{path} has an episode whose end and success do not agree")
    with reading(folder / table_name(name, "steps")) as path:
        steps = _read_measures(path)
        owners = steps["episode"]
        if len(owners) != episodes["steps"].sum() or not np.array_equal(
            owners, np.repeat(episodes["episode"], episodes["steps"])
        ):
            raise PacactError(f"{path} does not hold the steps of its episodes")
    forecasts = folder / table_name(name, "forecasts")
    return Episodes(episodes, steps, forecasts=_read_measures(forecasts) if forecasts.exists() else {})


def _recounted_rows(job: StageJob, folder: Path) -> list[dict[str, Any]]:
    """Return a test's rows, worked out from its raw episodes. Those that its result gives are not used."""
    settings = job.recipe.evaluation
    rows = []
    for index, condition in enumerate(settings.conditions):
        for protocol in settings.protocols:
            recording = _recording(job, folder, f"{protocol}-{index}", settings.episodes_under(condition))
            place = {"protocol": protocol, "condition": condition.name, "condition_index": index}
            rows.append(place | dict(summarise(recording, TASKS[job.task].force_limits)))
    return rows


def _check_checkpoint(folder: Path) -> None:
    read_checked_json(folder / CONFIG)
    config, _ = read_config(folder)
    with reading(folder / WEIGHTS) as path:
        try:
            weights = safe_open(path, "numpy")
        except SafetensorError as error:
            raise PacactError(f"{path} is cut off, or is not safetensors: {error}") from None
        names = weights.keys()
        if absent := {f"{key}.mean" for key in (*config.inputs, ACTION)} - set(names):
            raise KeyError(min(absent))
        if not any(name.startswith("model.") for name in names):
            raise ValueError("it holds no network")
        for name in names:
            if not np.isfinite(weights.get_tensor(name)).all():
                raise ValueError(f"{name} holds NaN or infinity")


def checked_result(job: StageJob, folder: Path, title: str) -> dict[str, Any]:
    """Check a job's folder, and return its result. `title` names the job in a refusal."""
    if not (folder / RESULT).exists():
        raise PacactError(
            f"{title} has not finished: {folder / RESULT} is missing. Run `pacact run` again first"
        )
    with reading(folder / JOB) as path:
        if StageJob.model_validate(read_checked_json(path)).id != job.id:
            raise PacactError(f"{path} is of another job than its folder")
    _check_table_sizes(job, folder)
    trains = STAGES[job.stage].trains
    if job.is_foreign_checkpoint:
        read_foreign(folder / POLICY)
    elif trains:
        _check_checkpoint(folder / POLICY)
    with reading(folder / RESULT) as path:
        result = read_checked_json(path)
        model = _Trained if trains or job.stage == "connect" else _Result
        try:
            validated(_Tested if job.stage == "evaluate" else model, result)
            if job.stage == "cell":
                validated(CellReport, result)
        except SpecError as error:
            raise PacactError(f"{path}: {error.problems[0]}") from None
        if job.stage == "evaluate":
            result["rows"] = _recounted_rows(job, folder)
        json.dumps(result, allow_nan=False)
    return result


def checked_metrics(folder: Path, is_unfinished: bool = False) -> list[dict[str, Any]]:
    """Return the rows that a job logged, which must make curves."""
    with reading(folder / METRICS) as path:
        rows = read_checked_lines(path, is_growing=is_unfinished) if path.exists() else []
        timed_curves_of(rows)
    return rows
