"""A cell as MJCF: one model to simulate, which has no meshes, and one to draw."""

from collections.abc import Iterable
from itertools import product

import mujoco
import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.sim.arm import UNSEEN_GROUP
from pacact_engine.sim.force_sensor import SENSORS
from pacact_engine.sim.lighting import LIGHT, VISUAL
from pacact_engine.spec.cell_file import FrontCamera, WristCamera
from pacact_engine.tasks.cell.layout import MM, Cell

IMPEDANCE = 0.7
"""MuJoCo's `solimp` of the contact. It is constant, so force grows in proportion to depth."""
_TOOL_MASS_KG = 0.05
_FRAME_MARGIN_MM = 8.0
_PLANES = ("nearest", "corner")


def numbers(values: Iterable[float] | Array) -> str:
    """Return values as an attribute of MJCF takes them."""
    return " ".join(repr(float(value)) for value in values)


def camera_frame(azimuth_deg: float, elevation_deg: float) -> Array:
    """Return the rows right, up and backwards of a camera that looks at a point from this direction."""
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    backwards = [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    right = [-np.sin(azimuth), np.cos(azimuth), 0]
    return np.array([right, np.cross(backwards, right), backwards])


def framing(points: Array, frame: Array, fov_deg: float) -> tuple[Array, float]:
    """Return the point to look at, and the least distance from it at which a camera has all these points in view."""
    seen = points @ frame.T
    middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
    seen -= middle
    distance = (np.abs(seen[:, :2]).max(axis=1) / np.tan(np.radians(fov_deg) / 2) + seen[:, 2]).max()
    return middle @ frame, float(distance)


def _camera(name: str, settings: FrontCamera | WristCamera, target_m: Array, distance_m: float) -> str:
    frame = camera_frame(settings.azimuth_deg, settings.elevation_deg)
    return (
        f'<camera name="{name}" pos="{numbers(target_m + distance_m * frame[2])}" '
        f'xyaxes="{numbers(frame[:2].ravel())}" fovy="{settings.fov_deg}"/>'
    )


def _front_camera(cell: Cell) -> str:
    """It frames the path wherever the part may lie, and the tip at its start."""
    layout, settings = cell.layout, cell.layout.file.cameras.front
    reach_mm = layout.file.part.range_mm + _FRAME_MARGIN_MM
    shifts_mm = [(x, y, 0) for x, y in product((-reach_mm, reach_mm), repeat=2)]
    points_mm = np.vstack([*(cell.route.points_mm + shift for shift in shifts_mm), layout.start_mm])
    frame = camera_frame(settings.azimuth_deg, settings.elevation_deg)
    target_mm, distance_mm = framing(points_mm, frame, settings.fov_deg)
    return _camera(
        "front", settings, layout.centre_m + MM * target_mm, MM * (settings.distance_mm or distance_mm)
    )


def _tool(cell: Cell) -> str:
    """The body's origin is the sensor at the flange, and the rod runs down its z."""
    arm, file = cell.layout.arm, cell.layout.file
    length, radius = file.tool.length_mm * MM, file.tool.tip_radius_mm * MM
    axes = np.array([arm.tool_side, np.cross(arm.tool_axis, arm.tool_side)])
    flange_m = arm.tip_m + length * np.array(arm.tool_axis)
    wrist = file.cameras.wrist
    return f"""
    <body name="tool" pos="{numbers(flange_m)}" xyaxes="{numbers(axes.ravel())}" gravcomp="1">
      <inertial pos="0 0 {-length / 2}" mass="{_TOOL_MASS_KG}" diaginertia="3e-5 3e-5 1e-6"/>
      <site name="sensor" group="{UNSEEN_GROUP}"/>
      <site name="tip" pos="0 0 {-length}" group="{UNSEEN_GROUP}"/>
      {_camera("wrist", wrist, np.array([0, 0, -length]), wrist.distance_mm * MM)}
      <geom name="probe" type="capsule" size="{radius}" fromto="0 0 0 0 0 {radius - length}"
            rgba="0.95 0.45 0.1 1"/>
      <geom name="tip" type="sphere" size="{radius}" pos="0 0 {radius - length}" contype="1"
            group="{UNSEEN_GROUP}"/>
    </body>"""


def _arm(cell: Cell) -> str:
    layout = cell.layout
    bodies = []
    for index, link in enumerate(layout.links):
        bodies.append(f"""
        <body name="link{index + 1}" gravcomp="1">
          <inertial pos="{numbers(link.centre_m)}" mass="{link.mass_kg}"
                    fullinertia="{numbers(link.inertia_kg_m2)}"/>
          <joint name="joint{index + 1}" pos="{numbers(layout.arm.anchors_m[index])}"
                 axis="{numbers(layout.arm.axes[index])}" armature="{layout.compliance.armatures_kg_m2[index]}"/>""")
    return "".join(bodies) + _tool(cell) + "</body>" * len(bodies)


def _model(cell: Cell, bodies: str = "", sections: str = "") -> str:
    layout, compliance = cell.layout, cell.layout.compliance
    table_m = layout.centre_m[2] + MM * layout.table_mm
    return f"""
    <mujoco model="cell">
      <compiler angle="radian"/>
      <option timestep="0.005" integrator="implicitfast" cone="elliptic"/>
      {VISUAL}
      <default>
        <geom contype="0" conaffinity="0"/>
        <default class="solid">
          <geom type="plane" size="0 0 0.1" conaffinity="1" priority="1" friction="{layout.file.part.friction}"
                solref="{compliance.contact_time_s} {compliance.contact_damping_ratio}"
                solimp="{IMPEDANCE} {IMPEDANCE} 0.001"/>
        </default>
      </default>
      <worldbody>
        {LIGHT}
        {_front_camera(cell)}
        <geom name="table" class="solid" pos="0 0 {table_m}" rgba="0.2 0.3 0.5 1"/>
        <body name="part" mocap="true" pos="{numbers(layout.centre_m)}"/>
        {bodies}
        {_arm(cell)}
      </worldbody>
      {sections}
    </mujoco>"""


def physics_scene(cell: Cell) -> str:
    """Return the model to simulate. After the part, its mocap bodies are the planes of `Surface.contacts`."""
    planes = "".join(
        f'<body mocap="true" pos="0 0 -10"><geom name="{name}" class="solid"/></body>' for name in _PLANES
    )
    compliance = cell.layout.compliance
    gain = compliance.servo_n_m_per_rad
    servos = "".join(
        f'<position joint="joint{index + 1}" kp="{gain}" kv="{gain * compliance.servo_lag_s}"/>'
        for index in range(len(cell.layout.links))
    )
    sections = f"""
      <actuator>{servos}</actuator>
      <sensor>
        {SENSORS}
        <framepos name="tip" objtype="site" objname="tip"/>
        <framezaxis name="axis" objtype="site" objname="tip"/>
        <contact name="on_part" geom1="tip" geom2="{_PLANES[0]}" data="found"/>
      </sensor>"""
    return _model(cell, planes, sections)


def view_scene(cell: Cell) -> mujoco.MjSpec:
    """Return the model that the cameras draw: the table, the part's own mesh, and the tool."""
    scene = mujoco.MjSpec.from_string(_model(cell))
    scene.add_mesh(
        name="part",
        uservert=(MM * cell.vertices_mm).ravel(),
        userface=cell.faces.ravel(),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )
    scene.body("part").add_geom(
        name="part", type=mujoco.mjtGeom.mjGEOM_MESH, meshname="part", rgba=[0.92, 0.92, 0.9, 1]
    )
    return scene
