"""The keys of a cell's `cell.yaml`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from pacact_engine.spec.fields import AnyCase, Listed, Number, NumberOrNone, Settings, setting

CELL_FILE = "cell.yaml"
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]


def _three(values: Any) -> Any:
    if not isinstance(values, list | tuple) or len(values) != 3:
        raise ValueError("must be three numbers, as in [0.45, 0, 0]")
    return values


Triple = Annotated[tuple[Number, Number, Number], BeforeValidator(_three), Listed]


class Tool(Settings):
    """A rod with a round tip, which points along the flange's z."""

    length_mm: Number = setting(120.0, "Length", "From the flange to the tip.", "mm", ge=20, le=500)
    tip_radius_mm: Number = setting(1.5, "Tip radius", "Of the rod and its round tip.", "mm", ge=0.5, le=10)
    tilt_tolerance_deg: Number = setting(
        15.0, "Tilt tolerance", "Contact counts within this of the surface's normal.", "degrees", ge=2, le=45
    )


class Part(Settings):
    """The workpiece, and where it lies."""

    mesh: Name
    units: Annotated[Literal["mm", "cm", "m", "in"], AnyCase] = "mm"
    position_m: Triple = setting(
        (0.45, 0.0, 0.0), "Position", "Of the mesh's origin, from the robot's base: x, y, z.", "m"
    )
    rotation_deg: Triple = setting(
        (0.0, 0.0, 0.0), "Rotation", "About the base's x, then y, then z.", "degrees"
    )
    range_mm: Number = setting(
        15.0, "Range", "Each episode shifts it by up to this in x and y.", "mm", ge=0, le=40
    )
    friction: Number = setting(0.2, "Friction", "Between the tip and the part.", ge=0.01, le=1.5)


class ForceRange(Settings):
    """The force with which the tool may press."""

    min: Number = setting(0.5, "Least force", "Contact counts from this force on.", "N", ge=0.1, le=200)
    max: Number = setting(60.0, "Force limit", "A safe episode has no peak over this.", "N", ge=5, le=1000)

    @model_validator(mode="after")
    def _leave_room(self) -> Self:
        if self.min > self.max / 4:
            raise ValueError(f"min must be at most a quarter of max, which is {self.max / 4:g}")
        return self


class FrontCamera(Settings):
    """A fixed camera that looks at the middle of the path."""

    distance_mm: NumberOrNone = setting(
        None, "Distance", "If none, it follows from the path's size.", "mm", ge=30, le=5000
    )
    azimuth_deg: Number = setting(0.0, "Azimuth", "Its side: 0 is +x, 90 is +y.", "degrees", ge=-360, le=360)
    elevation_deg: Number = setting(50.0, "Elevation", "90 is straight above.", "degrees", ge=5, le=90)
    fov_deg: Number = setting(30.0, "Field of view", "Across the image.", "degrees", ge=5, le=120)


class WristCamera(Settings):
    """A camera on the tool that looks at the tip. Its angles are those that it has with the tool vertical."""

    distance_mm: Number = setting(70.0, "Distance", "From the tip.", "mm", ge=20, le=1000)
    azimuth_deg: Number = setting(0.0, "Azimuth", "Its side: 0 is +x, 90 is +y.", "degrees", ge=-360, le=360)
    elevation_deg: Number = setting(65.0, "Elevation", "90 would be along the rod.", "degrees", ge=5, le=80)
    fov_deg: Number = setting(60.0, "Field of view", "Across the image.", "degrees", ge=5, le=120)


class Cameras(Settings):
    """The two cameras that a policy sees."""

    front: FrontCamera = FrontCamera()
    wrist: WristCamera = WristCamera()


class CellFile(Settings):
    """An arm, a tool, a part, and a path to trace on it. Files are named from the cell's folder."""

    robot: Name
    flange: Name
    tool: Tool = Tool()
    part: Part
    path: Name = "path.csv"
    force_n: ForceRange = Field(default_factory=ForceRange)
    cameras: Cameras = Cameras()

    @property
    def stiffness_n_per_mm(self) -> float:
        """The largest force for each mm that the tip is commanded into the part. An error of 3 mm passes the limit."""
        return self.force_n.max / 3
