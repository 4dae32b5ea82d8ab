"""A cell's folder. Every file that a cell names is opened here, and only if it lies inside."""

import posixpath
from pathlib import Path, PurePosixPath, PureWindowsPath

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.spec import reading
from pacact_engine.spec.cell_file import CELL_FILE, CellFile
from pacact_engine.spec.checking import validated

MAX_TEXT_MB = 2
MAX_MESH_MB = 50
MAX_TOTAL_MB = 300


class CellFolder:
    """Reads a cell's files, and keeps a list of them."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.sizes: dict[PurePosixPath, int] = {}
        """The bytes of each file that has been read."""

    def inside(self, name: str, place: str, start: str = "") -> PurePosixPath:
        """Return a file's path from the folder's top. `place` says who names it, from the subfolder `start`."""
        written = name.replace("\\", "/")
        path = PurePosixPath(posixpath.normpath(posixpath.join(start, written)))
        leaves = (
            path.is_absolute() or ".." in path.parts or PureWindowsPath(written).drive or "://" in written
        )
        if leaves or "\0" in name or not (self.root / path).resolve().is_relative_to(self.root):
            raise PacactError(
                f"{place} names {name}, which is outside the cell's folder. Put the file inside"
            )
        return path

    def find(self, name: str, place: str, start: str = "") -> PurePosixPath:
        """Return the path of a file that must be there."""
        path = self.inside(name, place, start)
        if (self.root / path).is_file():
            return path
        alike = [
            other.relative_to(self.root).as_posix()
            for other in sorted(self.root.rglob("*"))
            if other.name.lower() == path.name.lower()
        ]
        hint = f". There is {alike[0]}" if alike else ""
        raise PacactError(f"{place} names {path}, which is missing{hint}")

    def read(self, path: PurePosixPath, limit_mb: float) -> bytes:
        """Return the content of a file that `find` has found."""
        self.sizes[path] = size = (self.root / path).stat().st_size
        if size > 1e6 * limit_mb:
            raise PacactError(f"{path} has {size / 1e6:.1f} MB, and the limit is {limit_mb} MB")
        if sum(self.sizes.values()) > 1e6 * MAX_TOTAL_MB:
            raise PacactError(
                f"With {path}, the files that the cell uses pass the limit of {MAX_TOTAL_MB} MB"
            )
        return (self.root / path).read_bytes()

    def cell_file(self) -> CellFile:
        """Read `cell.yaml`, and check that the files that it names are there."""
        text = self.read(self.find(CELL_FILE, "A cell"), MAX_TEXT_MB)
        try:
            file = validated(CellFile, reading.parse(text, example="such as `robot: arm.xml`"))
        except SpecError as error:
            problems = [str(problem).removeprefix("spec: ") for problem in error.problems]
            raise PacactError("\n".join(f"{CELL_FILE}: {problem}" for problem in problems)) from None
        for key, name in {"robot": file.robot, "part.mesh": file.part.mesh, "path": file.path}.items():
            self.find(name, f"{CELL_FILE}: {key}")
        return file
