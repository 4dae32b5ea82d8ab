"""The recipe: one value for every setting of every installed group."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from pacact_engine.spec.catalog import PLUGIN_GROUPS
from pacact_engine.spec.groups import BaseRecipe, SettingsGroup
from pacact_engine.spec.settings import (
    Augment,
    Demos,
    Disturbances,
    Evaluation,
    Failures,
    Pretrain,
    Sampling,
    Scene,
    Validation,
)
from pacact_engine.spec.settings.reward import Reward

_IN_ORDER: list[type[SettingsGroup]] = [
    Scene,
    Demos,
    Pretrain,
    *PLUGIN_GROUPS.values(),
    Failures,
    Sampling,
    Reward,
    Augment,
    Disturbances,
    Validation,
    Evaluation,
]
GROUPS = {group.group: group for group in _IN_ORDER}

if TYPE_CHECKING:
    Recipe = BaseRecipe
else:
    _fields: dict[str, Any] = {
        name: (group, Field(group(), title=group.title)) for name, group in GROUPS.items()
    }
    Recipe = create_model(
        "Recipe", __base__=BaseRecipe, __doc__="All the settings of one variant.", **_fields
    )

PATHS = tuple(f"{name}.{key}" for name, group in GROUPS.items() for key in group.model_fields)
"""Every setting, as `group.setting`."""
