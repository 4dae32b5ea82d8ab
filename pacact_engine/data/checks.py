"""Checks that a dataset from elsewhere is whole, and that each frame belongs to the action beside it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, Array
from pacact_engine.data import video
from pacact_engine.data.bounded import check_compression, open_parquet
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.locating import Clip
from pacact_engine.data.metadata import INFO, VERSION

_MISPAIRED = "Frames would be paired with the wrong actions"


def _refuse_first(dataset: Dataset, is_wrong: Array, words: Callable[[int], str], then: str = "") -> None:
    """Name the first frame of the dataset at which `is_wrong` holds. `words` is given that frame's index."""
    if not is_wrong.any():
        return
    frame = int(is_wrong.argmax())
    starts = np.cumsum(dataset.lengths) - dataset.lengths
    episode = int(np.searchsorted(starts, frame, "right")) - 1
    place = f"episode {dataset.listing.numbers[episode]}, frame {frame - starts[episode]}"
    message = f"{dataset.clips()[episode].path}: {words(frame)} in {place}"
    raise PacactError(f"{message}. {then}" if then else message)


def _check_numbers(dataset: Dataset, key: str) -> None:
    """Every signal has to be readable. Only those that a policy learns from have to be finite."""
    with np.errstate(over="ignore"):
        finite = [np.isfinite(values.astype(np.float32)).all(axis=1) for values in dataset.batches(key)]
    if key in (ACTION, *dataset.inputs):
        words = f"{dataset.stored_names[key]} is NaN or infinite"
        _refuse_first(dataset, ~np.concatenate(finite), lambda _: words)


def _indices(dataset: Dataset, key: str) -> Array | None:
    with open_parquet(dataset.clips()[0].path) as file:
        if key not in file.schema_arrow.names:
            return None
    return np.concatenate(list(dataset.batches(key)))[:, 0]


def _check_order(dataset: Dataset) -> None:
    """The n-th row of an episode is paired with its n-th frame, so the rows must say the same of themselves."""
    positions = np.concatenate([np.arange(length) for length in dataset.lengths])
    if (numbers := _indices(dataset, "frame_index")) is not None:
        is_wrong = numbers != positions
        if not dataset.videos:
            # An image in its own row stays with its action even if other rows have been left out.
            is_wrong = (numbers <= np.roll(numbers, 1)) & (positions > 0)
        then = "Its rows are out of order, or some are missing"
        _refuse_first(dataset, is_wrong, lambda frame: f"frame_index is {numbers[frame]}", then)
    if dataset.videos and (times_s := _indices(dataset, "timestamp")) is not None:
        is_wrong = np.round(times_s.astype(np.float64) * dataset.fps) != positions
        _refuse_first(
            dataset,
            is_wrong,
            lambda frame: f"timestamp is {times_s[frame]:.3f} s, not {positions[frame] / dataset.fps:.3f} s,",
            _MISPAIRED,
        )


def _check_frame_times(path: Path, times_s: Array, clips: list[Clip], fps: float) -> None:
    numbers = np.round(times_s * fps)
    for clip in clips:
        within = numbers[slice(*np.searchsorted(numbers, [clip.first_frame, clip.end]))]
        missing = np.setdiff1d(np.arange(clip.first_frame, clip.end), within)
        if len(missing) and missing[0] > numbers.max(initial=-1):
            raise PacactError(f"{path} has no frame {missing[0]}; it may be cut off")
        if len(missing) or len(within) > clip.length:
            rate = (len(times_s) - 1) / (np.ptp(times_s) or 1)
            cause = f"no frame {missing[0]}" if len(missing) else "frames to spare"
            raise PacactError(
                f"{path} has {cause}: it has {rate:.4g} frames a second, and {INFO} says {fps:g}"
            )


def _spans(dataset: Dataset, camera: str, frame_counts: dict[Path, int]) -> Iterator[int]:
    """Yield how many frames of video each episode has."""
    column = f"videos/{dataset.stored_names[camera]}/to_timestamp"
    for episode, clip in zip(dataset.episodes, dataset.clips(camera), strict=True):
        if dataset.info.codebase_version != VERSION:
            yield frame_counts[clip.path]
        elif isinstance(end_s := episode.get(column), int | float):
            yield round(end_s * dataset.fps) - clip.first_frame
        else:
            yield clip.length


def _check_video(dataset: Dataset, camera: str, tick: Callable[[], None]) -> None:
    by_file = defaultdict[Path, list[tuple[Clip, int]]](list)
    for clip, number in zip(dataset.clips(camera), dataset.listing.numbers, strict=True):
        by_file[clip.path].append((clip, number))
    frame_counts = {}
    for path, episodes in by_file.items():
        times_s, pixels = video.contents(path)
        if pixels.startswith("gray1") and pixels != (dataset.features[camera].info or {}).get(
            "video.pix_fmt"
        ):
            raise PacactError(f"{path} holds {pixels} depth, and {INFO} gives {camera} another video.pix_fmt")
        _check_frame_times(path, times_s, [clip for clip, _ in episodes], dataset.fps)
        for (earlier, first), (later, second) in pairwise(sorted(episodes)):
            if later.first_frame < earlier.end:
                raise PacactError(
                    f"{dataset.listing.path} gives episodes {first} and {second} the same frames of {path}. "
                    + _MISPAIRED
                )
        frame_counts[path] = len(times_s)
        tick()
    spans = _spans(dataset, camera, frame_counts)
    for number, clip, span in zip(dataset.listing.numbers, dataset.clips(camera), spans, strict=True):
        # A recorder often leaves a frame or two after the last row, which pair with nothing.
        if not clip.length - 1 <= span <= clip.length + max(2, clip.length // 20):
            raise PacactError(
                f"Episode {number} has {clip.length} rows, and {span} frames in {clip.path}. {_MISPAIRED}"
            )


def check_dataset(dataset: Dataset, tick: Callable[[], None]) -> None:
    """Check all but the pixels. `tick` is called now and then."""
    for path in dict.fromkeys(clip.path for clip in dataset.clips()):
        check_compression(path)
    for key in dataset.signals:
        _check_numbers(dataset, key)
        tick()
    for camera in dataset.videos:
        _check_video(dataset, camera, tick)
    _check_order(dataset)
