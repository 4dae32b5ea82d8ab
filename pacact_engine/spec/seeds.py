"""The ranges of episode seeds, which training, validation and tests must not share."""

from collections.abc import Collection
from typing import NamedTuple

from pacact_engine.core.errors import Problem
from pacact_engine.spec.groups import BaseRecipe


class SeedRange(NamedTuple):
    """The seeds, from `first` to `last`, of the episodes that a group of settings asks for."""

    group: str
    first: int
    last: int

    def overlap(self, other: "SeedRange") -> Problem | None:
        """Return what is wrong if another group uses any of these seeds."""
        if self.group == other.group or self.last < other.first or other.last < self.first:
            return None
        return Problem(
            f"{self.group}.first_seed",
            f"episode seeds {self.first} to {self.last} overlap those of {other.group}, "
            f"{other.first} to {other.last}; training, validation and test episodes must differ",
        )


def seed_ranges(recipe: BaseRecipe, paths: Collection[str]) -> list[SeedRange]:
    """Return the ranges of whatever reads `paths`. Post-training draws from above 2**40, where none reaches."""
    counts = {
        "evaluation": recipe.evaluation.episodes,
        "validation": recipe.validation.episodes,
        "demos": recipe.demos.max_attempts,
        "failures": recipe.failures.attempts,
    }
    ranges = []
    for group, count in counts.items():
        if f"{group}.first_seed" in paths:
            first = recipe.value(f"{group}.first_seed")
            ranges.append(SeedRange(group, first, first + count - 1))
    return ranges
