"""Validation that names the field, and the rules that tie several settings together."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import combinations
from typing import Any, NamedTuple, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.spec.fields import first_repeat
from pacact_engine.spec.settings import Recipe

Model = TypeVar("Model", bound=BaseModel)

_PLAIN = {
    "missing": "is required",
    "model_type": "must be a mapping of settings",
    "dict_type": "must be a mapping",
    "tuple_type": "must be a list",
    "string_type": "must be text",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "too_short": "needs at least one value",
    "too_long": "has more than {max_length} values",
    "string_too_short": "must not be empty",
    "string_too_long": "is longer than {max_length} characters",
    "string_pattern_mismatch": "must be a job id: 20 hexadecimal digits",
    "greater_than": "must be above {gt:,.10g}",
    "greater_than_equal": "must be at least {ge:,.10g}",
    "less_than_equal": "must be at most {le:,.10g}",
    "multiple_of": "must be a multiple of {multiple_of}",
    "literal_error": "must be {expected}",
    "value_error": "{error}",
}


def _keys_at(model: Any, path: tuple[Any, ...]) -> list[str]:
    for part in path:
        model = get_args(model)[0] if isinstance(part, int) else model.model_fields[part].annotation
        model = getattr(model, "__origin__", model) if hasattr(model, "__metadata__") else model
    return list(model.model_fields)


def _explain(model: type[BaseModel], error: Any) -> Problem:
    path = error["loc"]
    if error["type"] == "extra_forbidden":
        valid = _keys_at(model, path[:-1])
        hint = "".join(f" Did you mean {key}?" for key in get_close_matches(path[-1].lower(), valid, n=1))
        message = f"is not a setting.{hint} Valid here: {', '.join(valid)}"
    elif error["type"] in _PLAIN:
        message = _PLAIN[error["type"]].format(**error.get("ctx", {}))
    else:
        message = error["msg"]
    return Problem(".".join(map(str, path)) or "spec", message)


def validated(model: type[Model], data: Any) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = [_explain(model, item) for item in error.errors()]
    # A list whose only item is wrong is also reported as too short.
    causes = [
        one for one in problems if not any(other.field.startswith(f"{one.field}.") for other in problems)
    ]
    raise SpecError(*causes)


class SeedRange(NamedTuple):
    group: str
    first: int
    last: int

    def overlap(self, other: "SeedRange") -> Problem | None:
        if self.group == other.group or self.last < other.first or other.last < self.first:
            return None
        return Problem(
            f"{self.group}.first_seed",
            f"episode seeds {self.first} to {self.last} overlap those of {other.group}, "
            f"{other.first} to {other.last}; training, validation and test episodes must differ",
        )


def seed_ranges(recipe: Recipe) -> list[SeedRange]:
    """Post-training draws its episodes from above 2**40, where no setting reaches."""
    counts = {
        "evaluation": recipe.evaluation.episodes,
        "validation": recipe.validation.episodes,
        "demos": recipe.demos.max_attempts,
        "failures": recipe.failures.attempts,
    }
    firsts = {group: getattr(recipe, group).first_seed for group in counts}
    return [SeedRange(group, first, first + counts[group] - 1) for group, first in firsts.items()]


def _of_denoisers(recipe: Recipe) -> Iterator[Problem]:
    for name, group in (("diffusion", recipe.diffusion), ("fact", recipe.fact)):
        for key, limit in (("replan_steps", "chunk_size"), ("sampling_steps", "noise_levels")):
            if getattr(group, key) > getattr(group, limit):
                yield Problem(f"{name}.{key}", f"must not be above {name}.{limit} ({getattr(group, limit)})")
    if recipe.diffusion.chunk_size % (stride := 2 ** (len(recipe.diffusion.channels) - 1)):
        yield Problem(
            "diffusion.chunk_size", f"must be a multiple of {stride}: each level of the U-Net halves it"
        )
    if not recipe.diffusion.kernel % 2:
        yield Problem("diffusion.kernel", "must be odd")


def contradictions(recipe: Recipe, *, pretrains: bool, posttrains: bool) -> Iterator[Problem]:
    yield from _of_denoisers(recipe)
    act, posttrain = recipe.act, recipe.posttrain
    above_k = f"must not be above act.chunk_size (K = {act.chunk_size})"
    if pretrains and act.replan_steps > act.chunk_size:
        yield Problem("act.replan_steps", above_k)
    if pretrains and posttrains and posttrain.chunk_steps > act.chunk_size:
        yield Problem("posttrain.chunk_steps", above_k)
    if act.width % act.heads:
        yield Problem("act.heads", f"must divide act.width ({act.width})")
    rollout = posttrain.environments * posttrain.rollout_chunks
    if posttrains and posttrain.minibatch > rollout:
        yield Problem("posttrain.minibatch", f"must not be above environments × rollout_chunks ({rollout})")
    if posttrains and posttrain.steps <= (warmup := posttrain.warmup_steps):
        yield Problem(
            "posttrain.steps",
            f"must be above the {warmup} steps of posttrain.critic_warmup, or the actor never learns",
        )
    if pretrains and act.backbone == "resnet18" and recipe.scene.observe != "images":
        yield Problem("act.backbone", "needs scene.observe to be images")
    if repeat := first_repeat(condition.name for condition in recipe.evaluation.conditions):
        yield Problem("evaluation.conditions", f"the name {repeat!r} is given twice")
    # Few methods collect failures, so the planner checks those seeds where they are used.
    for one, other in combinations([seeds for seeds in seed_ranges(recipe) if seeds.group != "failures"], 2):
        if problem := one.overlap(other):
            yield problem
