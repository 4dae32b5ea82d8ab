"""Choosing episodes and inputs from one or more datasets, and checking that they go together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, ENVIRONMENT_STATE, FORCE, STATE, Shapes, is_depth
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.marks import intervention_signal
from pacact_engine.data.origin import Origin, Source
from pacact_engine.data.survey import shown_signals

VECTOR_INPUTS = {STATE: "State", FORCE: "Force", ENVIRONMENT_STATE: "Environment state"}
"""The inputs that any signal can be, with their titles."""


class Piece(NamedTuple):
    """Consecutive frames of a source's episode, which become an episode of their own."""

    episode: int
    first_frame: int
    length: int


class Share(NamedTuple):
    """What is taken from one dataset."""

    dataset: Dataset
    source: Source
    pieces: list[Piece]


def corrections(dataset: Dataset) -> list[Piece]:
    """Return the stretches in which a person had control. There are none unless the dataset marks them."""
    key = intervention_signal(dataset)
    pieces = []
    for episode, marks in enumerate(dataset.by_episode(key) if key else []):
        edges = np.flatnonzero(np.diff(marks[:, 0] > 0, prepend=False, append=False)).tolist()
        pieces += [
            Piece(episode, first, end - first) for first, end in zip(edges[::2], edges[1::2], strict=True)
        ]
    return pieces


def _share(dataset: Dataset, source: Source) -> Share:
    last = len(dataset.lengths) - 1
    if max(source.leave_out, default=0) > last:
        raise PacactError(
            f"{source.name} has no episode {max(source.leave_out)}. Its episodes are 0 to {last}"
        )
    pieces = [] if source.corrections_only is False else corrections(dataset)
    if source.corrections_only and not pieces:
        raise PacactError(
            f"{source.name} marks no corrections: no frame has `intervention` or `is_intervention` set"
        )
    settled = Source(name=source.name, leave_out=sorted(set(source.leave_out)), corrections_only=bool(pieces))
    pieces = pieces or [Piece(episode, 0, length) for episode, length in enumerate(dataset.lengths.tolist())]
    left_out = set(source.leave_out)
    if not (kept := [piece for piece in pieces if piece.episode not in left_out]):
        raise PacactError(f"Nothing of {source.name} is left. Keep at least one of its episodes")
    return Share(dataset, settled, kept)


def _check_inputs(share: Share, inputs: dict[str, str]) -> None:
    dataset = share.dataset
    if not inputs:
        raise PacactError("A policy needs at least one input")
    if len(set(inputs.values())) < len(inputs):
        raise PacactError("One signal cannot be two inputs")
    for name, key in inputs.items():
        if name not in VECTOR_INPUTS and name != key:
            raise PacactError(
                f"{name} is no input. A camera keeps its name, and a signal is {', '.join(VECTOR_INPUTS)}"
            )
        kind, offered = "camera", dataset.cameras
        if name in VECTOR_INPUTS:
            kind, offered = "signal", [signal for signal in dataset.signals if signal != ACTION]
        if key not in offered:
            raise PacactError(
                f"{share.source.name} has no {kind} {key}. It has: {', '.join(offered) or 'none'}. "
                "Leave that input out, or rename the key as you import the dataset"
            )


def _camera_in_words(dataset: Dataset, camera: str) -> str:
    feature = dataset.features[camera]
    words = f"{feature.shape[1]} × {feature.shape[0]} px, as {feature.dtype}s"
    if not is_depth(feature.shape):
        return words
    scale = {key: value for key, value in sorted((feature.info or {}).items()) if key != "video.codec"}
    return f"{words} of depth {scale}"


def _difference(first: Dataset, other: Dataset, key: str) -> tuple[object, object] | None:
    """Return how a feature stands in each dataset, unless that is the same."""
    pair: tuple[object, object]
    if key in first.cameras:
        pair = _camera_in_words(first, key), _camera_in_words(other, key)
    elif first.has_names(key) and other.has_names(key):
        pair = ", ".join(first.names(key)), ", ".join(other.names(key))
    else:
        pair = f"{first.size(key)} numbers", f"{other.size(key)} numbers"
    return None if pair[0] == pair[1] else pair


def _check_alike(first: Share, other: Share, keys: Sequence[str]) -> None:
    names = first.source.name, other.source.name
    if first.dataset.fps != other.dataset.fps:
        raise PacactError(
            f"{names[0]} runs at {first.dataset.fps:g} Hz, and {names[1]} at {other.dataset.fps:g} Hz"
        )
    for key in keys:
        if pair := _difference(first.dataset, other.dataset, key):
            raise PacactError(f"{key} is {pair[0]} in {names[0]}, and {pair[1]} in {names[1]}")


class Combination:
    """A dataset that is to be made from others. Making this object checks all that their metadata can tell."""

    def __init__(
        self, datasets: Sequence[Dataset], sources: Sequence[Source], inputs: dict[str, str] | None
    ) -> None:
        """`inputs` gives the sources' key for each input. By default they are the first dataset's own."""
        self.shares = [_share(dataset, source) for dataset, source in zip(datasets, sources, strict=True)]
        self.first = datasets[0]
        chosen = {key: key for key in self.first.inputs} if inputs is None else inputs
        for share in self.shares:
            if ACTION not in share.dataset.signals:
                raise PacactError(f"{share.source.name} has no {ACTION}. Rename its key as you import it")
            _check_inputs(share, chosen)
            _check_alike(self.shares[0], share, [ACTION, *chosen.values()])
        self.origin = Origin(
            sources=[share.source for share in self.shares], inputs=dict(sorted(chosen.items()))
        )
        self.cameras = [key for key in self.first.cameras if key in chosen]

    def _is_in_all(self, key: str) -> bool:
        return all(
            key in share.dataset.signals
            and share.dataset.features[key].dtype == self.first.features[key].dtype
            and not _difference(self.first, share.dataset, key)
            for share in self.shares
        )

    @property
    def signals(self) -> dict[str, str]:
        """The sources' key for each signal: the action, the inputs, and any other that every source has."""
        chosen = {name: key for name, key in self.origin.inputs.items() if name in VECTOR_INPUTS}
        # A state that was not chosen has to go, since its name alone would make it an input.
        taken = {ACTION, STATE, ENVIRONMENT_STATE, *chosen, *chosen.values()}
        others = [key for key in shown_signals(self.first) if key not in taken and self._is_in_all(key)]
        return {ACTION: ACTION} | chosen | {key: key for key in others}

    @property
    def inputs(self) -> Shapes:
        """What a policy will learn from."""
        chosen = self.origin.inputs
        vectors: Shapes = {name: (self.first.size(chosen[name]),) for name in VECTOR_INPUTS if name in chosen}
        return vectors | {camera: self.first.features[camera].shape for camera in self.cameras}

    @property
    def lengths(self) -> list[int]:
        """The frames of each episode that it will have."""
        return [piece.length for share in self.shares for piece in share.pieces]
