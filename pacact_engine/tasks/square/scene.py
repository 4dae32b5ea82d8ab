"""The Square scene as MJCF: a parallel gripper on the arm, a nut with a handle, and a peg."""

from pacact_engine.sim.arm import UNSEEN_GROUP, arm_body, arm_servos
from pacact_engine.sim.force_sensor import SENSORS
from pacact_engine.sim.lighting import LIGHT, VISUAL
from pacact_engine.tasks.square import geometry

FINGERS = ("left_finger", "right_finger")
FINGER_TRAVEL_M = 0.04
TOUCHING_NUT = (*FINGERS, "peg")
"""The bodies whose contact with the nut has a sensor of the same name."""
_NUT_KG_PER_M3 = 700.0
"""Wood: the nut weighs 100 g."""
_SENSOR_FROM_WRIST_M = 0.07
_TABLE, _PEG, _GRIPPER = 1, 2, 4
"""Collision bits."""


def _box(centre_mm: tuple[float, ...], size_mm: tuple[float, ...], more: str) -> str:
    position, half = " ".join(str(v / 1e3) for v in centre_mm), " ".join(str(v / 2e3) for v in size_mm)
    return f'<geom type="box" pos="{position}" size="{half}" {more}/>'


def _nut() -> str:
    width, hole, thick = geometry.NUT_WIDTH_MM, geometry.HOLE_MM, geometry.NUT_THICKNESS_MM
    bar, middle = (width - hole) / 2, (width + hole) / 4
    ring = f'class="nut" conaffinity="{_PEG | _GRIPPER}"'
    handle = f'class="nut" conaffinity="{_TABLE | _PEG | _GRIPPER}" rgba="0.85 0.3 0.1 1"'
    # The table meets only the ring's hull, which takes a quarter of the contacts that its bars would.
    hull = f'conaffinity="{_TABLE}" group="{UNSEEN_GROUP}" mass="0"'
    return "".join(
        [
            *(_box((side * middle, 0, 0), (bar, width, thick), ring) for side in (-1, 1)),
            *(_box((0, side * middle, 0), (hole, bar, thick), ring) for side in (-1, 1)),
            _box((geometry.HANDLE_CENTRE_MM, 0, 0), (*geometry.HANDLE_MM, thick), handle),
            _box((0, 0, 0), (width, width, thick), hull),
        ]
    )


def _gripper() -> str:
    length = geometry.ARM.tool_m - _SENSOR_FROM_WRIST_M
    fingers = "".join(
        f"""
        <body name="{name}" gravcomp="1">
          <joint name="{name}" type="slide" axis="0 {side} 0" armature="0.5"/>
          <geom class="gripper" pos="{length - 0.025} {side * 0.004} 0" size="0.025 0.004 0.008" mass="0.02"/>
        </body>"""
        for name, side in zip(FINGERS, (1, -1), strict=True)
    )
    return f"""
    <body name="tool" pos="{_SENSOR_FROM_WRIST_M} 0 0" gravcomp="1">
      <camera name="wrist" xyaxes="0 -1 0 0 0 1" fovy="90"/>
      <site name="sensor"/>
      <geom class="gripper" pos="0.02 0 0" size="0.02 0.05 0.02" mass="0.2" group="{UNSEEN_GROUP}"/>
      {fingers}
    </body>"""


def square_scene() -> str:
    peg = _box(
        (*geometry.PEG_MM, geometry.PEG_HEIGHT_MM / 2),
        (geometry.PEG_WIDTH_MM, geometry.PEG_WIDTH_MM, geometry.PEG_HEIGHT_MM),
        f'contype="{_PEG}" priority="1" friction="0.3" rgba="0.3 0.45 0.8 1"',
    )
    finger_servos = "".join(f'<position joint="{name}" kp="1200" kv="110"/>' for name in FINGERS)
    contacts = "".join(
        f'<contact name="{name}" body1="{name}" body2="nut" data="found"/>' for name in TOUCHING_NUT
    )
    return f"""
    <mujoco model="square">
      <compiler angle="radian"/>
      <option timestep="0.005" integrator="implicitfast" cone="elliptic" impratio="10"/>
      {VISUAL}
      <default>
        <geom contype="0" conaffinity="0" solref="0.02 1" solimp="0.98 0.98 0.001"/>
        <default class="nut"><geom density="{_NUT_KG_PER_M3}" rgba="0.95 0.8 0.25 1"/></default>
        <default class="gripper">
          <geom type="box" contype="{_GRIPPER}" conaffinity="{_TABLE | _PEG}" rgba="0.1 0.1 0.12 1"/>
        </default>
      </default>
      <worldbody>
        {LIGHT}
        <camera name="front" pos="0.05 0.75 0.55" xyaxes="-1 0 0 0 -0.64 0.768" fovy="42"/>
        <geom name="table" type="plane" size="2 2 0.1" contype="{_TABLE}" rgba="0.62 0.62 0.6 1"/>
        <body name="peg" mocap="true">{peg}</body>
        {arm_body(geometry.ARM, _gripper())}
        <body name="nut"><freejoint/>{_nut()}</body>
      </worldbody>
      <actuator>{arm_servos()}{finger_servos}</actuator>
      <sensor>{SENSORS}{contacts}</sensor>
    </mujoco>"""
