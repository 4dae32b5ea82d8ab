"""The images that a policy was given in a recorded episode, drawn again.

A test stores when the policy looked and a checksum of what it saw, but no pixels. The recorded actions are played
on a task that is built as the test built it, and each drawing is compared with its checksum.
"""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
from PIL import Image

from pacact_engine.analysis.episodes import Columns
from pacact_engine.core.features import IMAGE_PREFIX, Array, Observation, is_depth, split_key
from pacact_engine.core.files import atomic
from pacact_engine.core.layout import OBSERVED_SHEET
from pacact_engine.data import depth
from pacact_engine.evaluation.recording import images_crc32, images_of
from pacact_engine.tasks.base import Task

_SHEET_PIXELS = 4_000_000
_SHEET_HEIGHT_PX = 8192
"""A browser decodes a sheet within these bounds at once."""
_ONLY = np.zeros(1, np.int64)


class Look(NamedTuple):
    """What a policy was given before one control step."""

    step: int
    images: Observation
    """Each is (height, width, channels)."""
    is_exact: bool
    """Whether they have the checksum that the test stored."""


class View(TypedDict):
    """Where one of a look's images lies in its row of a sheet, in pixels."""

    camera: str
    age: int
    """How many control steps before the newest image it was taken."""
    left: int
    width: int
    height: int


class ObservedLayout(TypedDict):
    """How an episode's looks are laid out: a row for each, on as many sheets as they need."""

    steps: list[int]
    """The control step, from 0, before which each look was taken."""
    inexact_steps: list[int]
    """Those whose drawing differs from what the policy was given."""
    views: list[View]
    row_height: int
    rows_per_sheet: int


def looks(task: Task, seed: int, actions: Array, poses: Columns) -> Iterator[Look]:
    """Play one episode's (steps, d) actions again, and yield each look that its rows of `poses` record."""
    task.reset(_ONLY, np.array([seed]))
    for step, action in enumerate(actions):
        if poses["frames_seen"][step]:
            images = images_of(task.observe(_ONLY))
            is_exact = bool(images_crc32(images, 0) == poses["images_crc32"][step])
            yield Look(step, {key: values[0] for key, values in images.items()}, is_exact)
        task.step(_ONLY, action[None])


def _views(look: Look) -> dict[str, View]:
    views, left = {}, 0
    for key, image in look.images.items():
        name, age = split_key(key)
        height, width, _ = image.shape
        views[key] = View(
            camera=name.removeprefix(IMAGE_PREFIX), age=age, left=left, width=width, height=height
        )
        left += width
    return views


def _row(look: Look, first: Look, height: int) -> Array:
    """Put a look's images side by side. Depth is coloured over the range that the `first` look has."""
    padded = []
    for key, image in look.images.items():
        if is_depth(image.shape):
            image = depth.coloured(image, first.images[key].min(), first.images[key].max())
        padded.append(np.pad(image, [(0, height - len(image)), (0, 0), (0, 0)]))
    return np.hstack(padded)


def write_sheets(folder: Path, remaining: Iterator[Look]) -> ObservedLayout:
    """Write one or more looks as PNG sheets, which lose nothing."""
    first = next(remaining)
    views = list(_views(first).values())
    height = max(view["height"] for view in views)
    width = sum(view["width"] for view in views)
    rows_per_sheet = max(1, min(_SHEET_HEIGHT_PX // height, _SHEET_PIXELS // (height * width)))
    layout = ObservedLayout(
        steps=[], inexact_steps=[], views=views, row_height=height, rows_per_sheet=rows_per_sheet
    )
    remaining = chain([first], remaining)
    while batch := list(islice(remaining, rows_per_sheet)):
        name = OBSERVED_SHEET.format(sheet=len(layout["steps"]) // rows_per_sheet)
        with atomic(folder / name) as scratch:
            Image.fromarray(np.vstack([_row(look, first, height) for look in batch])).save(scratch)
        layout["steps"] += [look.step for look in batch]
        layout["inexact_steps"] += [look.step for look in batch if not look.is_exact]
    return layout
