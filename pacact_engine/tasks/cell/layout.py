"""A built cell: all that its simulator needs, as numbers. Nothing here is read from the user's model files."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from safetensors.numpy import load_file, save_file

from pacact_engine.core.features import Array
from pacact_engine.core.files import reading
from pacact_engine.core.layout import CELL_ARRAYS, CELL_LAYOUT
from pacact_engine.robots.chain import Chain, Vector
from pacact_engine.spec.cell_facts import cell_digest
from pacact_engine.spec.cell_file import CellFile
from pacact_engine.spec.fields import Settings
from pacact_engine.tasks.cell.route import Route
from pacact_engine.tasks.cell.surface import Surface

MM = 1e-3


class Link(Settings):
    """All that one joint moves and the next does not, with the arm at zero and in the frame of its base."""

    joint: str
    mass_kg: float
    centre_m: Vector
    inertia_kg_m2: tuple[float, float, float, float, float, float]
    """About its centre: xx, yy, zz, xy, xz, yz."""


class Compliance(Settings):
    """The servos and the contact, which together give a cell its stiffness whatever its arm."""

    servo_n_m_per_rad: float = 1000.0
    servo_lag_s: float = 0.03
    armatures_kg_m2: tuple[float, ...]
    contact_time_s: float = 0.02
    contact_damping_ratio: float = 1.0


class Layout(Settings):
    """The arm, and where everything lies. What is in mm is measured from the part's centre."""

    file: CellFile
    arm: Chain
    links: tuple[Link, ...]
    rest_rad: tuple[float, ...]
    """The joint angles at the start."""
    compliance: Compliance
    centre_m: Vector
    """The part's centre, from the base: the middle of its outline, at the height of its top."""
    table_mm: float
    start_mm: Vector
    hover_mm: Vector
    """From here the demonstrator goes straight to the surface."""
    length_mm: float


@dataclass(frozen=True, eq=False)
class Cell:
    """A layout with its part and its path."""

    layout: Layout
    vertices_mm: Array
    faces: Array
    surface: Surface
    route: Route

    def write(self, folder: Path) -> None:
        """Store it in an import's folder."""
        arrays = {
            "vertices": self.vertices_mm.astype("float32"),
            "faces": self.faces.astype("int32"),
            "surface.points": self.surface.points_mm.astype("float32"),
            "surface.normals": self.surface.normals.astype("float32"),
            "surface.spacings": self.surface.spacings_mm.astype("float32"),
            "route.points": self.route.points_mm,
            "route.normals": self.route.normals,
            "route.along": self.route.along_mm,
        }
        save_file({name: values.copy() for name, values in arrays.items()}, folder / CELL_ARRAYS)
        (folder / CELL_LAYOUT).write_text(self.layout.model_dump_json(indent=2), encoding="utf-8")


def read_cell(folder: Path) -> Cell:
    """Return the cell in an import's folder."""
    return _read(folder, cell_digest(folder))


@lru_cache(maxsize=2)
def _read(folder: Path, _digest: str) -> Cell:
    """A job builds its task many times, and each would index the surface again."""
    with reading(folder / CELL_LAYOUT) as path:
        layout = Layout.model_validate_json(path.read_bytes())
    with reading(folder / CELL_ARRAYS) as path:
        arrays = load_file(path)
        surface = Surface(
            *(arrays[f"surface.{name}"].astype(float) for name in ("points", "normals", "spacings"))
        )
        route = Route(
            arrays["route.points"],
            arrays["route.normals"],
            arrays["route.along"],
            layout.length_mm,
            layout.file.tool.tip_radius_mm,
        )
        return Cell(layout, arrays["vertices"], arrays["faces"], surface, route)
