"""Finding postures in which the arm can follow the whole path, wherever the part lies."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from pacact_engine.cells.part import PlacedPart
from pacact_engine.cells.robot import vector
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.robots.chain import Chain, tool_frames
from pacact_engine.tasks.cell.layout import MM

_GUESSES = 64
_FOLLOWED = 16
_APPROACH_STOPS = 10
_STOP_SPACING_MM = 2.0
_MAX_MISS_MM = 0.1
_MAX_MISS_DEG = 0.2
_MAX_JUMP_RAD = 0.6
_AMPLE_MARGIN_RAD = 0.5


@dataclass(frozen=True, eq=False)
class Stops:
    """Poses along the way from the start to the path's end, for the part in the middle and corners of its range."""

    poses: Array
    """(stops, placements, 5)."""
    shifts_mm: Array
    """(placements, 3)."""
    places: list[str]
    """Each stop in words."""

    def describe(self, stop: int, placement: int) -> str:
        """Name a stop, with where the part lies."""
        x_mm, y_mm, _ = self.shifts_mm[placement]
        shifted = f", with the part shifted by {x_mm:+g} mm in x and {y_mm:+g} mm in y" if x_mm else ""
        return self.places[stop] + shifted


@dataclass(frozen=True, eq=False)
class Posture:
    """One way for the arm to hold the tool."""

    chain: Chain
    """Its tool's side is set for this posture."""
    joints: Array
    """(stops, placements, joints). The first stop is the start."""


def stops_along(part: PlacedPart, start_mm: Array, hover_mm: Array, range_mm: float) -> Stops:
    """List the poses that the arm must reach."""
    route = part.route
    corners = [(x, y, 0) for x, y in product((-range_mm, range_mm), repeat=2)] if range_mm else []
    shifts_mm = np.array([(0, 0, 0), *corners], float)
    along_mm = np.append(
        np.arange(route.along_mm[0], route.along_mm[-1], _STOP_SPACING_MM), route.along_mm[-1]
    )
    on_path = np.hstack([route.at(route.points_mm, along_mm), route.at(route.normals, along_mm)[:, :2]])
    moved = np.pad(shifts_mm, ((0, 0), (0, 2)))
    start = np.broadcast_to([*start_mm, 0, 0], moved.shape)
    approach = np.linspace(start, np.append(hover_mm, route.normals[0, :2]) + moved, _APPROACH_STOPS)
    poses = np.vstack([approach, on_path[:, None] + moved])
    poses[..., :3] = part.centre_m + MM * poses[..., :3]
    places = [f"the approach to {part.place(0)}"] * _APPROACH_STOPS + [
        part.place(along) for along in along_mm
    ]
    return Stops(poses, shifts_mm, places)


def _misses(chain: Chain, joints: Array, tips_m: Array, frames: Array) -> tuple[Array, Array]:
    """Return how far the tool is from its targets, in mm and in degrees."""
    reached, _ = chain.frame_and_jacobian(joints)
    cosines = (np.einsum("nij,nij->n", reached[:, :3, :3], frames) - 1) / 2
    return np.linalg.norm(reached[:, :3, 3] - tips_m, axis=1) / MM, np.degrees(np.arccos(cosines.clip(-1, 1)))


def _comfort(chain: Chain, joints: Array) -> Array:
    """Score postures: far from the joints' limits and from singularities, with the elbow up."""
    low, high = np.transpose(chain.ranges_rad)
    margin = np.minimum(joints - low, high - joints).min(axis=1).clip(max=_AMPLE_MARGIN_RAD)
    anchors = np.pad(chain.anchors_m, ((0, 0), (0, 1)), constant_values=1)
    heights_m = np.einsum("nji,ji->nj", chain.link_motions(joints)[:, :, 2], anchors)
    weakest = np.linalg.svd(chain.frame_and_jacobian(joints)[1], compute_uv=False)[:, -1]
    return (
        margin
        + 3 * heights_m.mean(axis=1)
        + 3 * weakest
        - 0.1 * np.abs(joints - (low + high) / 2).sum(axis=1)
    )


def _out_of_reach(place: str, miss_mm: float, miss_deg: float) -> PacactError:
    if miss_mm > _MAX_MISS_MM or miss_deg > _MAX_MISS_DEG:
        cause = f"the tool stays {miss_mm:,.1f} mm and {miss_deg:.0f} degrees from it"
    else:
        cause = "the arm would have to swing through a singularity"
    return PacactError(
        f"The arm cannot reach {place}: {cause}. Change part.position_m, part.rotation_deg or tool.length_mm"
    )


def _starts(chain: Chain, stops: Stops) -> tuple[Array, Array]:
    """Return joint angles that reach the start, the most comfortable first, and the tool's turn in each."""
    rng = np.random.default_rng(0)
    low, high = np.transpose(chain.ranges_rad)
    middle = (low + high) / 2
    guesses = rng.uniform(
        np.maximum(low, middle - np.pi), np.minimum(high, middle + np.pi), (_GUESSES, len(low))
    )
    turns = Rotation.from_euler("z", rng.integers(8, size=(_GUESSES, 1)) * np.pi / 4).as_matrix()
    tips_m = np.tile(stops.poses[0, 0, :3], (_GUESSES, 1))
    joints = chain.solve(tips_m, turns, guesses, guesses, iterations=20)
    for _ in range(60):
        joints = chain.solve(tips_m, turns, joints, middle, iterations=1)
    joints = chain.solve(tips_m, turns, joints, joints, iterations=20)
    misses_mm, misses_deg = _misses(chain, joints, tips_m, turns)
    reached = np.flatnonzero((misses_mm < _MAX_MISS_MM) & (misses_deg < _MAX_MISS_DEG))
    if not len(reached):
        nearest = (misses_mm + 3 * misses_deg).argmin()
        raise _out_of_reach(stops.places[0], misses_mm[nearest], misses_deg[nearest])
    best = reached[np.argsort(-_comfort(chain, joints[reached]))][:_FOLLOWED]
    return joints[best], turns[best]


def postures(chain: Chain, stops: Stops) -> list[Posture]:
    """Return the postures that reach every stop, the most comfortable first. With none, name the place."""
    starts, turns = _starts(chain, stops)
    placements = len(stops.shifts_mm)
    rest, row_turns = starts.repeat(placements, axis=0), turns.repeat(placements, axis=0)
    joints, followed, misses = rest, [], []
    for poses in np.tile(stops.poses, (1, len(starts), 1)):
        frames = tool_frames(poses[:, 3:]) @ row_turns
        before, joints = joints, chain.solve(poses[:, :3], frames, joints, rest, iterations=5)
        followed.append(joints)
        misses.append([*_misses(chain, joints, poses[:, :3], frames), np.abs(joints - before).max(axis=1)])

    shape = len(stops.poses), len(starts), placements
    missed = np.array(misses).swapaxes(1, 2).reshape(*shape, 3)
    has_failed = np.greater(missed, [_MAX_MISS_MM, _MAX_MISS_DEG, _MAX_JUMP_RAD]).sum(axis=-1) > 0
    failures = has_failed.sum(axis=(0, 2))
    if failures.min():
        best = failures.argmin()
        placement, stop = np.argwhere(has_failed[:, best].T)[0]
        raise _out_of_reach(stops.describe(stop, placement), *missed[stop, best, placement, :2])

    all_joints = np.reshape(followed, (*shape, -1))
    able = np.flatnonzero(failures == 0)
    least_comfort = [
        _comfort(chain, all_joints[:, index].reshape(-1, len(chain.axes))).min() for index in able
    ]
    across = np.cross(chain.tool_axis, chain.tool_side)
    return [
        Posture(
            replace(chain, tool_side=vector(turns[index, 0, :2] @ [chain.tool_side, across])),
            all_joints[:, index],
        )
        for index in able[np.argsort(least_comfort)[::-1]]
    ]
