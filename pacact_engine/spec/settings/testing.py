"""Settings of validation and test episodes."""

from typing import Annotated, Literal

from pydantic import Field

from pacact_engine.spec.fields import (
    MAX_SEED,
    AnyCase,
    Count,
    Distinct,
    Label,
    Listed,
    Settings,
    setting,
)
from pacact_engine.spec.settings.world import Disturbances

Protocol = Literal["completion", "force"]


class Validation(Settings):
    """Episodes on which checkpoints are chosen."""

    episodes: Count = setting(50, "Episodes", "Run at each validation.", ge=1, le=1000)
    horizon: Count = setting(
        600,
        "Horizon",
        "An episode times out here, or at the task's horizon.",
        "control steps",
        ge=1,
        le=10_000,
    )
    first_seed: Count = setting(
        500_000, "First episode seed", "Must not overlap demonstrations or tests.", ge=0, le=MAX_SEED
    )


class Condition(Disturbances):
    """The world in which test episodes run, at exactly these strengths. The defaults are the task itself."""

    name: Label = "nominal"


class Evaluation(Settings):
    """Test episodes: run once, on the chosen checkpoint, the same ones for every method."""

    episodes: Count = setting(50, "Episodes", "For each protocol and condition.", ge=1, le=2000)
    first_seed: Count = setting(
        1_000_000, "First episode seed", "Must not overlap demonstrations or validation.", ge=0, le=MAX_SEED
    )
    protocols: Annotated[tuple[Annotated[Protocol, AnyCase], ...], Listed, Distinct] = setting(
        ("completion", "force"),
        "Protocols",
        "completion ends on success; force always runs 300 steps.",
        min_length=1,
    )
    conditions: tuple[Condition, ...] = Field((Condition(),), min_length=1, max_length=50)
