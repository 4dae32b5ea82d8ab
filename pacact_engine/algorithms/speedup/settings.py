"""The settings of the search for a playback speed."""

from typing import Annotated, ClassVar

from pacact_engine.spec.fields import Distinct, Listed, Speed, setting
from pacact_engine.spec.groups import Changes, SettingsGroup


class Pace(SettingsGroup):
    """The control `act-fast`, which only plays ACT's chunks faster."""

    group = "pace"
    title = "Playback speed"
    presets: ClassVar[Changes] = {"smoke": {"speeds": [2]}}

    speeds: Annotated[tuple[Speed, ...], Listed, Distinct] = setting(
        (1.0, 2.0, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0),
        "Speeds",
        "The playback speeds to try on validation. If a speed uses up the predicted chunk, its motion is "
        "carried on for at most half a chunk more.",
        min_length=1,
        max_length=20,
    )
