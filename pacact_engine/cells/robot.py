"""A user's arm as numbers: its chain of joints, its links' masses, and the convex hulls of its shapes."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import PurePosixPath

import mujoco
import numpy as np
import trimesh
from scipy.spatial import ConvexHull, QhullError

from pacact_engine.cells.folder import CellFolder
from pacact_engine.cells.meshes import read_mesh
from pacact_engine.cells.robot_xml import RobotXml, read_robot_xml
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.robots.chain import Chain, Vector
from pacact_engine.spec.cell_file import CELL_FILE, CellFile
from pacact_engine.tasks.cell.layout import MM, Link

JOINTS = (6, 7)
REACH_M = (0.15, 5.0)
_Shape = mujoco.mjtGeom
_BALL = np.array(trimesh.creation.icosphere(2).vertices)
_BOX = np.array(trimesh.creation.box((2, 2, 2)).vertices)
_CYLINDER = np.array(trimesh.creation.cylinder(1, 2, sections=24).vertices)


@dataclass(frozen=True, eq=False)
class Hull:
    """One of the arm's shapes, with the arm at zero and in the frame of its base."""

    body: str
    link: int
    """The number of joints between it and the base."""
    points_m: Array


@dataclass(frozen=True, eq=False)
class Robot:
    """An arm that holds the cell's tool."""

    chain: Chain
    links: tuple[Link, ...]
    hulls: tuple[Hull, ...]


def vector(values: Array) -> Vector:
    """Return three numbers as they are stored."""
    x, y, z = np.round(values, 9).tolist()
    return x, y, z


def _hull_points(folder: CellFolder, path: PurePosixPath) -> Array:
    vertices = np.array(read_mesh(folder, path).vertices)
    try:
        return vertices[ConvexHull(vertices).vertices]
    except QhullError:
        raise PacactError(f"{path} is flat, and a link's shape must have a volume") from None


def _compile(folder: CellFolder, xml: RobotXml) -> mujoco.MjModel:
    """Shapes that are only for show are dropped unread, unless the model has no others."""
    try:
        spec = mujoco.MjSpec.from_string(xml.text)
        solid = [geom for geom in spec.geoms if geom.type not in (_Shape.mjGEOM_PLANE, _Shape.mjGEOM_HFIELD)]
        kept = [geom for geom in solid if geom.contype or geom.conaffinity] or solid
        used = {geom.meshname for geom in kept}
        for geom in [geom for geom in spec.geoms if geom not in kept]:
            spec.delete(geom)
        for mesh in list(spec.meshes):
            if mesh.name not in used:
                spec.delete(mesh)
            elif mesh.file:
                mesh.uservert = _hull_points(folder, xml.find_mesh(folder, mesh.file)).ravel()
                mesh.file = ""
        spec.compiler.fusestatic = False
        spec.compiler.discardvisual = False
        spec.compiler.balanceinertia = True
        spec.compiler.boundmass = 1e-3
        spec.compiler.boundinertia = 1e-6
        return spec.compile()
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise PacactError(f"{xml.path} is refused by MuJoCo: {cause}") from None


def _flange(model: mujoco.MjModel, data: mujoco.MjData, name: str, path: str) -> tuple[int, Array, Array]:
    """Return the flange's body, position and frame."""
    sites = [model.site(index).name for index in range(model.nsite)]
    bodies = [model.body(index).name for index in range(model.nbody)]
    if name in sites:
        return model.site(name).bodyid[0], data.site(name).xpos, data.site(name).xmat.reshape(3, 3)
    if name in bodies:
        return bodies.index(name), data.body(name).xpos, data.body(name).xmat.reshape(3, 3)
    named = [other for other in (*bodies[1:], *sites) if other]
    choices = get_close_matches(name, named, cutoff=0.7) or named[-12:]
    raise PacactError(f"{CELL_FILE}: flange: {path} has no body or site {name}. It has: {', '.join(choices)}")


def _joints_to(model: mujoco.MjModel, body: int) -> list[int]:
    if not body:
        return []
    own = range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body])
    return [*_joints_to(model, model.body_parentid[body]), *own]


def _check_joints(model: mujoco.MjModel, joints: list[int], path: str, flange: str) -> None:
    names = [model.joint(joint).name or "unnamed" for joint in joints]
    for joint, name in zip(joints, names, strict=True):
        if model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_HINGE:
            raise PacactError(
                f"{path}: the joint {name} is not revolute, as all between base and flange must be"
            )
    if len(joints) not in JOINTS:
        raise PacactError(
            f"{path} has {len(joints)} joints between its base and {flange} ({', '.join(names) or 'none'}), "
            "and a cell needs six or seven"
        )


def _link(model: mujoco.MjModel, data: mujoco.MjData, name: str, bodies: Array) -> Link:
    masses = np.append(model.body_mass[bodies], 1e-3)
    centres = np.vstack([data.xipos[bodies], data.xipos[bodies].mean(axis=0) if len(bodies) else np.zeros(3)])
    centre = masses @ centres / masses.sum()
    frames, offsets = data.ximat[bodies].reshape(-1, 3, 3), centres - centre
    inertia = np.einsum("bij,bj,bkj->ik", frames, model.body_inertia[bodies], frames) + 1e-6 * np.eye(3)
    inertia += masses @ np.square(offsets).sum(axis=1) * np.eye(3) - (masses * offsets.T) @ offsets
    entries = inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]].round(9).tolist()
    return Link(joint=name, mass_kg=round(masses.sum(), 6), centre_m=vector(centre), inertia_kg_m2=entries)


def _shape_points(model: mujoco.MjModel, geom: int) -> Array:
    """Return points, in the shape's own frame, whose convex hull it is."""
    kind, size = _Shape(model.geom_type[geom]), model.geom_size[geom]
    if kind == _Shape.mjGEOM_MESH:
        mesh = model.mesh(model.geom_dataid[geom])
        return model.mesh_vert[mesh.vertadr[0] : mesh.vertadr[0] + mesh.vertnum[0]]
    return {
        _Shape.mjGEOM_SPHERE: size[0] * _BALL,
        _Shape.mjGEOM_ELLIPSOID: size * _BALL,
        _Shape.mjGEOM_CAPSULE: size[0] * _BALL + np.where(_BALL[:, 2:] > 0, 1, -1) * [0, 0, size[1]],
        _Shape.mjGEOM_CYLINDER: size[[0, 0, 1]] * _CYLINDER,
    }.get(kind, size * _BOX)


def _check_units(robot: Robot, path: str) -> None:
    corners = np.array([*robot.chain.anchors_m, robot.chain.tip_m])
    reach_m = np.linalg.norm(np.diff(corners, axis=0), axis=1).sum()
    if not REACH_M[0] <= reach_m <= REACH_M[1]:
        raise PacactError(
            f"{path} describes an arm that is {reach_m:,.4g} m long. Its lengths must be in metres"
        )
    for hull in robot.hulls:
        if (size_m := np.ptp(hull.points_m, axis=0).max()) > 3 * reach_m:
            raise PacactError(
                f"{path}: a shape of {hull.body} is {size_m:,.4g} m across, on an arm of {reach_m:.2f} m. "
                'If its mesh is in mm, give it scale="0.001 0.001 0.001"'
            )


def read_robot(folder: CellFolder, file: CellFile) -> Robot:
    """Read the arm from its base to the flange. Joints off that way, such as a gripper's, are held still."""
    xml = read_robot_xml(folder, file.robot)
    model, path = _compile(folder, xml), str(xml.path)
    data = mujoco.MjData(model)
    body, _, _ = _flange(model, data, file.flange, path)
    joints = _joints_to(model, body)
    _check_joints(model, joints, path, file.flange)
    data.qpos[model.jnt_qposadr[joints]] = 0
    mujoco.mj_kinematics(model, data)
    _, flange_m, frame = _flange(model, data, file.flange, path)

    ranges = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], [-2 * np.pi, 2 * np.pi])
    chain = Chain(
        axes=tuple(map(vector, data.xaxis[joints])),
        anchors_m=tuple(map(vector, data.xanchor[joints])),
        ranges_rad=tuple((low, high) for low, high in ranges.round(6).tolist()),
        tip_m=vector(flange_m + MM * file.tool.length_mm * frame[:, 2]),
        tool_axis=vector(-frame[:, 2]),
        tool_side=vector(frame[:, 0]),
    )
    link_of = np.array([len(set(_joints_to(model, body)) & set(joints)) for body in range(model.nbody)])
    links = tuple(
        _link(model, data, model.joint(joint).name or f"joint{number}", np.flatnonzero(link_of == number))
        for number, joint in enumerate(joints, 1)
    )
    hulls = tuple(
        Hull(
            model.body(body).name or "a link",
            int(link_of[body]),
            _shape_points(model, geom) @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom],
        )
        for geom, body in enumerate(model.geom_bodyid)
    )
    robot = Robot(chain, links, hulls)
    _check_units(robot, path)
    return robot
