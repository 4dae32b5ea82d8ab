"""The arm as MJCF."""

from pacact_engine.robots.kinematics import Arm

JOINTS = ("base_yaw", "shoulder", "elbow", "forearm_roll", "wrist_pitch", "flange")
SERVO_N_M_PER_RAD = 8000.0
SERVO_DAMPING = 220.0
ARMATURE = 1.5
UNSEEN_GROUP = 3
"""Geoms that no camera can have in view, and that rays therefore need not be tested against."""


def arm_body(arm: Arm, tool: str) -> str:
    """The chain of links. `tool` is MJCF in the flange's frame, whose x axis points along the tool."""

    def link(joint: int, axis: str, position: str, length_m: float, mass_kg: float) -> str:
        return f"""
        <body name="{JOINTS[joint]}" pos="{position}" gravcomp="1">
          <joint name="{JOINTS[joint]}" axis="{axis}" armature="{ARMATURE}"/>
          <geom type="capsule" fromto="0 0 0 {length_m} 0 0" size="0.025" mass="{mass_kg}"
                group="{UNSEEN_GROUP}"/>"""

    links = [
        link(0, "0 0 1", f"{arm.shoulder_x_m} {arm.shoulder_y_m} {arm.shoulder_z_m}", 0.01, 2.0),
        link(1, "0 1 0", "0 0 0", arm.upper_arm_m, 2.0),
        link(2, "0 1 0", f"{arm.upper_arm_m} 0 0", arm.forearm_m, 1.5),
        link(3, "1 0 0", f"{arm.forearm_m} 0 0", 0.01, 0.3),
        link(4, "0 1 0", "0 0 0", 0.02, 0.3),
        link(5, "1 0 0", "0 0 0", 0.04, 0.2),
    ]
    return "".join(links) + tool + "</body>" * len(links)


def arm_servos() -> str:
    return "".join(
        f'<position joint="{joint}" kp="{SERVO_N_M_PER_RAD}" kv="{SERVO_DAMPING}"/>' for joint in JOINTS
    )
