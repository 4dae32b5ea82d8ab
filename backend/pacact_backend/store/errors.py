"""What can go wrong with the store. A job's process loads this, so it imports little."""

from pathlib import Path

from pacact_engine.core.errors import PacactError, UnreadableError


class StoreError(PacactError):
    """The store did not answer, or refused a request. That says nothing about the files in it."""


class DamagedFileError(UnreadableError):
    """The store answered, and a file in it is not as it was made."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(path, problem)
        self.problem = problem
