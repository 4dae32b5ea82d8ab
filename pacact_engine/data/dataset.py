"""Reading a LeRobot dataset: v3.0, v2.1 or v2.0."""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ENVIRONMENT_STATE, FORCE, STATE, Array, Shapes
from pacact_engine.core.files import read_json, reading
from pacact_engine.data import stills
from pacact_engine.data.bounded import read_rows
from pacact_engine.data.locating import Clip, Listing, joined
from pacact_engine.data.metadata import INDICES, INFO, NUMERIC, Feature, read_info, read_tasks
from pacact_engine.data.origin import Origin, read_origin
from pacact_engine.data.renaming import Renaming, stored_names, stored_renaming

ROBOT_TYPE = "pacact"
_BATCH_VALUES = 500_000


class Dataset:
    """A dataset's folder. Its features go by our names, which differ from its own where it has a renaming."""

    def __init__(self, root: Path, renaming: Renaming | None = None) -> None:
        """Read the metadata. `renaming` takes the place of the one that the dataset was imported with."""
        self.root = root
        self.info = read_info(root)
        self.fps = self.info.fps
        self.is_ours = self.info.robot_type == ROBOT_TYPE
        self.renaming = stored_renaming(root) if renaming is None else renaming
        self.stored_names = stored_names(self.info.features, self.renaming)
        """The name of each feature in the files, by ours."""
        self._listed = {ours: self.info.features[theirs] for ours, theirs in self.stored_names.items()}
        self.cameras = [key for key, feature in self._listed.items() if feature.is_camera]
        self.videos = [key for key in self.cameras if self._listed[key].dtype == "video"]
        self.signals = [
            key
            for key, feature in self._listed.items()
            if NUMERIC.fullmatch(feature.dtype) and key not in INDICES
        ]
        """The features that are numbers."""
        self.listing = Listing(root, self.info)
        self.episodes = self.listing.episodes
        self.lengths = self.listing.lengths
        self._clips: dict[str | None, list[Clip]] = {}

    def _holds_depth(self, camera: str) -> bool:
        if camera in self.videos:
            return self._listed[camera].is_depth_video
        return stills.holds_depth(self.listing.listed_paths()[0], self.stored_names[camera])

    @cached_property
    def features(self) -> dict[str, Feature]:
        """Every feature. A camera's shape is (height, width, 3), or (height, width, 1) if it gives depth."""
        features = dict(self._listed)
        for camera in filter(self._holds_depth, self.cameras):
            features[camera] = features[camera].model_copy(update={"shape": (*features[camera].shape[:2], 1)})
        return features

    @property
    def inputs(self) -> Shapes:
        """What a policy learns from. Force is among it where it was chosen, since a robot must then supply it."""
        keys = [STATE, ENVIRONMENT_STATE]
        if self.origin and FORCE in self.origin.inputs:
            keys.append(FORCE)
        vectors = {key: (self.size(key),) for key in keys if key in self.signals}
        return vectors | {key: self.features[key].shape for key in self.cameras}

    @cached_property
    def origin(self) -> Origin | None:
        """What it was made from, if it was combined from other datasets."""
        return read_origin(self.root)

    @property
    def observations(self) -> list[str]:
        """All signals and cameras that the dataset calls observations, whether or not a policy is given them."""
        return [key for key in self.signals if key.startswith("observation")] + self.cameras

    def size(self, key: str) -> int:
        """Return how many numbers a signal or an index has in each frame."""
        return 1 if key in INDICES else math.prod(self._listed[key].shape)

    def _listed_names(self, key: str) -> list[str]:
        """Some datasets nest the names, as under `motors`."""
        names = self._listed[key].names
        if isinstance(names, dict):
            names = next(iter(names.values()), None)
        return list(map(str, names)) if isinstance(names, list) and len(names) == self.size(key) else []

    def has_names(self, key: str) -> bool:
        """Return whether the dataset names each of a signal's components."""
        return bool(self._listed_names(key))

    def names(self, key: str) -> list[str]:
        """Return the names of a signal's components, or else their numbers."""
        return self._listed_names(key) or list(map(str, range(self.size(key))))

    def describe(self) -> dict[str, Any]:
        """Return what `pacact dataset inspect` prints."""
        return {
            "version": self.info.codebase_version,
            "episodes": len(self.episodes),
            "frames": int(self.lengths.sum()),
            "fps": self.fps,
            "cameras": self.cameras,
            "tasks": list(read_tasks(self.root, self.info.codebase_version).values()),
            "features": {key: list(feature.shape) for key, feature in self.features.items()},
        }

    def stats(self) -> dict[str, Any]:
        """Return the stored statistics of each feature that has them."""
        with reading(self.root / "meta/stats.json") as path:
            stored = read_json(path)
        return {ours: stored[theirs] for ours, theirs in self.stored_names.items() if theirs in stored}

    def clips(self, key: str | None = None) -> list[Clip]:
        """Return where each episode keeps a feature; by default its rows."""
        video = self.stored_names[key] if key and key in self.videos else None
        if video not in self._clips:
            self._clips[video] = self.listing.find_frames(video) if video else self.listing.find_rows()
        return self._clips[video]

    def _read(self, clip: Clip, key: str) -> Iterator[Array]:
        column = self.stored_names.get(key, key)
        size = self.size(key)
        for batch in read_rows(*clip, [column], max(1, _BATCH_VALUES // size)):
            values = batch[column]
            if isinstance(values, pa.ExtensionArray):
                values = values.storage
            while pa.types.is_nested(values.type) and not pa.types.is_struct(values.type):
                values = values.flatten()
            numbers = values.to_numpy(zero_copy_only=False)
            if len(numbers) != len(batch) * size or numbers.dtype.kind not in "biuf":
                raise PacactError(
                    f"{clip.path}: {column} does not have {size} numbers in every row, as {INFO} says"
                )
            yield numbers.reshape(len(batch), size)

    def batches(self, key: str) -> Iterator[Array]:
        """Yield a signal or an index of every frame in order, in (frames, size) parts of a bounded size."""
        for run in joined(self.clips()):
            yield from self._read(run, key)

    def column(self, key: str) -> Array:
        """Return a signal of every frame, as (frames, size) float32."""
        return np.concatenate([values.astype(np.float32, copy=False) for values in self.batches(key)])

    def by_episode(self, key: str) -> list[Array]:
        """Return a signal of each episode, as (frames, size) float32."""
        return np.split(self.column(key), np.cumsum(self.lengths)[:-1])

    def episode(self, index: int, key: str) -> Array:
        """Return a signal or an index of one episode, as (frames, size)."""
        return np.concatenate(list(self._read(self.clips()[index], key)))
