"""Square Assembly: a gripper puts a square nut on a square peg."""

from pacact_engine.core.features import ENVIRONMENT_STATE, STATE
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.tasks.arm_facts import ARM_SETTINGS, ARM_SIGNALS, LONGER_TRAINING, ON_OUR_ARM
from pacact_engine.tasks.square.geometry import ACTION_LIMITS, ARM, DRAWING

SQUARE = TaskInfo(
    title="Square",
    summary="Pick up a square nut by its handle, and put it on a square peg.",
    version=2,
    usable_versions=(1,),
    implementation=f"{__name__}.task:Square",
    gym_id="PacAct/Square-v0",
    control_hz=20,
    horizon=400,
    drawing=DRAWING,
    arm=ARM,
    inputs={STATE: (8,), ENVIRONMENT_STATE: (40,)},
    action_size=7,
    state="six joint angles in radians, from the base, and each finger's travel in metres",
    action="change of pose (x, y, z in metres; roll, pitch, yaw in radians), and grip (positive shuts)",
    action_limits=ACTION_LIMITS,
    increments=(True, True, True, True, True, True, False),
    signals=ARM_SIGNALS,
    implements=ARM_SETTINGS,
    settings={
        "act": {"chunk_size": 16, "replan_steps": 4},
        "pretrain": LONGER_TRAINING["pretrain"] | {"early_share": 0.1},
        "teaching": {
            "steps": 140_000,
            "weak_factor": 1,
            "approach_share": 0,
            "top_speed": 1.5,
            "noise_xy_mm": 2.5,
            "noise_z_mm": 1.5,
            "teacher_width": 256,
            "teacher_updates": 8000,
        },
        "diffusion": {"replan_steps": 4},
        "fact": {"replan_steps": 4},
        "pace": {"speeds": [1, 1.25, 1.5]},
        "posttrain": {"horizon": 400, "chunk_steps": 4, "sigma_z_mm": 0.8},
        "reward": {"progress": 0.008, "force": 0.002, "success": 2.0},
    },
    paper_settings={"posttrain": {"log_sigma": -3, "chunk_steps": 8}},
    **ON_OUR_ARM,
)
