"""A LeRobot recording of a policy's rollouts, in which each episode is a trial."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.marks import force_components, intervention_signal, success_signal
from pacact_engine.data.trials.force_logs import force_log
from pacact_engine.data.trials.listing import MAX_TRIALS, Listed, read_listing
from pacact_engine.data.trials.outcomes import Outcome
from pacact_engine.data.trials.trial import Forces, NewTrial

_BY_SUCCESS_AND_HELP = {
    (True, False): Outcome.SUCCESS,
    (True, True): Outcome.SUCCESS_WITH_HELP,
    (False, True): Outcome.INTERVENTION,
    (False, False): Outcome.OTHER_FAILURE,
}


def _ever(dataset: Dataset, key: str | None) -> list[bool]:
    """Return whether a mark is set in any frame of each episode."""
    if key is None:
        return [False] * len(dataset.lengths)
    return [bool((values > 0).any()) for values in dataset.by_episode(key)]


def _marked_trials(dataset: Dataset) -> list[NewTrial]:
    if (success := success_signal(dataset)) is None:
        raise PacactError(
            "The recording has no next.success, so it does not say how each episode ended. "
            "Put a trials.csv with the columns episode and outcome in its folder"
        )
    ends = zip(_ever(dataset, success), _ever(dataset, intervention_signal(dataset)), strict=True)
    return [
        NewTrial(str(number), _BY_SUCCESS_AND_HELP[end])
        for number, end in zip(dataset.listing.numbers, ends, strict=True)
    ]


def _listed_trials(dataset: Dataset, listing: Path) -> list[NewTrial]:
    numbers = dataset.listing.numbers
    rows: dict[int, Listed] = {}
    for row in read_listing(listing, first_number=numbers[0]):
        place = f"{listing}, line {row.line}"
        if not row.name.isdecimal() or int(row.name) not in numbers or int(row.name) in rows:
            raise PacactError(
                f"{place}: the recording's episodes are {numbers[0]} to {numbers[-1]}, each once"
            )
        if row.force or row.video:
            raise PacactError(f"{place}: a recording's forces and video come from the recording itself")
        rows[int(row.name)] = row
    if missing := [number for number in numbers if number not in rows]:
        raise PacactError(f"{listing} has no row for episode {missing[0]}. Every episode is a trial")
    return [
        NewTrial(str(number), rows[number].outcome, rows[number].duration_s, rows[number].notes)
        for number in numbers
    ]


def _with_forces(trial: NewTrial, forces_n: Array, fps: float, control_hz: float, path: Path) -> NewTrial:
    times_s = np.arange(len(forces_n)) / fps
    log = force_log(f"Episode {trial.name}", times_s, forces_n.astype(float))
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(
        path, np.column_stack([times_s, forces_n]), "%.7g", ",", header="time_s,fx_n,fy_n,fz_n", comments=""
    )
    return replace(trial, forces=Forces.of(log, control_hz), force_file=path)


def _with_video(trial: NewTrial, dataset: Dataset, episode: int, path: Path) -> NewTrial:
    from pacact_engine.data import video  # Loads FFmpeg, which the web process seldom needs.

    cameras = [camera for camera in dataset.videos if not dataset.features[camera].is_depth_video]
    if not cameras:
        return trial
    path.parent.mkdir(parents=True, exist_ok=True)
    video.cut(*dataset.clips(cameras[0])[episode], dataset.fps, path)
    return replace(trial, video_file=path)


def read_recording(root: Path, listing: Path | None, control_hz: float, scratch: Path) -> list[NewTrial]:
    """Return a trial for each episode. Its force log and its first camera's video are written under `scratch`."""
    dataset = Dataset(root)
    if len(dataset.lengths) > MAX_TRIALS:
        raise PacactError(f"The recording has {len(dataset.lengths):,} episodes. The limit is {MAX_TRIALS:,}")
    trials = _listed_trials(dataset, listing) if listing else _marked_trials(dataset)
    force = force_components(dataset)
    signals = dataset.by_episode(force.key) if force else []
    complete = []
    for episode, trial in enumerate(trials):
        if trial.given_duration_s is None:
            trial = replace(trial, given_duration_s=float(dataset.lengths[episode] / dataset.fps))
        if force:
            forces_n = signals[episode][:, force.components]
            trial = _with_forces(trial, forces_n, dataset.fps, control_hz, scratch / f"{episode}.csv")
        complete.append(_with_video(trial, dataset, episode, scratch / f"{episode}.mp4"))
    return complete
