"""The method `lerobot`, its settings, and the Python environment that it runs in."""

from pathlib import Path

from pacact_engine.isolation.environment import PythonEnvironment
from pacact_engine.spec.descriptors import MethodInfo
from pacact_engine.spec.fields import MAX_SEED, Count, setting
from pacact_engine.spec.groups import SettingsGroup

ENVIRONMENT = PythonEnvironment(
    name="lerobot",
    requirements=Path(__file__).with_name("requirements.txt"),
    python=">=3.12,<3.14",
    variables={"HF_HUB_DISABLE_TELEMETRY": "1", "TORCH_FORCE_WEIGHTS_ONLY_LOAD": "1"},
)
SERVED = "pacact_engine.policies.in_lerobot.served:ServedPolicy"
METHOD_NAME = "lerobot"

POLICIES_WITHOUT_LANGUAGE = ("act", "diffusion", "gaussian_actor", "tdmpc", "vqbet")
POLICY_TYPES = (
    *POLICIES_WITHOUT_LANGUAGE,
    *(
        "cosmos3_edge",
        "cosmos3_nano",
        "dm05",
        "eo1",
        "evo1",
        "fastwam",
        "fineart_vla",
        "flux3",
        "g05",
        "groot",
    ),
    *("lawam", "lingbot_va", "lingbot_vla_v2", "longwam", "molmoact2", "multi_task_dit", "nat_vla", "pi0"),
    *("pi05", "pi0_fast", "praxis", "smolvla", "vla_jepa", "wall_oss_05", "wall_x", "xvla"),
)
"""Those of the pinned LeRobot. Any other type is a plugin's, whose code is not LeRobot's."""


class LeRobotSettings(SettingsGroup):
    """How a checkpoint is tested that LeRobot's own code runs."""

    group = "lerobot"
    title = "LeRobot policy"

    instruction: str = setting(
        "",
        "Instruction",
        "What a policy that reads language is told. If empty, the task's own sentence.",
        max_length=500,
        pattern=r"^[^\x00-\x1f\x7f]*$",
    )
    seed: Count = setting(
        0,
        "Noise seed",
        "Seeds the policy's random numbers, so that a test can be repeated.",
        ge=0,
        le=MAX_SEED,
    )


LEROBOT = MethodInfo(
    title="LeRobot policy",
    summary="Tests an imported checkpoint with LeRobot's own code, such as Diffusion Policy or VQ-BeT.",
    policy=None,
    foreign_settings=LeRobotSettings,
)
