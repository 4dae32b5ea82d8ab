"""What a checkpoint declares: its network, its inputs and how its outputs are executed."""

from typing import Literal

from pydantic import Field

from pacact_engine.core.features import ENVIRONMENT_STATE, FORCE, STATE, TIP_HISTORY, Shapes
from pacact_engine.robots.kinematics import Arm
from pacact_engine.spec.fields import Settings
from pacact_engine.spec.settings.denoising import Diffusion, Fact

STATE_PARTS = (STATE, FORCE, TIP_HISTORY)
"""The inputs that share the state's token."""


class Network(Settings):
    """ACT's shape, under the names of LeRobot's `ACTConfig`."""

    chunk_size: int = Field(ge=1, le=10_000)
    vision_backbone: Literal["small", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152"]
    replace_final_stride_with_dilation: bool = False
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
    format: Literal[1] = 1
    type: Literal["pacact-act", "pacact-diffusion", "pacact-fact"] = "pacact-act"
    network: Network
    """For Diffusion Policy and FACT it shapes the encoder."""
    diffusion: Diffusion | None = None
    fact: Fact | None = None
    inputs: Shapes
    """Cameras are in token order, each (height, width, 3)."""
    shrink: dict[str, int] = {}  # noqa: RUF012 (pydantic copies defaults)
    """By camera: the side of the squares of pixels that are averaged into one."""
    action_size: int
    executed_steps: int = Field(ge=1)
    ensemble_decay: float | None = None
    arm: Arm | None = None
    relative_actions: bool = False
    """If so, actions are measured from the arm's tip."""
    increments: tuple[bool, ...] = ()
    """For each part of an action, whether it adds to a commanded pose. Empty if none does."""
    paced: bool = False
    """If so, a head sets the speed at which each chunk is played."""
    trained_on: dict[str, str | int | float] = {}  # noqa: RUF012 (pydantic copies defaults)

    @property
    def cameras(self) -> list[str]:
        return [key for key, shape in self.inputs.items() if len(shape) == 3]

    @property
    def sees_tip(self) -> bool:
        """Whether the tip's position joins the joint angles as input."""
        return self.relative_actions or bool(self.increments)

    @property
    def state_size(self) -> int:
        return sum(self.inputs.get(key, (0,))[0] for key in STATE_PARTS) + 3 * self.sees_tip

    @property
    def tip_history(self) -> int:
        return self.inputs.get(TIP_HISTORY, (0,))[0] // 3

    @property
    def predicted_steps(self) -> int:
        """Of each chunk, the actions that are ever used."""
        return self.executed_steps if self.ensemble_decay is None else self.network.chunk_size

    @property
    def environment_size(self) -> int:
        return self.inputs.get(ENVIRONMENT_STATE, (0,))[0]
