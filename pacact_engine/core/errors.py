"""Errors whose message is written for the user, and shown without a traceback."""

from dataclasses import dataclass
from pathlib import Path


class PacactError(Exception):
    """Something that the user can understand, and usually mend."""


class UnreadableError(PacactError):
    """A file that cannot be read, or does not hold what it should."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path} {problem}")
        self.path = path


@dataclass(frozen=True)
class Problem:
    """One thing wrong with a spec. `field` is a dotted path, such as `pretrain.updates`."""

    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class SpecError(PacactError):
    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


class UnstableError(PacactError):
    def __init__(self, faults: int, episodes: int) -> None:
        super().__init__(
            f"The simulator went unstable in {faults} of {episodes} episodes. "
            "Lower randomise.stiffness_scale or randomise.friction_scale, if they are raised."
        )


class DivergedError(PacactError):
    """Training cannot go on."""

    def __init__(self, where: str, setting: str) -> None:
        super().__init__(
            f"Training diverged at {where}: the loss or its gradient has blown up. "
            f"Try a lower {setting}. The curves and the last good checkpoint are kept."
        )
