"""What the import of a cell gives: the files that its page shows, and its result."""

from pydantic import BaseModel

from pacact_engine.spec.cell_facts import CellFacts
from pacact_engine.spec.cell_file import CellFile

SOURCE = "source"
"""A folder with the files that the cell was built from."""
PICTURES = ("scene", "path", "front", "wrist")
"""Each is a PNG file of that name."""
DEMONSTRATION = "demonstration.mp4"


class Demonstration(BaseModel):
    """One episode of the demonstrator, by control step."""

    episode: int
    peak_force_n: list[float]
    tilt_deg: list[float]


class Trial(BaseModel):
    """How the demonstrator did in a few episodes."""

    episodes: int
    successes: int
    mean_steps: float
    peak_force_n: float
    shown: Demonstration


class CellReport(BaseModel):
    """The result of a cell's import."""

    facts: CellFacts
    file: CellFile
    joints: list[str]
    length_mm: float
    steepest_deg: float
    triangles: int
    demonstrator: Trial
