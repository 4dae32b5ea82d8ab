"""The spec of a whole experiment."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer

from pacact_engine.spec.catalog import DEFAULT_METHODS, METHODS
from pacact_engine.spec.fields import (
    JOB_ID,
    AnyCase,
    Distinct,
    Label,
    Listed,
    Seed,
    Settings,
    StoredId,
)
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.servers import ServerName
from pacact_engine.spec.settings import Recipe
from pacact_engine.spec.tasks import TASKS

EVERY_SEED = "all"


def _one_of(choices: dict[str, Any]) -> AfterValidator:
    def check(value: str) -> str:
        if value not in choices:
            raise ValueError(f"{value!r:.60} is not one of: {', '.join(choices)}")
        return value

    return AfterValidator(check)


def _by_seed(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(JOB_ID, value):
        return {EVERY_SEED: value}
    value = {} if value is None else value
    if not isinstance(value, dict) or not all(str(seed).isdecimal() for seed in value):
        raise ValueError("must be a job id of 20 hexadecimal digits, or a mapping from seeds to job ids")
    return {str(int(seed)): job_id for seed, job_id in value.items()}


class Method(Settings):
    """One policy to train and test. A bare name stands for `{method: name}`."""

    method: Annotated[str, _one_of(METHODS), AnyCase]
    label: Label | None = None
    overrides: dict[str, dict[str, Any]] = Field(default_factory=dict)
    checkpoint: Annotated[
        dict[str, StoredId], BeforeValidator(_by_seed, StoredId | dict[str, StoredId] | None)
    ] = Field(default_factory=dict)
    """The id of a finished training job or imported checkpoint to start from; or one id for each seed."""
    server: ServerName | None = None
    """For `remote`: the name of a registered policy server."""

    @model_serializer(mode="wrap")
    def _shortest(self, handler: SerializerFunctionWrapHandler) -> Any:
        given = {key: value for key, value in handler(self).items() if value}
        if EVERY_SEED in self.checkpoint:
            given["checkpoint"] = self.checkpoint[EVERY_SEED]
        return self.method if len(given) == 1 else given


def _method(value: Any) -> Any:
    return {"method": value} if isinstance(value, str) else value


class Heading(Settings):
    """What an experiment is, apart from the settings of its stages."""

    format: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)] = 1
    name: Label | None = None
    task: Annotated[str, _one_of(TASKS), AnyCase]
    preset: Annotated[str, _one_of(PRESETS), AnyCase] = "quick"
    methods: Annotated[tuple[Annotated[Method, BeforeValidator(_method)], ...], Listed] = Field(
        tuple(Method(method=name) for name in DEFAULT_METHODS), min_length=1, max_length=32
    )
    seeds: Annotated[tuple[Seed, ...], Listed, Distinct] = Field((22,), min_length=1, max_length=32)
    dataset: StoredId | None = None
    """The id of a finished collect job or imported dataset, to use instead of collecting."""
    sweep: dict[str, Annotated[tuple[Any, ...], Listed, Field(min_length=1, max_length=64)]] = Field(
        default_factory=dict, max_length=8
    )
    """Values to try, by `group.setting`. Each method runs at every point of the grid that changes it."""
    reuse: bool = True
    device: Annotated[Literal["any", "gpu"], AnyCase] = "any"
    """On a server, `gpu` makes training and tests wait for a GPU worker."""


class Spec(Recipe, Heading):
    """A resolved spec: the preset is applied, and every setting has its value."""

    def dump(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @property
    def recipe(self) -> Recipe:
        return Recipe(**{group: getattr(self, group) for group in Recipe.model_fields})
