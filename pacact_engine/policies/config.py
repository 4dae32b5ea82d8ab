"""What a checkpoint declares: its network, its inputs and how its outputs are executed."""

from typing import Literal

from pacact_engine.features import ENVIRONMENT_STATE, FORCE, IMAGE_PREFIX, STATE, TIP_HISTORY
from pacact_engine.kinematics import Arm
from pacact_engine.spec.fields import Settings

STATE_PARTS = (STATE, FORCE, TIP_HISTORY)
"""The inputs that share the state's token."""


class Network(Settings):
    """ACT's shape, under the names of LeRobot's `ACTConfig`."""

    chunk_size: int
    vision_backbone: Literal["small", "resnet18"]
    dim_model: int
    n_heads: int
    dim_feedforward: int
    feedforward_activation: Literal["relu", "gelu"] = "relu"
    n_encoder_layers: int
    n_decoder_layers: int
    use_vae: bool
    n_vae_encoder_layers: int
    latent_dim: int
    pre_norm: bool
    dropout: float


class PolicyConfig(Settings):
    format: Literal[1] = 1
    type: Literal["pacact-act"] = "pacact-act"
    network: Network
    inputs: dict[str, tuple[int, ...]]
    """Shapes by name, cameras in token order. Images are (height, width, 3)."""
    action_size: int
    executed_steps: int
    ensemble_decay: float | None = None
    arm: Arm | None = None
    relative_actions: bool = False
    """If so, actions are measured from the arm's tip."""
    increments: tuple[bool, ...] = ()
    """For each part of an action, whether it adds to a commanded pose. Empty if none does."""
    paced: bool = False
    """If so, a head sets the speed at which each chunk is played."""
    trained_on: dict[str, str | int] = {}  # noqa: RUF012 (pydantic copies defaults)

    @property
    def cameras(self) -> list[str]:
        return [key for key in self.inputs if key.startswith(IMAGE_PREFIX)]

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
