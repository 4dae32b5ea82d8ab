"""What a checkpoint declares: its network, its inputs and how its outputs are executed."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pacact_engine.core.features import ENVIRONMENT_STATE, FORCE, STATE, TIP_HISTORY, Shapes, split_key
from pacact_engine.policies.limits import Limits
from pacact_engine.robots.chain import Chain
from pacact_engine.robots.kinematics import Arm
from pacact_engine.spec.catalog import POLICIES
from pacact_engine.spec.fields import Settings

STATE_PARTS = (STATE, FORCE, TIP_HISTORY)
"""The inputs that share the state's token."""
_TYPE_PREFIX = "pacact-"
EXECUTION = {"replan_steps": "executed_steps", "ensemble_decay": "ensemble_decay"}
"""The run settings that the controller reads, and the fields that hold them."""


class Network(Settings):
    """ACT's shape, under the names of LeRobot's `ACTConfig`."""

    chunk_size: int = Field(ge=1, le=10_000)
    vision_backbone: Literal["small", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152"]
    replace_final_stride_with_dilation: bool = False
    camera_tokens: Literal["grid", "one"] = "grid"
    """Whether each cell of a camera's feature map is a token, as in LeRobot, or the whole map is one."""
    dim_model: int = Field(ge=1, le=4096)
    n_heads: int = Field(ge=1, le=256)
    dim_feedforward: int = Field(ge=1, le=32_768)
    feedforward_activation: Literal["relu", "gelu"] = "relu"
    n_encoder_layers: int = Field(ge=0, le=64)
    n_decoder_layers: int = Field(ge=1, le=64)
    use_vae: bool
    n_vae_encoder_layers: int = Field(ge=0, le=64)
    latent_dim: int = Field(ge=1, le=4096)
    pre_norm: bool
    dropout: float


class PolicyConfig(Settings):
    """The content of a checkpoint's `config.json`."""

    format: Literal[2] = 2
    type: str = Field("pacact-act", pattern=f"^{_TYPE_PREFIX}")
    network: Network
    """For a policy other than ACT it holds K, and shapes the encoder."""
    settings: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The values of the policy's own group of settings, as it was pretrained."""
    inputs: Shapes
    """Cameras are in token order, each (height, width, 3), or with 1 channel for depth.

    Past steps' inputs come before the present ones.
    """
    shrink: dict[str, int] = {}  # noqa: RUF012 (pydantic copies defaults)
    """By camera: the side of the squares of pixels that are averaged into one."""
    action_size: int
    executed_steps: int = Field(ge=1)
    ensemble_decay: float | None = None
    arm: Chain | Arm | None = None
    relative_actions: bool = False
    """If so, actions are measured from the arm's tip."""
    increments: tuple[bool, ...] = ()
    """For each part of an action, whether it adds to a commanded pose. Empty if none does."""
    paced: bool = False
    """If so, a head sets the speed at which each chunk is played."""
    corrected: bool = False
    """If so, the network is frozen, and a learnt correction is added to its chunks. That sets their speed too."""
    starts_at_last_timestep: bool = False
    """If so, a network that predicts noise samples as it did in release 0.1.0, from the noisiest timestep."""
    limits: Limits | None = None
    """None where a checkpoint stores none. `read_policy` then assumes some."""
    trained_on: dict[str, str | int | float] = {}  # noqa: RUF012 (pydantic copies defaults)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        """Format 1 had a key for the settings of each kind of policy that there was."""
        if not isinstance(stored, dict) or stored.get("format") != 1:
            return stored
        rest = {key: value for key, value in stored.items() if key not in ("diffusion", "fact")}
        settings = stored.get("diffusion") or stored.get("fact") or {}
        predicts_noise = isinstance(settings, dict) and settings.get("predicts") == "noise"
        return rest | {"format": 2, "settings": settings, "starts_at_last_timestep": predicts_noise}

    @model_validator(mode="after")
    def _check_limit_sizes(self) -> Self:
        limits = self.limits or Limits()
        of_actions = {
            "actions": limits.actions.low if limits.actions else (),
            "max_step": limits.max_step,
            "max_lead": limits.max_lead,
        }
        for name, values in of_actions.items():
            if values and len(values) != self.action_size:
                raise ValueError(f"limits.{name} has {len(values)} numbers, and an action {self.action_size}")
        if limits.max_lead and not limits.max_step:
            raise ValueError("limits.max_lead needs limits.max_step")
        for key, seen in limits.training_inputs.items():
            if self.inputs.get(key) != (len(seen.low),):
                raise ValueError(
                    f"limits.training_inputs has {key}, which is no input of {len(seen.low)} numbers"
                )
        return self

    @property
    def policy(self) -> str:
        """The name of its kind of policy."""
        return self.type.removeprefix(_TYPE_PREFIX)

    @staticmethod
    def type_of(policy: str) -> str:
        """Return the `type` of a kind of policy."""
        return _TYPE_PREFIX + policy

    def own_settings(self) -> Any:
        """Return the policy's own group of settings, with K and the run settings as they now stand."""
        group = POLICIES[self.policy].settings
        # Unchecked, since LeRobot's checkpoints may lie outside the ranges that a spec allows.
        as_run = {"chunk_size": self.network.chunk_size, **self.run_settings()}
        return group.model_validate(self.settings).model_copy(update=as_run)

    def run_settings(self) -> dict[str, Any]:
        """Return the settings that only say how the policy is run."""
        values = self.settings | {key: getattr(self, name) for key, name in EXECUTION.items()}
        return {key: values[key] for key in POLICIES[self.policy].run_settings}

    def with_run_settings(self, values: dict[str, Any]) -> "PolicyConfig":
        """Return the same policy, to be run otherwise."""
        changes = {name: values[key] for key, name in EXECUTION.items() if key in values}
        others = {key: value for key, value in values.items() if key not in EXECUTION}
        return self.model_copy(update=changes | {"settings": self.settings | others})

    def _keys_of(self, parts: tuple[str, ...]) -> list[str]:
        return [key for part in parts for key in self.inputs if split_key(key)[0] == part]

    @property
    def present_inputs(self) -> Shapes:
        """The inputs, without those of past steps."""
        return {key: shape for key, shape in self.inputs.items() if not split_key(key)[1]}

    @property
    def observation_steps(self) -> int:
        """The number of control steps whose observations it sees."""
        return 1 + max(split_key(key)[1] for key in self.inputs)

    @property
    def cameras(self) -> list[str]:
        return [key for key, shape in self.inputs.items() if len(shape) == 3]

    @property
    def state_keys(self) -> list[str]:
        """The inputs that the network gets as one state, in order."""
        return self._keys_of(STATE_PARTS)

    @property
    def environment_keys(self) -> list[str]:
        return self._keys_of((ENVIRONMENT_STATE,))

    @property
    def commands_tip(self) -> bool:
        """Whether an action is the pose of the arm's tip."""
        return self.arm is not None and self.action_size == self.arm.pose_size and not self.increments

    @property
    def sees_tip(self) -> bool:
        """Whether the tip's position joins the joint angles as input."""
        return bool(self.arm) and (self.relative_actions or bool(self.increments))

    @property
    def state_size(self) -> int:
        tips = len(self._keys_of((STATE,))) if self.sees_tip else 0
        return sum(self.inputs[key][0] for key in self.state_keys) + 3 * tips

    @property
    def environment_size(self) -> int:
        return sum(self.inputs[key][0] for key in self.environment_keys)

    @property
    def tip_history(self) -> int:
        """The number of past tip positions that it sees."""
        return self.inputs.get(TIP_HISTORY, (0,))[0] // 3

    @property
    def memory(self) -> tuple[int, int]:
        """What `make_task` must keep of the past for it."""
        return self.tip_history, self.observation_steps

    @property
    def predicted_steps(self) -> int:
        """Of each chunk, the actions that are ever used."""
        return self.executed_steps if self.ensemble_decay is None else self.network.chunk_size
