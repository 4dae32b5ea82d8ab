"""The Metal Touch scene as MJCF: a probe on the arm, a platform, and a metal disc in a rubber rim."""

import math

from pacact_engine.robots.kinematics import Arm
from pacact_engine.sim.arm import UNSEEN_GROUP, arm_body, arm_servos
from pacact_engine.sim.force_sensor import SENSORS
from pacact_engine.sim.lighting import LIGHT, VISUAL
from pacact_engine.tasks.metal_touch import geometry

MM = 1e-3
TOOL_MASS_KG = 0.05
_SENSOR_FROM_WRIST_M = 0.07
_RIM_SEGMENTS = 24


def _rim() -> str:
    """MuJoCo has no hollow cylinder, so boxes form the ring."""
    inner, outer = geometry.DISC_RADIUS_MM * MM, geometry.RIM_RADIUS_MM * MM
    middle, half_height = (inner + outer) / 2, geometry.RIM_HEIGHT_MM * MM / 2
    size = f"{(outer - inner) / 2} {outer * math.tan(math.pi / _RIM_SEGMENTS)} {half_height}"
    angles = [2 * math.pi * index / _RIM_SEGMENTS for index in range(_RIM_SEGMENTS)]
    return "".join(
        f'<geom class="rubber" size="{size}" euler="0 0 {angle}" '
        f'pos="{middle * math.cos(angle)} {middle * math.sin(angle)} {half_height}"/>'
        for angle in angles
    )


def _tool(arm: Arm, radius: float) -> str:
    length = arm.tool_m - _SENSOR_FROM_WRIST_M
    return f"""
    <camera name="wrist" pos="{arm.tool_m - 0.07} 0 0.03" xyaxes="0 -1 0 0.394 0 0.919" fovy="64"/>
    <body name="tool" pos="{_SENSOR_FROM_WRIST_M} 0 0" gravcomp="1">
      <inertial pos="{length / 2} 0 0" mass="{TOOL_MASS_KG}" diaginertia="1e-6 3e-5 3e-5"/>
      <site name="sensor"/>
      <site name="tip" pos="{length} 0 0"/>
      <geom name="probe" type="capsule" size="{radius}" rgba="0.95 0.45 0.1 1"
            fromto="0 0 0 {length - radius} 0 0"/>
      <geom name="tip" type="sphere" size="{radius}" pos="{length - radius} 0 0" contype="1"
            group="{UNSEEN_GROUP}"/>
    </body>"""


def touch_scene(arm: Arm, probe_radius_mm: float = 1.5) -> str:
    half_disc = geometry.DISC_HEIGHT_MM * MM / 2
    return f"""
    <mujoco model="metal_touch">
      <compiler angle="radian"/>
      <option timestep="0.005" integrator="implicitfast" cone="elliptic"/>
      {VISUAL}
      <default>
        <geom contype="0" conaffinity="0"/>
        <default class="metal">
          <geom conaffinity="1" priority="1" friction="0.2" solref="0.02 1" solimp="0.7 0.7 0.001"/>
        </default>
        <default class="rubber">
          <geom type="box" conaffinity="1" priority="1" friction="0.8" solref="0.04 1" solimp="0.6 0.6 0.001"
                rgba="0.08 0.08 0.09 1"/>
        </default>
      </default>
      <worldbody>
        {LIGHT}
        <camera name="front" pos="0.15 0 0.17" xyaxes="0 1 0 -0.75 0 0.661" fovy="30"/>
        <geom name="table" class="metal" type="plane" size="1 1 0.1" pos="0 0 -0.05" rgba="0.55 0.42 0.3 1"/>
        <geom name="platform" class="metal" type="box" size="0.05 0.05 0.025" pos="0 0 -0.025"
              rgba="0.3 0.45 0.7 1"/>
        <body name="part" mocap="true">
          <geom name="disc" class="metal" type="cylinder" size="{geometry.DISC_RADIUS_MM * MM} {half_disc}"
                pos="0 0 {half_disc}" rgba="0.88 0.89 0.9 1"/>
          {_rim()}
        </body>
        {arm_body(arm, _tool(arm, probe_radius_mm * MM))}
      </worldbody>
      <actuator>{arm_servos()}</actuator>
      <sensor>
        {SENSORS}
        <framepos name="tip" objtype="site" objname="tip"/>
        <contact name="on_disc" geom1="tip" geom2="disc" data="found"/>
      </sensor>
    </mujoco>"""
