"""The spec of a whole experiment."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from pacact_engine.spec.catalog import METHODS, REWARDS, groups_of, package_groups
from pacact_engine.spec.checking import validated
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
from pacact_engine.spec.presets import PRESETS, default_settings
from pacact_engine.spec.recipe import GROUPS, Recipe
from pacact_engine.spec.registry import BUNDLED_POINTS
from pacact_engine.spec.servers import ServerName
from pacact_engine.spec.settings.reward import Reward
from pacact_engine.spec.tasks import TASKS

FORMAT = 2
EVERY_SEED = "all"
MAX_METHODS = 32


def _one_of(choices: dict[str, Any]) -> AfterValidator:
    def check(value: str) -> str:
        if value not in choices.keys():  # noqa: SIM118 (a registry's instances are no choices)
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

    format: Annotated[
        Literal[1, 2], BeforeValidator(lambda value: int(value) if value in ("1", "2") else value)
    ] = 2
    name: Label | None = None
    task: Annotated[str, _one_of(TASKS), AnyCase]
    preset: Annotated[str, _one_of(PRESETS), AnyCase] = "quick"
    methods: Annotated[tuple[Annotated[Method, BeforeValidator(_method)], ...], Listed] = Field(
        (), min_length=1, max_length=MAX_METHODS
    )
    seeds: Annotated[tuple[Seed, ...], Listed, Distinct] = Field((22,), min_length=1, max_length=32)
    dataset: StoredId | None = None
    """The id of a finished collect job or imported dataset, to use instead of collecting."""
    cell: StoredId | None = None
    """For the task `cell`: the id of an imported cell."""
    sweep: dict[str, Annotated[tuple[Any, ...], Listed, Field(min_length=1, max_length=64)]] = Field(
        default_factory=dict, max_length=8
    )
    """Values to try, by `group.setting`. Each method runs at every point of the grid that changes it."""
    reuse: bool = True
    device: Annotated[Literal["any", "gpu"], AnyCase] = "any"
    """On a server, `gpu` makes training and tests wait for a GPU worker."""


@dataclass(frozen=True)
class _Given:
    """Two specs that resolve to the same values are equal, whichever of them were spelled out."""

    paths: frozenset[str] = field(default=frozenset(), compare=False)


class Spec(Recipe, Heading):
    """A resolved spec: the preset is applied, and every setting has its value."""

    _given: _Given = PrivateAttr(_Given())

    @property
    def given(self) -> frozenset[str]:
        """The settings that the raw spec spelled out, as `group.setting`."""
        return self._given.paths

    def with_given(self, paths: Iterable[str]) -> "Spec":
        """Return a copy that knows which settings were spelled out."""
        copy = self.model_copy()
        copy._given = _Given(frozenset(paths))
        return copy

    def dump(self) -> dict[str, Any]:
        """Return the spec as it is printed and stored. It names no installed package that it does not use."""
        raw = self.model_dump(mode="json")
        if not self.cell:
            del raw["cell"]
        used = {entry.method for entry in self.methods}
        for name in package_groups() - groups_of(used):
            del raw[name]
        for name, term in REWARDS.items():
            if name not in BUNDLED_POINTS["pacact.rewards"] and raw["reward"][name] == term.weight == 0:
                for key in (name, *term.settings.model_fields):
                    if raw["reward"][key] == Reward.model_fields[key].default:
                        del raw["reward"][key]
        return raw

    @property
    def recipe(self) -> Recipe:
        """The settings that all its methods share."""
        return Recipe(**{name: getattr(self, name) for name in GROUPS})


def defaults(task: str, preset: str) -> dict[str, Any]:
    """Return a raw spec of all that the task and the preset change."""
    info = TASKS[task]
    usual = info.paper_methods if preset == "paper" and info.paper_methods else info.default_methods
    methods = [
        method for method in usual if not (info.methods and isinstance(method, str)) or method in info.methods
    ]
    return {"methods": methods, **default_settings(info, preset)}


@cache
def preset_spec(task: str, preset: str) -> Spec:
    """Return every setting at its default. It is unchecked: a task may need more than its defaults to run."""
    heading = {"name": f"{task}-{preset}", "task": task, "preset": preset}
    return validated(Spec, heading | defaults(task, preset))
