"""Which of a folder's force logs and videos belongs to which trial."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from pacact_engine.core.errors import PacactError
from pacact_engine.data.trials.listing import Listed
from pacact_engine.data.trials.sheets import words_of

_FILLERS = frozenset(
    (
        "trial",
        "trials",
        "run",
        "episode",
        "ep",
        "force",
        "forces",
        "ft",
        "wrench",
        "log",
        "logs",
        "video",
        "videos",
    )
)


def _folded(name: str) -> tuple[str, ...]:
    """Return a path's parts. Windows and macOS ignore their case, and macOS splits accents from letters."""
    return tuple(re.split(r"[\\/]+", unicodedata.normalize("NFC", name).casefold()))


def _key(name: str) -> tuple[str, ...]:
    """Return what `3`, `trial_03` and `force/03` have in common."""
    pieces = (piece for word in words_of(name) for piece in re.findall(r"\d+|\D+", word))
    return tuple(piece.lstrip("0") or "0" for piece in pieces if piece not in _FILLERS)


class _Files:
    def __init__(self, listing: Path, paths: list[Path]) -> None:
        self._listing = listing
        self._by_name = defaultdict[str, list[Path]](list)
        self._by_key = defaultdict[tuple[str, ...], list[Path]](list)
        for path in paths:
            self._by_name[_folded(path.name)[0]].append(path)
            self._by_name[_folded(path.stem)[0]].append(path)
            inside = path.relative_to(listing.parent) if listing.parent in path.parents else path
            for key in {_key(path.stem), _key(str(inside.with_suffix("")))} - {()}:
                self._by_key[key].append(path)

    def _named(self, cell: str) -> list[Path]:
        """Return the files whose paths end most like the cell, which may be a path on another machine."""
        wanted = _folded(cell)

        def shared_folders(path: Path) -> int:
            pairs = zip(reversed(_folded(str(path))[:-1]), reversed(wanted[:-1]), strict=False)
            return next((depth for depth, (ours, theirs) in enumerate(pairs) if ours != theirs), len(wanted))

        candidates = self._by_name[wanted[-1]]
        most = max(map(shared_folders, candidates), default=0)
        return [path for path in candidates if shared_folders(path) == most]

    def of(self, trial: Listed, cell: str) -> Path | None:
        """Return the file that the trial's cell names, or else the one that is named after the trial."""
        paths = self._named(cell) if cell else self._by_key[_key(trial.name)]
        place = f"{self._listing}, line {trial.line}"
        if cell and not paths:
            raise PacactError(f"{place}: the folder has no {cell:.200}")
        if len(paths) > 1:
            raise PacactError(f"{place}: both {paths[0]} and {paths[1]} could be of trial {trial.name}")
        return paths[0] if paths else None


def attach(listing: Path, trials: list[Listed], column: str, paths: list[Path]) -> dict[str, Path]:
    """Give each of `paths` to its trial, by the trials' names. `column` is `force` or `video`.

    A file that belongs to no trial is refused, since its trial's row may have been lost.
    """
    files = _Files(listing, paths)
    cells = {trial.name: trial.force if column == "force" else trial.video for trial in trials}
    owners: dict[Path, str] = {}
    for trial in sorted(trials, key=lambda trial: not cells[trial.name]):
        path = files.of(trial, cells[trial.name])
        if path in owners and cells[trial.name]:
            raise PacactError(f"{listing}: trials {owners[path]} and {trial.name} both have {path}")
        if path:
            owners.setdefault(path, trial.name)
    if stray := [path for path in paths if path not in owners]:
        raise PacactError(
            f"{stray[0]} belongs to no trial of {listing}. Name it in a column `{column}`, or take it out"
        )
    return {name: path for path, name in owners.items()}
