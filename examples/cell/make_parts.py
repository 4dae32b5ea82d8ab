"""Write three parts, each with a path on it: `python examples/cell/make_parts.py FOLDER`. Lengths are in mm."""

import sys
from pathlib import Path

import numpy as np
import trimesh

Part = tuple[trimesh.Trimesh, np.ndarray]


def _block(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> trimesh.Trimesh:
    """Return the solid between the table and a grid of points."""
    top = np.stack(np.broadcast_arrays(x, y, z), axis=-1)
    index = np.arange(top[..., 0].size).reshape(top.shape[:2])
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1).reshape(-1, 4)
    rim = np.concatenate([index[:-1, 0], index[-1, :-1], index[:0:-1, -1], index[0, :0:-1]])
    feet = index.size + np.arange(len(rim))
    walls = np.column_stack([rim, feet, np.roll(feet, -1), np.roll(rim, -1)])
    bottom = np.column_stack([np.roll(feet, -1), feet, np.full(len(rim), feet[-1] + 1)])
    vertices = np.vstack([top.reshape(-1, 3), top.reshape(-1, 3)[rim] * [1, 1, 0], [0, 0, 0]])
    sides = trimesh.geometry.triangulate_quads(np.vstack([quads, walls]))
    return trimesh.Trimesh(vertices, np.vstack([sides, bottom]))


def plate() -> Part:
    """A flat plate with a slot through it. The path runs round three sides of the slot, 4 mm from its edge."""
    turns = np.linspace(-np.pi / 2, np.pi / 2, 9)
    end = np.column_stack([np.cos(turns), np.sin(turns)])
    slot = np.vstack([[12, 0] + 6 * end, [-12, 0] - 6 * end])
    side = np.column_stack([[12, 22, 32, 32, 32, 32, 32, 22, 12], [-24, -24, -24, -12, 0, 12, 24, 24, 24]])
    outline = np.vstack([side, -side])
    rings = [(slot, 0), (outline, 0), (outline, 8), (slot, 8)]
    vertices = np.vstack([np.column_stack([ring, np.full(len(ring), z)]) for ring, z in rings])
    index = np.arange(len(vertices)).reshape(len(rings), -1)
    around, onwards = np.roll(index, -1, axis=1), np.roll(index, -1, axis=0)
    quads = np.stack([index, around, np.roll(onwards, -1, axis=1), onwards], axis=-1).reshape(-1, 4)

    turns = np.linspace(-np.pi / 2, np.pi / 2, 17)
    bend = [12, 0] + 10 * np.column_stack([np.cos(turns), np.sin(turns)])
    path = np.vstack([[-16, -10], bend, [-16, 10]])
    mesh = trimesh.Trimesh(vertices, trimesh.geometry.triangulate_quads(quads))
    return mesh, np.column_stack([path, np.full(len(path), 8)])


def dome() -> Part:
    """A cap of a 50 mm sphere on a short cylinder. The path winds up it for three quarters of a turn."""

    def height(radius: np.ndarray) -> np.ndarray:
        return np.sqrt(50**2 - radius**2) - 35

    radii = np.linspace(30, 0, 11)
    mesh = trimesh.creation.revolve([(0, 0), (30, 0), *zip(radii, height(radii), strict=True)], sections=40)
    turns, radius = np.linspace(0, 1.5 * np.pi, 37), np.linspace(22, 14, 37)
    return mesh, np.column_stack([radius * np.cos(turns), radius * np.sin(turns), height(radius)])


def groove() -> Part:
    """A block with a round groove, 32 mm wide and 5.5 mm deep. The path weaves along it from side to side."""

    def height(y: np.ndarray) -> np.ndarray:
        return 32 - np.sqrt(26**2 - np.minimum(np.abs(y), 16) ** 2)

    across = np.concatenate([[-24], np.linspace(-16, 16, 25), [24]])
    mesh = _block(np.array([[-36], [36]]), across, height(across))
    x = np.linspace(-28, 28, 41)
    y = 9 * np.sin(np.pi * x / 28)
    return mesh, np.column_stack([x, y, height(y)])


PARTS = {"plate": plate, "dome": dome, "groove": groove}


def write_part(name: str, folder: Path) -> None:
    """Write NAME.stl and NAME.csv."""
    mesh, path = PARTS[name]()
    mesh.export(folder / f"{name}.stl")
    np.savetxt(folder / f"{name}.csv", path.round(3) + 0.0, "%.3f", ",", header="x,y,z", comments="")


if __name__ == "__main__":
    for part in PARTS:
        write_part(part, Path(sys.argv[1]))
