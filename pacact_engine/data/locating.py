"""Where in a dataset's files each episode's rows and frames are."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pacact_engine.core.errors import PacactError, UnreadableError
from pacact_engine.core.files import MissingFileError, reading
from pacact_engine.data.bounded import open_parquet
from pacact_engine.data.metadata import INFO, VERSION, Info, listing_path, read_episodes

_PLACEHOLDER = r"\{\w+(:0?\dd)?\}"
_TEMPLATE = re.compile(rf"([^{{}}]|{_PLACEHOLDER})+")
_MAX_EPISODE_FRAMES = 1_000_000


class Clip(NamedTuple):
    """Consecutive frames of a video file, or rows of a Parquet file."""

    path: Path
    first_frame: int
    length: int

    @property
    def end(self) -> int:
        """The frame after its last."""
        return self.first_frame + self.length


def joined(clips: Iterable[Clip]) -> list[Clip]:
    """Join the clips that follow each other in a file, so that they can be read in one pass."""
    runs: list[Clip] = []
    for clip in clips:
        if runs and (clip.path, clip.first_frame) == (runs[-1].path, runs[-1].end):
            runs[-1] = runs[-1]._replace(length=runs[-1].length + clip.length)
        else:
            runs.append(clip)
    return runs


def _episodes_in(path: Path) -> dict[int, Clip]:
    """Return the rows of each episode in a Parquet file, by their own `episode_index`."""
    clips: dict[int, Clip] = {}
    row = 0
    with open_parquet(path) as file:
        for batch in file.iter_batches(columns=["episode_index"], use_threads=False):
            column = batch["episode_index"]
            numbers = (column.flatten() if column.type.num_fields else column).to_numpy()
            for run in np.split(numbers, np.flatnonzero(np.diff(numbers)) + 1):
                number = int(run[0])
                clip = clips.get(number, Clip(path, row, 0))
                if clip.end != row:
                    raise PacactError(f"{path} has other episodes' rows among those of episode {number}")
                clips[number] = clip._replace(length=clip.length + len(run))
                row += len(run)
    return clips


class Listing:
    """A dataset's episodes, in the order of their numbers, and the files that hold them."""

    def __init__(self, root: Path, info: Info) -> None:
        self._root = root
        self._info = info
        self.path = listing_path(root, info.codebase_version)
        self.episodes = read_episodes(root, info)
        if len(self.episodes) != info.total_episodes:
            error = MissingFileError if len(self.episodes) < info.total_episodes else UnreadableError
            raise error(self.path, f"lists {len(self.episodes)} episodes, and {INFO} {info.total_episodes}")
        with reading(self.path):
            self.episodes.sort(key=lambda episode: int(episode["episode_index"]))
            self.numbers = [int(episode["episode_index"]) for episode in self.episodes]
            self.lengths = np.array([episode["length"] for episode in self.episodes], np.int64)
            if not 1 <= self.lengths.min() <= self.lengths.max() <= _MAX_EPISODE_FRAMES:
                raise ValueError(f"an episode has no frames, or over {_MAX_EPISODE_FRAMES:,}")
            [(number, count)] = Counter(self.numbers).most_common(1)
            if count > 1:
                raise ValueError(f"it lists episode {number} more than once")

    def _listed_path(self, episode: dict[str, Any], camera: str | None) -> Path:
        number = int(episode["episode_index"])
        values = {
            "video_key": camera,
            "episode_index": number,
            "episode_chunk": number // self._info.chunks_size,
        }
        if self._info.codebase_version == VERSION:
            prefix = f"videos/{camera}" if camera else "data"
            values |= {name: episode[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
        field = "video_path" if camera else "data_path"
        with reading(self._root / INFO):
            if not _TEMPLATE.fullmatch(template := getattr(self._info, field) or ""):
                raise ValueError(f"{field} is not a path with plain placeholders")
            path = Path(template.format(**values))
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"{field} leads out of the dataset's folder")
        return self._root / path

    def listed_paths(self, camera: str | None = None) -> list[Path]:
        """Return the video that the metadata names for each episode, or with no camera its Parquet file."""
        with reading(self.path):
            return [self._listed_path(episode, camera) for episode in self.episodes]

    def _unlisted_files(self, listed: Iterable[Path]) -> list[Path]:
        pattern = re.sub(_PLACEHOLDER, "[0-9]*", self._info.data_path)
        return sorted(set(self._root.glob(pattern)) - set(listed))

    def find_rows(self) -> list[Clip]:
        """Return each episode's rows.

        They are found by their own `episode_index`, since LeRobot 0.4's converter lists some episodes under
        the file before their own. So the last file may be listed for none.
        """
        listed = dict.fromkeys(self.listed_paths())
        wanted = set(self.numbers)
        clips: dict[int, Clip] = {}
        for path in (*listed, *self._unlisted_files(listed)):
            if path not in listed and len(clips) == len(wanted):
                break
            for number, clip in _episodes_in(path).items():
                if number not in wanted:
                    raise PacactError(f"{path} holds episode {number}, which {self.path} does not list")
                if number in clips:
                    raise PacactError(f"Both {clips[number].path} and {path} hold rows of episode {number}")
                clips[number] = clip
        for number, length in zip(self.numbers, self.lengths, strict=True):
            if number not in clips:
                raise MissingFileError(self.path, f"lists episode {number}, which no data file holds")
            if clips[number].length != length:
                raise PacactError(
                    f"{clips[number].path} has {clips[number].length} rows of episode {number}, "
                    f"and {self.path} lists {length}"
                )
        return [clips[number] for number in self.numbers]

    def find_frames(self, camera: str) -> list[Clip]:
        """Return each episode's frames in a camera's videos. `camera` is the dataset's own name for it."""
        clips = []
        for episode, path, length in zip(self.episodes, self.listed_paths(camera), self.lengths, strict=True):
            with reading(self.path):
                is_shared = self._info.codebase_version == VERSION
                start_s = episode[f"videos/{camera}/from_timestamp"] if is_shared else 0
                # Float timestamps drift, so frames are found by integer.
                clips.append(Clip(path, round(start_s * self._info.fps), int(length)))
        return clips
